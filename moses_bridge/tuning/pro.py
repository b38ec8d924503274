"""Pairwise ranking optimisation (Hopkins and May 2011): logistic regression on sampled pairs."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.evaluation.bleu_stats import LENGTH, sentence_bleu
from moses_bridge.tuning.candidates import Candidates, Indices
from moses_bridge.tuning.mert import Direction, line_search

_DRAWS = 5000
_KEPT = 50
_LEAST_GAP = 5.0  # in points of sentence BLEU
_PENALTY = 1.0  # the precision of a Gaussian prior on each weight
_TOLERANCE = 1e-6


def pro(candidates: Candidates, start: Vector, random: np.random.Generator) -> Vector:
    """Weights under which the better of two hypotheses tends to score higher."""
    better, worse = sample_pairs(candidates, random)
    if not len(better):
        return start
    return _with_best_length(candidates, fit_ranking(candidates, better, worse))


def sample_pairs(candidates: Candidates, random: np.random.Generator) -> tuple[Indices, Indices]:
    """For each sentence, the drawn pairs of rows whose BLEU differs most, as (better, worse)."""
    quality = sentence_bleu(candidates.statistics)
    kept = []
    for first, end in pairwise(candidates.starts):
        pairs = random.integers(first, end, (2, _DRAWS))
        gaps = quality[pairs[0]] - quality[pairs[1]]
        widest = np.argpartition(-np.abs(gaps), _KEPT)[:_KEPT]
        widest = widest[np.abs(gaps[widest]) >= _LEAST_GAP]
        kept.append(np.where(gaps[widest] > 0, pairs[:, widest], pairs[::-1, widest]))
    better, worse = np.hstack(kept)
    return better, worse


def fit_ranking(candidates: Candidates, better: Indices, worse: Indices) -> Vector:
    """Minimise `sum(log(1 + exp(-margin))) + penalty * |weights|^2 / 2` by Newton's method."""
    rows = len(candidates.dense)

    def margins(weights: Vector) -> Vector:
        scores = candidates.scores(weights)
        return scores[better] - scores[worse]

    def summed(amounts: Vector) -> Vector:
        by_row = np.bincount(better, amounts, rows) - np.bincount(worse, amounts, rows)
        return candidates.summed(by_row.astype(np.float64))

    def loss(weights: Vector) -> float:
        return np.logaddexp(0, -margins(weights)).sum() + _PENALTY * weights @ weights / 2

    def newton_step(weights: Vector) -> Vector:
        errors = np.exp(-np.logaddexp(0, margins(weights)))
        curvature = errors * (1 - errors)
        descent = summed(errors) - _PENALTY * weights
        return _solve(lambda v: summed(curvature * margins(v)) + _PENALTY * v, descent)

    weights = np.zeros(candidates.width)
    current = loss(weights)
    for _ in range(100):
        step = newton_step(weights)
        while (following := loss(weights + step)) > current:
            step /= 2
        weights += step
        if current - following <= _TOLERANCE * current:
            break
        current = following
    return weights


def _with_best_length(candidates: Candidates, weights: Vector) -> Vector:
    """Correct PRO's liking for short output (Nakov et al. 2012) by one exact line search.

    The direction is the mix of features that best measures length: as a rule, the word penalty.
    """
    lengths = candidates.centred(candidates.statistics[:, [LENGTH]].astype(np.float64))[:, 0]
    direction = np.linalg.lstsq(candidates.centred(candidates.dense), lengths, rcond=1e-6)[0]
    along = Direction.along(candidates, direction.astype(np.float64))
    step, _ = line_search(candidates, candidates.scores(weights), along)
    return weights + step * np.pad(direction, (0, candidates.sparse.width))


def _solve(multiply: Callable[[Vector], Vector], target: Vector) -> Vector:
    """Conjugate gradients for `multiply(x) = target`, so the Hessian is never formed."""
    solution, residual, direction = np.zeros_like(target), target, target
    size = initial = residual @ residual
    for _ in range(100):
        if size <= 1e-4 * initial:
            break
        product = multiply(direction)
        length = size / (direction @ product)
        solution = solution + length * direction
        residual = residual - length * product
        size, previous = residual @ residual, size
        direction = residual + size / previous * direction
    return solution
