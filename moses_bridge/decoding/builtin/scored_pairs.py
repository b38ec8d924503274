"""Phrase pairs with the feature values that need no search context, many at a time."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from moses_bridge.core.compiling import Records, record
from moses_bridge.core.features import UNKNOWN_WORD_SCORE, Vector
from moses_bridge.core.hashing import phrase_hashes
from moses_bridge.core.ragged import Integers, Mask
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.models import LoadedModels, Matrix, WordCodes, word_codes
from moses_bridge.decoding.offers import FORGIVEN, Offer
from moses_bridge.formats.ini.ini_features import (
    PHRASE_PENALTY,
    TEXT_TABLE,
    UNKNOWN_PENALTY,
    WORD_PENALTY,
)
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.table.packed_tables import floored_logs

GIVEN, COPIED, OFFERED = -1, -2, -3
"""In place of a table's number: the pair is from markup, for an unknown word, or an `Offer`."""

PAIR = record(
    start=np.int64,  # the source span
    stop=np.int64,
    table=np.int64,
    row=np.int64,  # in the table, or among the given or offered translations
    first_word=np.int64,  # the target's place in `ScoredPairs.words`
    stop_word=np.int64,
    target=np.int64,  # its hash
    estimate=np.float64,  # the weighted features, and the language models' scores without context
)


class ScoredPairs(NamedTuple):
    pairs: Records
    features: Matrix  # [pairs, all columns]; 0 where the value depends on context
    words: WordCodes

    def take(self, rows: Integers) -> Self:
        return self._replace(pairs=self.pairs.take(rows), features=self.features.take(rows, axis=0))

    def where(self, kept: Mask) -> Self:
        return self.take(np.flatnonzero(kept))


def joined(parts: Sequence[ScoredPairs]) -> ScoredPairs:
    if len(parts) == 1:
        return parts[0]
    pairs = np.concatenate([part.pairs.view(np.int64) for part in parts]).view(PAIR)
    offsets = np.cumsum([0, *(part.words.shape[1] for part in parts[:-1])])
    shifts = offsets.repeat([len(part.pairs) for part in parts])
    pairs["first_word"] += shifts
    pairs["stop_word"] += shifts
    features = np.concatenate([part.features for part in parts])
    return ScoredPairs(pairs, features, np.concatenate([part.words for part in parts], axis=1))


class OptionScorer:
    """Makes `ScoredPairs` under one set of weights."""

    def __init__(self, models: LoadedModels, weights: Vector) -> None:
        self._models, self._weights = models, weights
        kinds = (TEXT_TABLE, PHRASE_PENALTY, WORD_PENALTY, UNKNOWN_PENALTY)
        self._columns = {kind: models.system.columns(kind) for kind in kinds}

    def from_table(self, number: int, rows: Integers) -> ScoredPairs:
        """The caller fills in the source spans."""
        table = self._models.tables[number]
        words, bounds = table.phrases.target_words(rows)
        scored = self._scored(
            table.codes(words), bounds, table.columns, table.phrases.log_scores(rows)
        )
        scored.pairs["table"], scored.pairs["row"] = number, rows
        return scored

    def from_input(self, given: Sequence[GivenTranslation]) -> ScoredPairs:
        """As in Moses, the first table's columns share the log probability equally."""
        starts, stops, targets, probabilities = zip(*given, strict=True)
        columns = self._columns[TEXT_TABLE]
        shares = floored_logs(np.array(probabilities))[:, None] / (columns.stop - columns.start)
        scored = self._from_words(targets, columns, shares)
        scored.pairs["start"], scored.pairs["stop"] = starts, stops
        scored.pairs["table"], scored.pairs["row"] = GIVEN, np.arange(len(given))
        return scored

    def from_offers(self, offers: Sequence[Offer]) -> ScoredPairs:
        starts, stops, targets, scores, *_ = zip(*offers, strict=True)
        columns = self._columns[TEXT_TABLE]
        scored = self._from_words(targets, columns, np.array(scores)[:, None])
        if (weight := self._weights[columns].sum()) > 0:
            lm_score = scored.pairs["estimate"] - scored.features @ self._weights
            scored.features[:, columns] -= FORGIVEN * lm_score[:, None] / weight
            scored.pairs["estimate"] -= FORGIVEN * lm_score
        scored.pairs["start"], scored.pairs["stop"] = starts, stops
        scored.pairs["table"], scored.pairs["row"] = OFFERED, np.arange(len(offers))
        return scored

    def for_unknown_words(self, positions: Integers, targets: Sequence[Words]) -> ScoredPairs:
        scored = self._from_words(targets, self._columns[UNKNOWN_PENALTY], UNKNOWN_WORD_SCORE)
        scored.pairs["start"], scored.pairs["stop"] = positions, positions + 1
        scored.pairs["table"] = COPIED
        return scored

    def _from_words(
        self, targets: Sequence[Words], columns: slice, values: Matrix | float
    ) -> ScoredPairs:
        words = word_codes(list(chain.from_iterable(targets)), self._models.lms)
        return self._scored(words, np.cumsum([0, *map(len, targets)]), columns, values)

    def _scored(
        self, words: WordCodes, bounds: Integers, columns: slice, values: Matrix | float
    ) -> ScoredPairs:
        firsts, stops = bounds[:-1], bounds[1:]
        features, lm_score = np.zeros((len(firsts), len(self._weights))), np.zeros(len(firsts))
        features[:, columns] = values
        features[:, self._columns[PHRASE_PENALTY]] = 1
        features[:, self._columns[WORD_PENALTY]] = (firsts - stops)[:, None]
        for (model, at), ids in zip(self._models.lms, words[1:], strict=True):
            lm_score += self._weights[at.start] * model.estimate_phrases(ids, bounds)
            if at.stop - at.start > 1:
                unknown = np.flatnonzero(ids == model.unknown_word)
                features[:, at.start + 1] = np.diff(unknown.searchsorted(bounds))
        pairs = np.zeros(len(firsts), PAIR)
        pairs["first_word"], pairs["stop_word"] = firsts, stops
        pairs["target"] = phrase_hashes(words[0], firsts, stops)
        pairs["estimate"] = np.einsum("pc,c->p", features, self._weights) + lm_score
        return ScoredPairs(pairs, features, words)
