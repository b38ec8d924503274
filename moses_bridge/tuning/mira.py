"""Batch k-best MIRA (Cherry and Foster 2012): margin updates on hope and fear hypotheses."""

from functools import partial

import numpy as np

from moses_bridge.core.compiling import compiled
from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Integers
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.compiled_scores import reference_size, row_score

_DECAY = 0.999

# Each row's first entry, then the entries' columns (counted after the dense ones) and values.
_Sparse = tuple[Integers, Integers, Vector]


def mira(
    candidates: Candidates,
    start: Vector,
    random: np.random.Generator,
    epochs: int = 60,
    largest_step: float = 0.01,
) -> Vector:
    """The averaged weights of the epoch with the best quality. `largest_step` is the paper's C."""
    rows, columns, values, _ = candidates.sparse
    row_starts = np.searchsorted(rows, np.arange(len(candidates.dense) + 1))
    sparse = (row_starts, columns + candidates.dense.shape[1], values)
    data = (
        candidates.starts,
        candidates.dense,
        sparse,
        candidates.statistics,
        candidates.objective.formula,
    )
    sentences = len(candidates.starts) - 1
    weights, lag = start.copy(), np.zeros_like(start)
    background = np.ones(candidates.statistics.shape[1])
    best, best_quality = start, -np.inf
    for epoch in range(epochs):
        order = random.permutation(sentences)
        _epoch(*data, order, epoch * sentences, largest_step, weights, lag, background)
        average = weights - lag / ((epoch + 1) * sentences)
        if (quality := candidates.quality(candidates.scores(average))) > best_quality:
            best, best_quality = average, quality
    return best


@compiled
def _epoch(
    starts: Integers,
    dense: Vector,
    sparse: _Sparse,
    statistics: Statistics,
    formula: int,
    order: Integers,
    time: int,
    largest_step: float,
    weights: Vector,
    lag: Vector,
    background: Vector,
) -> None:
    """Run one epoch in place. `lag` sums update * time, from which the averaged weights follow."""
    scratch = np.zeros(len(weights))
    for sentence in order:
        hope, fear, loss = _hope_and_fear(
            starts[sentence],
            starts[sentence + 1],
            dense,
            sparse,
            statistics,
            formula,
            weights,
            background,
        )
        if loss > 0:
            _add_row(scratch, 1.0, hope, dense, sparse)
            _add_row(scratch, -1.0, fear, dense, sparse)
            norm = _score(hope, dense, sparse, scratch) - _score(fear, dense, sparse, scratch)
            _clear_rows(scratch, (hope, fear), dense, sparse)
            step = min(largest_step, loss / norm) if norm > 0 else 0.0
            for row, change in ((hope, step), (fear, -step)):
                _add_row(weights, change, row, dense, sparse)
                _add_row(lag, change * time, row, dense, sparse)
        for column in range(len(background)):
            background[column] = _DECAY * background[column] + statistics[hope, column]
        time += 1


@compiled
def _hope_and_fear(
    first: int,
    end: int,
    dense: Vector,
    sparse: _Sparse,
    statistics: Statistics,
    formula: int,
    weights: Vector,
    background: Vector,
) -> tuple[int, int, float]:
    """The rows that maximise score plus gain and score minus gain, and the hinge loss between.

    The gain is the score of a background corpus of earlier hopes with the row added, times the
    reference length, so that one sentence's effect does not shrink as the background grows.
    """
    total = np.empty(len(background))
    hope = fear = first
    highest_hope = highest_fear = hope_as_fear = -np.inf
    for row in range(first, end):
        for column in range(len(background)):
            total[column] = background[column] + statistics[row, column]
        gain = row_score(formula, total) / 100 * reference_size(formula, total)
        score = _score(row, dense, sparse, weights)
        if score + gain > highest_hope:
            hope, highest_hope, hope_as_fear = row, score + gain, score - gain
        if score - gain > highest_fear:
            fear, highest_fear = row, score - gain
    return hope, fear, highest_fear - hope_as_fear


@partial(compiled, inline="always")
def _score(row: int, dense: Vector, sparse: _Sparse, weights: Vector) -> float:
    row_starts, columns, values = sparse
    score = 0.0
    for column in range(dense.shape[1]):
        score += dense[row, column] * weights[column]
    for entry in range(row_starts[row], row_starts[row + 1]):
        score += values[entry] * weights[columns[entry]]
    return score


@compiled
def _add_row(vector: Vector, factor: float, row: int, dense: Vector, sparse: _Sparse) -> None:
    row_starts, columns, values = sparse
    for column in range(dense.shape[1]):
        vector[column] += factor * dense[row, column]
    for entry in range(row_starts[row], row_starts[row + 1]):
        vector[columns[entry]] += factor * values[entry]


@compiled
def _clear_rows(vector: Vector, rows: tuple[int, int], dense: Vector, sparse: _Sparse) -> None:
    row_starts, columns, _ = sparse
    for column in range(dense.shape[1]):
        vector[column] = 0.0
    for row in rows:
        for entry in range(row_starts[row], row_starts[row + 1]):
            vector[columns[entry]] = 0.0
