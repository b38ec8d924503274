"""Collecting the phrase pairs that may translate each span of a sentence, by Moses's rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.hashing import Hashes, phrase_hashes, word_hashes
from moses_bridge.core.ragged import Integers, Mask, spread
from moses_bridge.core.words import Words, occurrences
from moses_bridge.decoding.builtin.models import LoadedModels
from moses_bridge.decoding.builtin.scored_pairs import OptionScorer, ScoredPairs, joined
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.markup import CONSTRAINT, EXCLUSIVE, GivenTranslation, MarkedSentence

FORCED = "forced"
"""Like `constraint`, but sure to give every translation, and never to copy a marked word."""

_DIGIT = re.compile("[0-9]")
_REMEMBERED_PHRASES = 1 << 13


class _SourceSpans(NamedTuple):
    starts: Integers
    stops: Integers
    phrases: Hashes

    def where(self, kept: Mask) -> "_SourceSpans":
        return _SourceSpans(self.starts[kept], self.stops[kept], self.phrases[kept])


class OptionCollector:
    """Works under one set of weights, which decide what the table limit keeps."""

    def __init__(self, models: LoadedModels, settings: DecoderSettings, weights: Vector) -> None:
        self._models, self._settings = models, settings
        self._scorer = OptionScorer(models, weights)
        longest = max(table.phrases.longest_source for table in models.tables.values())
        self._longest = min(longest, settings.max_phrase_length)
        self._best_rows = lru_cache(_REMEMBERED_PHRASES)(partial(_best_rows, models, self._scorer))

    def collect(
        self, sentence: MarkedSentence, offers: Sequence[Offer], hashes: Hashes, mode: str
    ) -> ScoredPairs:
        """The options by span, best first. `hashes` are the words', and `mode` is `-xml-input`."""
        is_marked = np.zeros(len(hashes), np.bool_)
        for given in sentence.given:
            is_marked[given.start : given.stop] = True
        spans = self._spans(hashes, is_marked if mode == EXCLUSIVE else None)
        parts = [self._scorer.from_input(sentence.given)] if sentence.given else []
        reserves: list[ScoredPairs] = []
        further = [(self._scorer.from_offers(offers), False)] if offers else []
        for offered, is_reserve in (*self._from_paths(spans), *further):
            if sentence.given and mode in (CONSTRAINT, FORCED):
                offered = offered.where(
                    _agree_with_markup(offered, sentence.given, only_first=mode == CONSTRAINT)
                )
            (reserves if is_reserve else parts).append(offered)
        is_known = is_marked & (mode == FORCED)
        for part in parts:
            is_known[_single_words(part)] = True
        for reserve in reserves:
            parts.append(reserve.where(~is_known[reserve.pairs["start"]]))
            is_known[_single_words(reserve)] = True
        if len(unknown := np.flatnonzero(~is_known)):
            targets = [self._copy(sentence.words[position]) for position in unknown.tolist()]
            parts.append(self._scorer.for_unknown_words(unknown, targets))
        return self._ranked(joined(parts))

    def _spans(self, hashes: Hashes, is_closed: Mask | None) -> _SourceSpans:
        """The spans to look up: all that are short enough and hold no closed word."""
        positions = np.arange(len(hashes))
        limits = np.minimum(positions + min(self._longest, len(hashes)), len(hashes))
        if is_closed is not None:
            closed = np.append(np.flatnonzero(is_closed), len(hashes))
            limits = np.minimum(limits, closed[closed.searchsorted(positions)])
        stops = spread(positions, limits)[0] + 1
        starts = positions.repeat(limits - positions)
        return _SourceSpans(starts, stops, phrase_hashes(hashes, starts, stops))

    def _from_paths(self, spans: _SourceSpans) -> Iterator[tuple[ScoredPairs, bool]]:
        """What each path offers, and whether that is only for words that have no other option.

        A back-off path skips the spans that an earlier table lists. Unless it is the first path,
        Moses then uses it for single words only, whatever length the ini gives.
        """
        lengths, is_listed = spans.stops - spans.starts, np.zeros(len(spans.starts), np.bool_)
        for position, (tables, backoff) in enumerate(self._models.paths):
            is_reserve = bool(position and backoff)
            steps: list[ScoredPairs] = []
            for number in tables:
                table = self._models.tables[number]
                is_in_table = table.phrases.holds(spans.phrases)
                if backoff:
                    is_in_table &= ~is_listed & (lengths <= (1 if is_reserve else backoff))
                is_listed |= is_in_table
                scored = self._from_table(number, spans.where(is_in_table))
                steps.append(_in_both(steps[-1], scored, table.columns) if steps else scored)
                table.phrases.release()
            yield steps[-1], is_reserve

    def _from_table(self, number: int, spans: _SourceSpans) -> ScoredPairs:
        rows = [self._best_rows(number, phrase) for phrase in spans.phrases.tolist()]
        scored = self._scorer.from_table(number, np.concatenate([spans.starts[:0], *rows]))
        counts = list(map(len, rows))
        scored.pairs["start"] = spans.starts.repeat(counts)
        scored.pairs["stop"] = spans.stops.repeat(counts)
        return scored

    def _copy(self, word: str) -> Words:
        return () if self._settings.drop_unknown and not _DIGIT.search(word) else (word,)

    def _ranked(self, scored: ScoredPairs) -> ScoredPairs:
        spans = scored.pairs["start"] << 32 | scored.pairs["stop"]
        order = np.lexsort((-scored.pairs["estimate"], spans))
        if 0 < (limit := self._settings.max_trans_opt_per_coverage) < len(order):
            spans = spans[order]
            order = order[np.arange(len(order)) - spans.searchsorted(spans) < limit]
        return scored.take(order)


def _best_rows(models: LoadedModels, scorer: OptionScorer, number: int, phrase: int) -> Integers:
    """The rows of a source phrase that the table's limit keeps."""
    table = models.tables[number]
    rows = table.phrases.rows(phrase)
    if not 0 < table.limit < len(rows):
        return rows
    estimates = scorer.from_table(number, rows).pairs["estimate"]
    return rows[np.argsort(-estimates, kind="stable")[: table.limit]]


def _in_both(first: ScoredPairs, second: ScoredPairs, columns: slice) -> ScoredPairs:
    """The pairs of `first` that `second` has too, with its `columns`. An empty target always stays.

    Moses adds up the two estimates, though that counts the penalties and language models twice.
    """
    key = ["start", "stop", "target"]
    partners: dict[object, list[int]] = defaultdict(list)
    for row, pair in enumerate(second.pairs[key].tolist()):
        partners[pair].append(row)
    is_empty = first.pairs["first_word"] == first.pairs["stop_word"]
    matches = [
        (row, partner)
        for row, pair in enumerate(first.pairs[key].tolist())
        if not is_empty[row]
        for partner in partners[pair]
    ]
    first_rows, second_rows = np.array(matches, np.int64).reshape(-1, 2).T
    both = first.take(np.concatenate([first_rows, np.flatnonzero(is_empty)]))
    both.features[: len(first_rows), columns] = second.features[second_rows, columns]
    both.pairs["estimate"][: len(first_rows)] += second.pairs["estimate"][second_rows]
    return both


def _single_words(scored: ScoredPairs) -> Integers:
    starts = scored.pairs["start"]
    return starts[scored.pairs["stop"] == starts + 1]


def _agree_with_markup(
    scored: ScoredPairs, given: Sequence[GivenTranslation], only_first: bool
) -> Mask:
    """Which pairs may stay: one that overlaps a marked span must hold it all, and its translation.

    Moses compares only the first translation that a pair overlaps, and so may lose a second one.
    """
    starts, stops = scored.pairs["start"], scored.pairs["stop"]
    is_allowed, is_judged = np.ones(len(starts), np.bool_), np.zeros(len(starts), np.bool_)
    needed: Counter[tuple[int, Words]] = Counter()
    for start, stop, target, _ in given:
        overlaps = ~is_judged & (starts < stop) & (stops > start)
        is_allowed &= ~overlaps | ((starts <= start) & (stops >= stop))
        wanted = word_hashes(target).tolist()
        for row in np.flatnonzero(overlaps & is_allowed).tolist():
            pair = scored.pairs[row]
            words = scored.words[0, pair["first_word"] : pair["stop_word"]].tolist()
            needed[row, target] += 1
            is_allowed[row] = occurrences(wanted, words) >= needed[row, target]
        is_judged |= overlaps & only_first
    return is_allowed
