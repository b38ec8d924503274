"""The phrases of corrections, as offers to the decoder.

As in the sampling phrase table of Germann (2014), the corrections are only indexed. One is aligned
when a sentence first shares words with it, so neither learning nor loading has to wait for that.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import product
from typing import NamedTuple

from rapidfuzz import fuzz

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import SEPARATOR, Pair, Words, split_words
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.corrections import Correction
from moses_bridge.formats.pairs.pair_list import one_line
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.translators.candidate_source import SearchInput
from phrase_scorer.translators.pair_alignment import SHORT_WORD, PairAligner, folded
from phrase_scorer.translators.searches import DecoderSource

_LONGEST_SENTENCE, _LONGEST_PHRASE, _LONGEST_TERM = 200, 12, 3
_SAMPLE = 20  # how many of a phrase's latest occurrences count
_SAME_WORD = 70  # the similarity, in per cent, from which two words count as forms of one

# The terms of an offer's score, tuned by simulated post-editing of a development set.
_CONSTANT = -4.35
_LOG_SHARE = 0.75  # of the source's occurrences that have this target
_UNLINKED_SOURCE_WORD, _UNLINKED_TARGET_WORD = -1.15, -1.35
_LOG_ENTRIES = -1.95  # a phrase with many entries in the table is well known already
_TABLE_SCORE, _LOWEST_SCORE = -0.9, -8.0  # a doubtful entry gains most by being confirmed


class _Phrase(NamedTuple):
    """The translation of a span of a correction."""

    target: Words
    links: tuple[Link, ...]


class _Replacement(NamedTuple):
    target: Words
    is_only_change: bool  # apart from short words and endings


class _CorrectedPair:
    """A correction in the system's tokens."""

    def __init__(
        self, pair: Pair, links: Sequence[Link], aligner: PairAligner, decoder: DecoderSource
    ) -> None:
        self.source, self.target = pair
        self.keys = tuple(map(folded, self.source))
        self._given, self._aligner, self._decoder = links, aligner, decoder

    @cached_property
    def links(self) -> Sequence[Link]:
        return self._given or self._aligner.links(self.source, self.target)

    def phrases(self, start: int, stop: int) -> Iterator[_Phrase]:
        """The span's translation if the links allow one, then that with its unlinked neighbours."""
        inside = [(i - start, j) for i, j in self.links if start <= i < stop]
        if not inside:
            return
        first, last = min(j for _, j in inside), max(j for _, j in inside)
        if sum(first <= j <= last for _, j in self.links) > len(inside):
            return
        widest_first = max((j + 1 for _, j in self.links if j < first), default=0)
        widest_last = min((j for _, j in self.links if j > last), default=len(self.target)) - 1
        for left, right in dict.fromkeys(product((first, widest_first), (last, widest_last))):
            yield _Phrase(self.target[left : right + 1], tuple((i, j - left) for i, j in inside))

    @cached_property
    def _uncorrected(self) -> Words:
        """What the decoder makes of the source by itself."""
        with suppress(InputError):  # a filtered table may not serve it
            [nbest] = self._decoder.candidates([SearchInput(self.source)], 1, 0)
            if nbest.hypotheses:
                return nbest.hypotheses[0].words
        return ()

    def replacement(self, start: int, stop: int) -> _Replacement | None:
        """What the corrector put in the place of the span's usual translation, if anything."""
        phrase = next(self.phrases(start, stop), None)
        usual = next(iter(self._aligner.translations(self.source[start:stop])), None)
        if not (phrase and usual and all(word[:1].isalpha() for word in phrase.target)):
            return None
        if _share_a_word(usual, self.target):
            return None
        before = self._uncorrected
        old = [word for word in before if _share_a_word(usual, [word])]
        if not old or _share_a_word(phrase.target, before):
            return None
        kept = [word for word in before if _has_substance(word) and word not in old]
        rest = [word for word in self.target if _has_substance(word) and word not in phrase.target]
        is_only_change = len(kept) == len(rest) and all(map(_are_forms, kept, rest))
        return _Replacement(phrase.target, is_only_change)


class _Occurrence(NamedTuple):
    example: _CorrectedPair
    start: int


class LearnedPhrases:
    """Threads may ask for `offers` at any time, while one at a time calls `add`."""

    def __init__(self, pipeline: TextPipeline, decoder: DecoderSource) -> None:
        self._pipeline, self._decoder = pipeline, decoder
        self._aligner = PairAligner(decoder.decoder.entries)
        self._examples: dict[tuple[Words, str], _CorrectedPair] = {}
        self._occurrences: dict[str, list[_Occurrence]] = {}

    def add(self, correction: Correction) -> None:
        """It takes the place of an earlier correction of the same source in the same context."""
        sides = correction.source, correction.target
        pair = self._pipeline.training_pair((one_line(sides[0]), one_line(sides[1])))
        if not all(pair) or max(map(len, pair)) > _LONGEST_SENTENCE or SEPARATOR in pair[1]:
            return
        has_same_words = list(map(len, pair)) == [len(split_words(side)) for side in sides]
        links = sorted(set(correction.links)) if has_same_words else []
        example = _CorrectedPair(pair, links, self._aligner, self._decoder)
        if earlier := self._examples.get((example.source, correction.context)):
            for key in set(earlier.keys):
                kept = [place for place in self._occurrences[key] if place.example is not earlier]
                self._occurrences[key] = kept
        self._examples[example.source, correction.context] = example
        for start, key in enumerate(example.keys):
            self._occurrences.setdefault(key, []).append(_Occurrence(example, start))

    def offers(self, words: Words) -> Iterator[Offer]:
        keys = tuple(map(folded, words))
        for start, key in enumerate(keys):
            occurrences = self._occurrences.get(key, [])
            for stop in range(start + 1, min(start + _LONGEST_PHRASE, len(words)) + 1):
                occurrences = [
                    place
                    for place in occurrences
                    if place.example.keys[place.start : place.start + stop - start]
                    == keys[start:stop]
                ]
                if not occurrences:
                    break
                yield from self._offers(words[start:stop], start, occurrences[-_SAMPLE:])

    def _offers(
        self, source: Words, start: int, occurrences: Sequence[_Occurrence]
    ) -> Iterator[Offer]:
        seen: defaultdict[Words, list[_Phrase]] = defaultdict(list)
        for example, first in occurrences:
            for phrase in example.phrases(first, first + len(source)):
                seen[phrase.target].append(phrase)
        listed, term = self._aligner.translations(source), self._term(source, occurrences)
        for target, phrases in seen.items():
            links = phrases[-1].links
            score = (
                _CONSTANT
                + _LOG_SHARE * math.log(len(phrases) / len(occurrences))
                + _UNLINKED_SOURCE_WORD * (len(source) - len({i for i, _ in links}))
                + _UNLINKED_TARGET_WORD * (len(target) - len({j for _, j in links}))
                + _LOG_ENTRIES * math.log1p(len(listed))
                + _TABLE_SCORE
                * (max(listed[target][1], _LOWEST_SCORE) if target in listed else 0.0)
            )
            yield Offer(start, start + len(source), target, score, links, target == term)

    def _term(self, source: Words, occurrences: Sequence[_Occurrence]) -> Words | None:
        """The translation that the corrector clearly wants for `source` from now on, if any.

        That is a replacement which was all that the latest correction changed, or which the two
        latest have both made. Obeying every replacement would spread each free translation.
        """
        if len(source) > _LONGEST_TERM or self._pipeline.kind == "characters":
            return None
        if not all(len(word) >= SHORT_WORD or _has_substance(word) for word in source):
            return None
        changes = (e.replacement(at, at + len(source)) for e, at in reversed(occurrences[-2:]))
        if not (latest := next(changes)):
            return None
        is_listed = latest.target in self._aligner.translations(source)
        if is_listed and not any(map(_has_substance, source)):
            return None  # such as another article
        earlier = latest if latest.is_only_change else next(changes, None)
        return latest.target if earlier and earlier.target == latest.target else None


def _are_forms(word: str, other: str) -> bool:
    return fuzz.ratio(folded(word), folded(other)) >= _SAME_WORD


def _share_a_word(words: Iterable[str], others: Iterable[str]) -> bool:
    return any(_are_forms(*pair) for pair in product(words, others))


def _has_substance(word: str) -> bool:
    """In scripts without capitals, such as Chinese, short words have it too."""
    return word[:1].isalpha() and (len(word) > SHORT_WORD or word.lower() == word.upper())
