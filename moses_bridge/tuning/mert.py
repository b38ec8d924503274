"""Minimum error rate training (Och 2003): exact line searches for the metric, with restarts."""

from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import compiled
from moses_bridge.core.features import Vector
from moses_bridge.core.parallel import ordered_map
from moses_bridge.core.ragged import Integers
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.compiled_scores import row_score

_LEAST_GAIN = 1e-4  # in points
_NARROWEST = 1e-7  # an interval no wider than this is an artefact of rounding
_BEYOND = 0.1  # how far to step into an interval that has no end


class Direction(NamedTuple):
    """A direction in weight space, with each sentence's rows ordered by their slope along it."""

    vector: Vector
    slopes: Vector
    order: NDArray[np.int32]

    @classmethod
    def along(cls, candidates: Candidates, vector: Vector) -> "Direction":
        slopes = (candidates.dense * vector).sum(axis=1)  # BLAS may round equal rows apart
        order = np.lexsort((slopes, candidates.sentences))
        return cls(vector, slopes, order.astype(np.int32))


def mert(
    candidates: Candidates,
    start: Vector,
    random: np.random.Generator,
    threads: int = 1,
    restarts: int = 20,
) -> Vector:
    """Hill-climb from `start` and from random points, and keep the best. Tunes dense features.

    It searches along each axis and along as many random directions (Cer et al. 2008). Features
    are correlated, so a point that is optimal on every axis can often still be improved.
    """
    width = len(start)
    vectors = np.vstack([np.eye(width), _unit(random.normal(size=(width, width)))])
    directions = [Direction.along(candidates, vector) for vector in vectors]
    points = [start, *(_unit(start) + _unit(random.normal(size=(restarts, width))))]
    climbs = ordered_map(partial(_climb, candidates, directions), points, threads)
    return max(climbs, key=lambda point: candidates.quality(candidates.scores(point)))


def line_search(
    candidates: Candidates, scores: Vector, direction: Direction
) -> tuple[float, float]:
    """The step that maximises the quality under `scores + step * slopes`, and that quality."""
    first, steps, losers, winners = _upper_envelopes(
        candidates.starts, scores, direction.slopes, direction.order
    )
    order = np.argsort(steps)
    return _sweep(
        candidates.objective.formula,
        candidates.statistics,
        first,
        steps[order],
        losers[order],
        winners[order],
    )


def _unit(vectors: Vector) -> Vector:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def _climb(candidates: Candidates, directions: list[Direction], point: Vector) -> Vector:
    """Run line searches along each direction in turn, until none gains."""
    best = candidates.quality(candidates.scores(point))
    while True:
        before = best
        point = _unit(point)
        scores = (candidates.dense * point).sum(axis=1)
        for direction in directions:
            step, quality = line_search(candidates, scores, direction)
            if quality > best + _LEAST_GAIN:
                best = quality
                point = point + step * direction.vector
                scores += step * direction.slopes
        if best == before:
            return point


@compiled
def _upper_envelopes(
    starts: Integers, scores: Vector, slopes: Vector, order: NDArray[np.int32]
) -> tuple[Integers, Vector, Integers, Integers]:
    """Each sentence's winner at minus infinity, and every step where one row overtakes another."""
    first = np.empty(len(starts) - 1, np.int64)
    steps = np.empty(len(scores))
    losers = np.empty(len(scores), np.int64)
    winners = np.empty(len(scores), np.int64)
    count = 0
    for sentence in range(len(first)):
        base = count
        top = first[sentence] = order[starts[sentence]]
        for position in range(starts[sentence] + 1, starts[sentence + 1]):
            row = order[position]
            if slopes[row] == slopes[top] and scores[row] <= scores[top]:
                continue
            # Drop rows that this one overtakes before they ever lead.
            while count > base and (
                scores[top] - scores[row] <= steps[count - 1] * (slopes[row] - slopes[top])
            ):
                count -= 1
                top = losers[count]
            if slopes[row] == slopes[top]:
                first[sentence] = row
            else:
                steps[count] = (scores[top] - scores[row]) / (slopes[row] - slopes[top])
                losers[count], winners[count] = top, row
                count += 1
            top = row
    return first, steps[:count], losers[:count], winners[:count]


@compiled
def _sweep(
    formula: int,
    statistics: Statistics,
    first: Integers,
    steps: Vector,
    losers: Integers,
    winners: Integers,
) -> tuple[float, float]:
    """The midpoint and quality of the best interval between `steps`; of equals, the nearest."""
    total = np.zeros(statistics.shape[1])
    for row in first:
        for column in range(len(total)):
            total[column] += statistics[row, column]
    best = row_score(formula, total)
    best_step = min(0.0, steps[0] - _BEYOND) if len(steps) else 0.0
    for index in range(len(steps)):
        for column in range(len(total)):
            total[column] += statistics[winners[index], column] - statistics[losers[index], column]
        low = steps[index]
        high = steps[index + 1] if index + 1 < len(steps) else low + 2 * _BEYOND
        if high - low > _NARROWEST:
            quality, step = row_score(formula, total), (low + high) / 2
            if quality > best or (quality == best and abs(step) < abs(best_step)):
                best, best_step = quality, step
    return best_step, best
