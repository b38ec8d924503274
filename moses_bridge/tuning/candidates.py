"""The input of the optimisers: a row of features and of the metric's counts for each hypothesis."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Integers, Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.evaluation.objectives import FOR_BLEU, Objective


class SparseValues(NamedTuple):
    """The entries of a sparse matrix, ordered by row."""

    rows: Integers
    columns: Integers
    values: Vector
    width: int


@dataclass(frozen=True)
class Candidates:
    """Hypotheses by sentence: s has rows `starts[s]` up to `starts[s + 1]`, at least one.

    A weight vector covers the dense columns and then the sparse ones.
    """

    starts: Integers  # [sentences + 1]
    dense: Vector  # [rows, dense columns]
    sparse: SparseValues
    statistics: Statistics  # [rows, the objective's counts]
    objective: Objective = FOR_BLEU

    @property
    def width(self) -> int:
        return self.dense.shape[1] + self.sparse.width

    @cached_property
    def sentences(self) -> Integers:
        """The sentence of each row."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    def scores(self, weights: Vector) -> Vector:
        """The weighted sum of each row."""
        dense, sparse = np.split(weights, [self.dense.shape[1]])
        rows, columns, values, _ = self.sparse
        return self.dense @ dense + np.bincount(rows, values * sparse[columns], len(self.dense))

    def summed(self, row_weights: Vector) -> Vector:
        """The weighted sum of each column: the transpose of `scores`."""
        rows, columns, values, width = self.sparse
        sparse = np.bincount(columns, values * row_weights[rows], width)
        return np.concatenate([row_weights @ self.dense, sparse])

    def centred(self, values: Vector) -> Vector:
        """Subtract each sentence's mean from its rows. Equal rows give exactly 0."""
        values = values - values[self.starts[:-1]][self.sentences]
        means = np.add.reduceat(values, self.starts[:-1]) / np.diff(self.starts)[:, None]
        return values - means[self.sentences]

    def best_rows(self, scores: Vector) -> Integers:
        """The highest-scoring row of each sentence. The first row wins a tie."""
        highest = np.maximum.reduceat(scores, self.starts[:-1])
        winners = np.flatnonzero(scores == highest[self.sentences])
        return winners[np.searchsorted(winners, self.starts[:-1])]

    def quality(self, scores: Vector) -> float:
        """The objective's score of the rows that win under `scores`."""
        return float(self.objective.score(self.statistics[self.best_rows(scores)].sum(axis=0)))

    def selected(self, keep: Mask) -> Self:
        """Only the rows that `keep` marks. Sentences left without any are dropped."""
        counts = np.bincount(self.sentences[keep])
        starts = np.concatenate([[0], np.cumsum(counts[counts > 0])])
        rows, columns, values, width = self.sparse
        kept = keep[rows]
        sparse = SparseValues((np.cumsum(keep) - 1)[rows[kept]], columns[kept], values[kept], width)
        return type(self)(starts, self.dense[keep], sparse, self.statistics[keep], self.objective)
