"""Translating under one set of weights: lays out a sentence's options, and runs the search."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from moses_bridge.core.errors import RunError
from moses_bridge.core.features import Vector
from moses_bridge.core.hashing import phrase_hashes, word_hashes
from moses_bridge.core.ragged import Integers
from moses_bridge.decoding.builtin.best_paths import find_paths, new_path_space
from moses_bridge.decoding.builtin.containers import OutOfRoom
from moses_bridge.decoding.builtin.coverage import NO_BARRIERS, barriers_of
from moses_bridge.decoding.builtin.derivations import Derivation, SentenceOptions, derivations_of
from moses_bridge.decoding.builtin.histories import WeightedLms
from moses_bridge.decoding.builtin.models import LoadedModels, word_codes
from moses_bridge.decoding.builtin.scored_pairs import PAIR, ScoredPairs, joined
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
from moses_bridge.decoding.builtin.translation_options import OptionCollector
from moses_bridge.decoding.offers import Offer
from moses_bridge.formats.ini.ini_features import DISTORTION
from moses_bridge.formats.markup import MarkedSentence
from moses_bridge.lm.arpa import END
from moses_bridge.lm.ngram_model import HANDLE

_UNLIMITED = 2**31 - 1
_FIRST_ROOM, _MOST_ROOM = 1 << 13, 1 << 22  # the largest arrays take about 6 GB when full


class _SearchArrays:
    """The working arrays of one search at a time. They double when it overflows."""

    def __init__(self, history_width: int) -> None:
        self._history_width = history_width
        self._allocate(_FIRST_ROOM)

    def grow(self) -> None:
        if self._size >= _MOST_ROOM:
            raise RunError(
                "the search is too large for memory. Lower -stack, -distortion-limit, "
                "-cube-pruning-pop-limit or the size of the n-best list."
            )
        self._allocate(2 * self._size)

    def _allocate(self, size: int) -> None:
        self.work, self.space = new_scratch(size, self._history_width), new_path_space(size)
        self._size = size


class ArrayPool:
    """Holds as many sets of working arrays as there have been searches at once."""

    def __init__(self) -> None:
        self._idle: list[_SearchArrays] = []

    @contextmanager
    def borrowed(self, history_width: int) -> Iterator[_SearchArrays]:
        try:
            arrays = self._idle.pop()
        except IndexError:
            arrays = _SearchArrays(history_width)
        yield arrays
        self._idle.append(arrays)


class WeightedSearch:
    """Threads may share it."""

    def __init__(
        self,
        models: LoadedModels,
        settings: DecoderSettings,
        pool: ArrayPool,
        weights: Sequence[float],
    ) -> None:
        self.models, self._settings, self._pool = models, settings, pool
        self._weights: Vector = np.array(weights)
        self._collector = OptionCollector(models, settings, self._weights)
        lms = models.lms
        self._lms = WeightedLms(
            np.array([lm.model.handle[0] for lm in lms], HANDLE),
            self._weights[[lm.columns.start for lm in lms]],
            np.array([slot for lm in lms for slot in lm.model.begin_state], np.int64),
        )
        self._edges = ScoredPairs(
            np.zeros(1, PAIR), np.zeros((1, len(weights))), word_codes([END], lms)
        )
        self._edges.pairs["stop_word"] = 1
        self._limits = Limits(
            stack_size=settings.stack or _UNLIMITED,
            beam_width=math.log(settings.beam_threshold) if settings.beam_threshold else -math.inf,
            distortion=settings.distortion_limit,
            pop_limit=settings.cube_pruning_pop_limit,
            cube_pruning=settings.search_algorithm == 1,
        )

    def translate(
        self,
        marked: MarkedSentence,
        mode: str,
        size: int,
        distinct: bool,
        offers: Sequence[Offer] = (),
    ) -> list[Derivation]:
        """Up to `size` derivations, best first. There are none if the markup leaves no way."""
        options = self._options(marked, offers, mode)
        model, sentence = self._laid_out(options)
        attempts = size * (self._settings.n_best_factor or 1000)  # Moses reads 0 as 1000
        with self._pool.borrowed(len(self._lms.begin)) as arrays:
            while True:
                work, space = arrays.work, arrays.space
                try:
                    complete = work.stack[: search(work, model, self._limits, sentence)]
                    count = find_paths(
                        space, model, work.hypotheses, complete, size, attempts, distinct
                    )
                    break
                except OutOfRoom:
                    arrays.grow()
            paths = space.paths[:count]
            return derivations_of(self.models, options, work.hypotheses, space.steps, paths)

    def _options(
        self, marked: MarkedSentence, offers: Sequence[Offer], mode: str
    ) -> SentenceOptions:
        hashes = word_hashes(marked.words)
        scored = self._collector.collect(marked, offers, hashes, mode)
        sources = phrase_hashes(hashes, scored.pairs["start"], scored.pairs["stop"])
        reordering = [
            scores
            for feature in self.models.reordering
            for scores in feature.scores(sources, scored.pairs["target"])
        ]
        return SentenceOptions(marked, offers, joined([scored, self._edges]), reordering)

    def _laid_out(self, options: SentenceOptions) -> tuple[SearchModel, Sentence]:
        pairs, features, words = options.scored
        records = np.zeros(len(pairs), OPTION)
        records["score"] = np.einsum("pc,c->p", features, self._weights)
        for field in ("estimate", "first_word", "stop_word"):
            records[field] = pairs[field]
        for direction, values, columns in options.reordering:
            records[direction] += values * self._weights[columns]
        if options.reordering:
            records["reordering_state"] = _reordering_states(options)
        starts, stops = pairs["start"], pairs["stop"]
        spans = np.concatenate([[NONE], starts << 32 | stops])
        bounds = np.flatnonzero(spans[1:] != spans[:-1])
        distortion_weight = float(self._weights[self.models.system.columns(DISTORTION)].sum())
        only_lower = bool((self._lms.weights >= 0).all())
        model = SearchModel(records, bounds, words, self._lms, only_lower, distortion_weight)
        return model, self._sentence(options.sentence, starts[bounds[:-1]], stops[bounds[:-1]])

    def _sentence(self, marked: MarkedSentence, starts: Integers, stops: Integers) -> Sentence:
        length, settings = len(marked.words), self._settings
        sources = np.full((length, (stops - starts).max(initial=1)), NONE, np.int64)
        sources[starts, stops - starts - 1] = np.arange(len(starts))
        barriers = barriers_of(marked, settings.monotone_at_punctuation)
        return Sentence(
            sources,
            future=np.zeros((length + 1, length + 1)),
            first_groups=np.zeros(length + 2, np.int64),
            barriers=barriers if settings.heeds_walls else NO_BARRIERS,
        )


def _reordering_states(options: SentenceOptions) -> Integers:
    """Number the pairs by what the next phrase's reordering scores depend on."""
    pairs = options.scored.pairs
    forward = (part.scores for part in options.reordering if part.direction == "forward")
    rows = np.column_stack([(pairs["stop"] - pairs["start"]).astype(float), *forward])
    bounds = np.arange(len(rows) + 1) * rows.shape[1]
    hashes = phrase_hashes(rows.ravel().view(np.int64), bounds[:-1], bounds[1:])
    return np.sort(hashes).searchsorted(hashes)
