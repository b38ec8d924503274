"""Tuning on one pool of hypotheses: freezing and scaling features, and running a method."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Literal, Self, get_args

import numpy as np

from moses_bridge.core.arguments import as_list, check_choice, check_range
from moses_bridge.core.errors import InputError
from moses_bridge.core.features import UNKNOWN_WORD_SCORE, FeatureLayout, Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.tuning.candidates import Candidates, SparseValues
from moses_bridge.tuning.mert import mert
from moses_bridge.tuning.mira import mira
from moses_bridge.tuning.pro import pro

log = logging.getLogger(__name__)

Method = Literal["mira", "mert", "pro"]

_MOST_RESTARTS = 10_000
_LEAST_FIXED_SHARE = 0.01
# A row with more unknown words than its rivals cannot win, so it must not steer the search.
_HOPELESS = UNKNOWN_WORD_SCORE / 2


@dataclass(frozen=True)
class Optimiser:
    """How to tune. `frozen` holds names, patterns such as `TM_*`, or columns such as `LM0:1`.

    With `shrink`, tuning keeps only as much of the change as held-out sentences support.
    """

    method: Method = "mira"
    frozen: Sequence[str] = ()
    restarts: int = 20
    threads: int = 1
    shrink: bool = True

    def __post_init__(self) -> None:
        check_choice("method", self.method, get_args(Method))
        check_range("restarts", self.restarts, 0, _MOST_RESTARTS)

    def free_columns(self, layout: FeatureLayout, dense_width: int) -> Mask:
        """The columns whose weights may change. MERT cannot tune sparse features."""
        free = np.ones(layout.width, dtype=np.bool_)
        for pattern in as_list(self.frozen):
            free[_columns(pattern, layout)] = False
        if self.method == "mert":
            free[dense_width:] = False
        if not free.any():
            raise InputError("no feature is left to tune")
        return free

    def warn_of_untuned_features(self, layout: FeatureLayout, dense_width: int) -> None:
        could_move = replace(self, method="mira").free_columns(layout, dense_width)
        if (could_move & ~self.free_columns(layout, dense_width)).any():
            log.warning("MERT leaves sparse features at their starting weights; MIRA tunes them.")


@dataclass(frozen=True)
class PoolTuner:
    """An optimiser with its data. `hidden` is the part of each row's score that has no weight."""

    optimiser: Optimiser
    candidates: Candidates
    hidden: Vector
    layout: FeatureLayout
    frozen: Mask | None = None  # columns to keep, besides those that the optimiser keeps

    @cached_property
    def free(self) -> Mask:
        free = self.optimiser.free_columns(self.layout, self.candidates.dense.shape[1])
        return free if self.frozen is None else free & ~self.frozen

    def optimise(self, start: Vector, random: np.random.Generator) -> Vector:
        """Weights whose `quality` is at least that of `start`."""
        problem = _Problem.of(self.candidates, self.hidden, start, self.free)
        if not problem.free.any():
            return start
        optimiser, inputs = self.optimiser, (problem.candidates, problem.start, random)
        if optimiser.method == "mert":
            optimised = mert(*inputs, optimiser.threads, optimiser.restarts)
        else:
            optimised = mira(*inputs) if optimiser.method == "mira" else pro(*inputs)
        return max(start, problem.restored(optimised, start), key=self.quality)

    def statistics(self, weights: Vector) -> Statistics:
        """The metric's counts of each sentence's best row."""
        scores = self.candidates.scores(weights) + self.hidden
        return self.candidates.statistics[self.candidates.best_rows(scores)]

    def quality(self, weights: Vector) -> float:
        return self.candidates.quality(self.candidates.scores(weights) + self.hidden)

    def on_sentences(self, kept: Mask) -> Self:
        rows = kept[self.candidates.sentences]
        return replace(self, candidates=self.candidates.selected(rows), hidden=self.hidden[rows])

    def between(self, start: Vector, end: Vector, share: float) -> Vector:
        """The weights that lie `share` of the way from `start` to `end`."""
        if share in (0, 1):
            return end if share else start
        start, end = self._rescaled(start), self._rescaled(end)
        return self._rescaled(start + share * (end - start))

    def distance(self, start: Vector, end: Vector) -> float:
        """How far the dense weights move, as a share of their size at `start`.

        Each weight is multiplied by its feature's spread within sentences, so units do not matter.
        """
        spreads = self.candidates.centred(self.candidates.dense).std(axis=0)
        start, end = (self._rescaled(point)[: len(spreads)] * spreads for point in (start, end))
        return float(np.abs(end - start).sum() / np.abs(start).sum()) if start.any() else 0.0

    def _rescaled(self, weights: Vector) -> Vector:
        """Give the weights an absolute sum of 1, as the optimiser does, if their scale is free."""
        if not weights.any() or _has_fixed_part(self.candidates, self.hidden, weights[~self.free]):
            return weights
        return weights / np.abs(weights).sum()


def _has_fixed_part(candidates: Candidates, hidden: Vector, frozen_weights: Vector) -> bool:
    """Whether part of the score cannot be tuned, which fixes the scale of the other weights."""
    gaps = _below_highest(candidates, hidden)
    return bool(frozen_weights.any() or gaps[gaps > _HOPELESS].any())


def _below_highest(candidates: Candidates, hidden: Vector) -> Vector:
    return hidden - np.maximum.reduceat(hidden, candidates.starts[:-1])[candidates.sentences]


def _columns(pattern: str, layout: FeatureLayout) -> list[int]:
    everything = range(layout.width)
    if matching := [
        column
        for name, columns in layout.columns.items()
        if name == pattern or fnmatchcase(name, pattern)
        for column in everything[columns]
    ]:
        return matching
    name, _, position = pattern.rpartition(":")
    feature_columns = everything[layout.columns.get(name, slice(0))]
    if not set(position.split(",")) <= set(map(str, range(len(feature_columns)))):
        shown = FeatureLayout(layout.features[:20])
        cure = "Give a name, a pattern, or NAME:COLUMN with columns counted from 0."
        raise InputError(f"cannot freeze {pattern}: the features are {shown}", cure=cure)
    return [feature_columns[int(number)] for number in position.split(",")]


@dataclass(frozen=True)
class _Problem:
    """The tuning problem, rewritten so that every weight is free and their scale is arbitrary.

    Dense columns are centred and scaled within sentences, so that no feature's unit decides how far
    its weight can move. Frozen features and the hidden term are summed into the first column;
    dividing all weights by that column's weight afterwards restores their original values.
    """

    candidates: Candidates
    start: Vector
    free: Mask
    scales: Vector
    has_fixed_column: bool

    @classmethod
    def of(cls, candidates: Candidates, hidden: Vector, start: Vector, free: Mask) -> Self:
        has_fixed_column = _has_fixed_part(candidates, hidden, start[~free])
        keep = _below_highest(candidates, hidden) > _HOPELESS
        candidates = candidates.selected(keep)
        width = candidates.dense.shape[1]
        spreads = np.concatenate(
            [candidates.centred(candidates.dense).std(axis=0), np.ones(candidates.sparse.width)]
        )
        fixed = candidates.scores(np.where(free, 0.0, start)) + hidden[keep]
        free = free & (spreads > 0)  # the lists say nothing about a feature that never varies
        dense, scales = candidates.dense[:, free[:width]], spreads[free]
        inner_start = start[free]
        if has_fixed_column:
            dense = np.column_stack([fixed, dense])
            scales = np.append(candidates.centred(fixed[:, None]).std() or 1.0, scales)
            inner_start = np.append(1.0, inner_start)
        dense = np.ascontiguousarray(candidates.centred(dense) / scales[: dense.shape[1]])
        inner = replace(candidates, dense=dense, sparse=_kept(candidates.sparse, free[width:]))
        return cls(inner, inner_start * scales, free, scales, has_fixed_column)

    def restored(self, optimised: Vector, start: Vector) -> Vector:
        """Map `optimised` back to the original features, L1-normalised unless some are fixed."""
        weights = start.copy()
        if not optimised.any():
            return weights
        if self.has_fixed_column:
            # The optimiser may give the fixed column a weight of 0 or less; keep it positive.
            share = max(optimised[0], _LEAST_FIXED_SHARE * float(np.linalg.norm(optimised)))
            weights[self.free] = (optimised / self.scales)[1:] * self.scales[0] / share
            return weights
        tuned = optimised / self.scales
        size = np.abs(start[self.free]).sum() or 1.0
        weights[self.free] = tuned * size / np.abs(tuned).sum()
        return weights / np.abs(weights).sum()


def _kept(sparse: SparseValues, free: Mask) -> SparseValues:
    entries = free[sparse.columns]
    columns = (np.cumsum(free) - 1)[sparse.columns[entries]]
    return SparseValues(sparse.rows[entries], columns, sparse.values[entries], int(free.sum()))
