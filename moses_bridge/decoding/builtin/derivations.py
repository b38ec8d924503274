"""Turning the paths that a search found into phrase pairs and feature values."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from moses_bridge.core.compiling import Records
from moses_bridge.core.ragged import Integers, spread
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.models import LoadedModels, Matrix, ReorderingScores
from moses_bridge.decoding.builtin.scored_pairs import COPIED, GIVEN, OFFERED, ScoredPairs
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.ini.ini_features import DISTORTION
from moses_bridge.formats.markup import MarkedSentence
from moses_bridge.formats.table.packed_tables import PackedPhrases


class PhrasePair(NamedTuple):
    """A row of a table, a given translation, an offer, or the stand-in for an unknown word."""

    start: int  # the position of the first source word
    source: Words
    target: Words
    is_unknown: bool = False
    table: PackedPhrases | None = None
    row: int = 0
    offer: Offer | None = None

    def links(self) -> list[Link]:
        if self.offer:
            return list(self.offer.links)
        if self.table:
            return sorted(set(self.table.links(self.row, (self.source, self.target))))
        return [(0, 0)] if self.is_unknown and self.target else []


class Derivation(NamedTuple):
    """One way to translate a sentence. Its phrases are in target order."""

    pairs: Sequence[PhrasePair]
    printed_features: tuple[float, ...]
    total: float

    @property
    def unknown_words(self) -> list[str]:
        return [pair.source[0] for pair in self.pairs if pair.is_unknown]

    def placed_pairs(self) -> Iterator[tuple[PhrasePair, int]]:
        """Each pair, with the position of its first target word."""
        target_start = 0
        for pair in self.pairs:
            yield pair, target_start
            target_start += len(pair.target)

    def links(self) -> list[Link]:
        """The table's word links, at their positions in the sentence and in its translation."""
        return [
            (pair.start + source, target_start + target)
            for pair, target_start in self.placed_pairs()
            for source, target in pair.links()
        ]


class SentenceOptions(NamedTuple):
    """What a search chose from. The last pair marks the sentence's edges."""

    sentence: MarkedSentence
    offers: Sequence[Offer]
    scored: ScoredPairs
    reordering: Sequence[ReorderingScores]


def derivations_of(
    models: LoadedModels,
    options: SentenceOptions,
    hypotheses: Records,
    steps: Integers,
    paths: Records,
) -> list[Derivation]:
    """`paths` and `steps` are those of a `PathSpace`."""
    # Each path's steps are stored last first, so they are read from the array's end.
    places, bounds = spread(-paths["stop"], -paths["first"])
    taken = hypotheses.take(steps[-1 - places])
    chosen = taken["option"]
    previous = hypotheses["option"][taken["previous"]]
    sums = np.zeros((len(paths), models.system.layout.width))
    if len(taken):  # an empty sentence has one path without steps
        sums = np.add.reduceat(_step_features(models, options, taken, previous), bounds[:-1])
        _add_lm_scores(models, options.scored, chosen, bounds, sums)
    by_option = _phrase_pairs(models, options, np.flatnonzero(np.bincount(chosen)))
    pairs = list(map(by_option.__getitem__, chosen.tolist()))
    printed = sums[:, models.system.printed].tolist()
    return [
        Derivation(pairs[first:stop], tuple(features), total)
        for (first, stop), features, total in zip(
            pairwise(bounds.tolist()), printed, paths["score"].tolist(), strict=True
        )
    ]


def _step_features(
    models: LoadedModels, options: SentenceOptions, steps: Records, previous: Integers
) -> Matrix:
    """What each step adds to each column but the language models', given the option before it."""
    chosen, orientations = steps["option"], steps["orientation"]
    values = options.scored.features.take(chosen, axis=0)
    values[:, models.system.columns(DISTORTION)] = -steps["jump"][:, None]
    for direction, scores, columns in options.reordering:
        scored = chosen if direction == "backward" else previous
        values[np.arange(len(chosen)), columns[orientations]] = scores[scored, orientations]
    return values


def _add_lm_scores(
    models: LoadedModels, scored: ScoredPairs, chosen: Integers, bounds: Integers, sums: Matrix
) -> None:
    """The search keeps only the models' weighted sum, so each scores the translations again."""
    ends = bounds[1:] + np.arange(len(sums))
    is_phrase, closed = np.ones(ends[-1] + 1, np.bool_), np.full(ends[-1] + 1, -1)
    is_phrase[ends] = False
    closed[is_phrase] = chosen  # and after each path, the last pair, which holds </s>
    firsts, stops = scored.pairs["first_word"][closed], scored.pairs["stop_word"][closed]
    stops[ends] -= firsts[ends - 1] == stops[ends - 1]  # Moses omits </s> after an empty phrase
    places, word_bounds = spread(firsts, stops)
    word_bounds = word_bounds[bounds + np.arange(len(bounds))]
    for (model, columns), ids in zip(models.lms, scored.words[1:], strict=True):
        sums[:, columns.start] = model.score_sentences(ids[places], word_bounds)


def _phrase_pairs(
    models: LoadedModels, options: SentenceOptions, used: Integers
) -> dict[int, PhrasePair]:
    words, pairs = options.sentence.words, options.scored.pairs.take(used)
    by_option = {}
    listed = {
        number: iter(table.phrases.targets(pairs["row"][pairs["table"] == number]))
        for number, table in models.tables.items()
    }
    for option, pair in zip(used.tolist(), pairs.tolist(), strict=True):
        start, stop, number, row, first_word, stop_word, *_ = pair
        source = words[start:stop]
        if number == GIVEN:
            by_option[option] = PhrasePair(start, source, options.sentence.given[row].target)
        elif number == OFFERED:
            offer = options.offers[row]
            by_option[option] = PhrasePair(start, source, offer.target, offer=offer)
        elif number == COPIED:
            by_option[option] = PhrasePair(start, source, source[: stop_word - first_word], True)
        else:
            table = models.tables[number].phrases
            by_option[option] = PhrasePair(start, source, next(listed[number]), False, table, row)
    return by_option
