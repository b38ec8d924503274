"""Translating under one set of weights: runs the compiled search and unpacks its results."""

import math
import threading
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Records
from moses_bridge.core.errors import RunError
from moses_bridge.core.features import Vector
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.best_paths import find_paths, new_path_space
from moses_bridge.decoding.builtin.containers import OutOfRoom
from moses_bridge.decoding.builtin.phrase_pairs import Matrix, PairArrays, PhrasePair
from moses_bridge.decoding.builtin.search import search
from moses_bridge.decoding.builtin.search_arrays import (
    NONE,
    OPTION,
    Limits,
    SearchModel,
    Sentence,
    new_scratch,
)
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.builtin.system import System
from moses_bridge.formats.ini.ini_features import DISTORTION, KENLM, TEXT_TABLE
from moses_bridge.lm.automaton import NgramModel

_UNLIMITED = 2**31 - 1
_FIRST_ROOM, _MOST_ROOM = 1 << 13, 1 << 22  # the largest arrays take about 6 GB when full


class Derivation(NamedTuple):
    """One way to translate a sentence: its phrases in target order, and their source positions."""

    pairs: Sequence[PhrasePair]
    starts: Sequence[int]
    printed_features: tuple[float, ...]
    total: float


class _ThreadArrays(threading.local):
    """The search's working arrays, one set per thread. They double when a search overflows."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.work = new_scratch(size)
        self.space = new_path_space(size)

    def grow(self) -> None:
        if self.size >= _MOST_ROOM:
            raise RunError(
                "the search is too large for memory. Lower -stack, -distortion-limit, "
                "-cube-pruning-pop-limit or the size of the n-best list."
            )
        self.size *= 2
        self.work = new_scratch(self.size)
        self.space = new_path_space(self.size)


class WeightedSearch:
    """Translates the sentences that `phrases` was loaded for. Threads may share it."""

    def __init__(
        self,
        system: System,
        settings: DecoderSettings,
        lm: NgramModel,
        phrases: PairArrays,
        weights: Vector,
    ) -> None:
        self._system = system
        self._phrases = phrases
        self._model = _weighted_model(system, settings, lm, phrases, weights)
        self._limits = Limits(
            stack_size=settings.stack or _UNLIMITED,
            beam_width=math.log(settings.beam_threshold) if settings.beam_threshold else -math.inf,
            distortion=settings.distortion_limit,
            pop_limit=settings.cube_pruning_pop_limit,
            cube_pruning=settings.search_algorithm == 1,
        )
        self._attempts_per_path = settings.n_best_factor or 1000  # Moses reads 0 as 1000
        self._longest = max(min(max(map(len, phrases.sources)), settings.max_phrase_length), 1)
        self._memory = _ThreadArrays(_FIRST_ROOM)

    def translate(self, words: Words, size: int, distinct: bool) -> list[Derivation]:
        """Up to `size` derivations, best first."""
        sentence, memory = self._sentence(words), self._memory
        attempts = size * self._attempts_per_path
        while True:
            work, space = memory.work, memory.space
            try:
                complete = work.stack[: search(work, self._model, self._limits, sentence)]
                count = find_paths(
                    space, self._model, work.hypotheses, complete, size, attempts, distinct
                )
                return self._derivations(work.hypotheses, space.steps, space.found[:count])
            except OutOfRoom:
                memory.grow()

    def _sentence(self, words: Words) -> Sentence:
        sources = np.full((len(words), self._longest), NONE, np.int64)
        for start in range(len(words)):
            for length in range(1, min(self._longest, len(words) - start) + 1):
                phrase = words[start : start + length]
                sources[start, length - 1] = self._phrases.sources.get(phrase, NONE)
        future = np.zeros((len(words) + 1, len(words) + 1))
        return Sentence(sources, future, np.zeros(len(words) + 2, np.int64))

    def _derivations(
        self, hypotheses: Records, steps: NDArray[np.int64], paths: Records
    ) -> list[Derivation]:
        runs = [steps[first:stop][::-1] for _, first, stop in paths.tolist()]
        taken = hypotheses.take(np.concatenate([steps[:0], *runs]))
        bounds = np.cumsum([0, *map(len, runs)])
        rows = self._model.options["pair"][taken["option"]]
        previous_rows = self._model.options["pair"][hypotheses["option"][taken["previous"]]]
        values = self._step_features(taken, rows, previous_rows)[:, self._system.printed]
        sums = np.add.reduceat(values, bounds[:-1]) if len(values) else [values.sum(axis=0)]
        pairs = [self._phrases.pairs[row] for row in rows.tolist()]
        starts = taken["start"].tolist()
        return [
            Derivation(pairs[first:stop], starts[first:stop], tuple(features.tolist()), total)
            for (first, stop), features, total in zip(
                pairwise(bounds.tolist()), sums, paths["score"].tolist(), strict=False
            )
        ]

    def _step_features(
        self, steps: Records, rows: NDArray[np.int32], previous_rows: NDArray[np.int32]
    ) -> Matrix:
        """What each step adds to each column, given its pair and the pair before it."""
        values = self._phrases.features[rows]
        values[:, self._system.columns(KENLM)][:, :1] = steps["lm_score"][:, None]
        values[:, self._system.columns(DISTORTION)] = -steps["jump"][:, None]
        orientations = steps["orientation"]
        for direction, scores, columns in self._phrases.reordering:
            scored = rows if direction == "backward" else previous_rows
            values[np.arange(len(rows)), columns[orientations]] = scores[scored, orientations]
        return values


def _weighted_model(
    system: System, settings: DecoderSettings, lm: NgramModel, phrases: PairArrays, weights: Vector
) -> SearchModel:
    """Rank the translations of each source phrase, and keep as many as the table limit allows."""
    lm_weight = float(weights[system.columns(KENLM)][:1].sum())
    scores = np.einsum("pc,c->p", phrases.features, weights)
    estimates = scores + lm_weight * phrases.lm_estimates
    table_limit = system.of_kind(TEXT_TABLE)[0].count("table-limit", 20)
    limit = min(table_limit or _UNLIMITED, settings.max_trans_opt_per_coverage or _UNLIMITED)
    ranked = np.lexsort((-estimates, phrases.source_ids))
    ids = phrases.source_ids[ranked]
    kept = ranked[np.arange(len(ids)) - np.searchsorted(ids, ids) < limit]

    options = np.zeros(len(kept), OPTION)
    options["pair"], options["score"], options["estimate"] = kept, scores[kept], estimates[kept]
    options["first_word"] = phrases.word_bounds[kept]
    options["stop_word"] = phrases.word_bounds[kept + 1]
    options["reordering_state"] = phrases.reordering_states[kept]
    for direction, values, columns in phrases.reordering:
        options[direction] += values[kept] * weights[columns]
    return SearchModel(
        options=options,
        bounds=np.searchsorted(phrases.source_ids[kept], np.arange(len(phrases.sources) + 1)),
        words=phrases.words,
        lm_words=phrases.lm_words,
        lm=lm.automaton,
        begin_state=lm.begin_state,
        end_word=lm.end_word,
        lm_weight=lm_weight,
        distortion_weight=float(weights[system.columns(DISTORTION)].sum()),
    )
