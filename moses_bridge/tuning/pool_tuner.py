"""Tuning on one pool of hypotheses, and moving part of the way between two sets of weights."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from moses_bridge.core.features import FeatureLayout, Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.optimiser import Optimiser, has_fixed_part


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
        return self.optimiser.optimise(
            self.candidates, self.hidden, self.layout, start, random, self.frozen
        )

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
        if not weights.any() or has_fixed_part(self.candidates, self.hidden, weights[~self.free]):
            return weights
        return weights / np.abs(weights).sum()
