"""Pairwise ranking optimisation (Hopkins and May 2011): logistic regression on sampled pairs."""

from itertools import pairwise

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Integers
from moses_bridge.evaluation.bleu_stats import LENGTH
from moses_bridge.evaluation.objectives import BY_BLEU
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.mert import Direction, line_search

_DRAWS = 5000
_KEPT = 50
_LEAST_GAP = 5.0  # in points of a sentence's score
_PENALTY = 1.0  # the precision of a Gaussian prior on each weight


def pro(candidates: Candidates, start: Vector, random: np.random.Generator) -> Vector:
    """Weights under which the better of two hypotheses tends to score higher."""
    better, worse = sample_pairs(candidates, random)
    if not len(better):
        return start
    weights = fit_ranking(candidates, better, worse)
    is_bleu = candidates.objective.formula == BY_BLEU
    return _with_best_length(candidates, weights) if is_bleu else weights


def sample_pairs(candidates: Candidates, random: np.random.Generator) -> tuple[Integers, Integers]:
    """For each sentence, the drawn pairs of rows whose quality differs most, as (better, worse)."""
    quality = candidates.objective.sentence_scores(candidates.statistics)
    kept = []
    for first, end in pairwise(candidates.starts):
        pairs = random.integers(first, end, (2, _DRAWS))
        gaps = quality[pairs[0]] - quality[pairs[1]]
        # Equal gaps are common. Only a stable sort settles them alike on every processor and numpy.
        widest = np.argsort(-np.abs(gaps), kind="stable")[:_KEPT]
        widest = widest[np.abs(gaps[widest]) >= _LEAST_GAP]
        kept.append(np.where(gaps[widest] > 0, pairs[:, widest], pairs[::-1, widest]))
    better, worse = np.hstack(kept)
    return better, worse


def fit_ranking(candidates: Candidates, better: Integers, worse: Integers) -> Vector:
    """Minimise `sum(log(1 + exp(-margin))) + penalty * |weights|^2 / 2` over the pairs."""
    from scipy.optimize import minimize  # slow to import, and only PRO needs it

    def loss_and_gradient(weights: Vector) -> tuple[float, Vector]:
        scores = candidates.scores(weights)
        margins = scores[better] - scores[worse]
        errors, rows = np.exp(-np.logaddexp(0, margins)), len(scores)
        by_row = np.bincount(worse, errors, rows) - np.bincount(better, errors, rows)
        loss = np.logaddexp(0, -margins).sum() + _PENALTY * weights @ weights / 2
        return loss, candidates.summed(by_row.astype(np.float64)) + _PENALTY * weights

    return minimize(loss_and_gradient, np.zeros(candidates.width), jac=True, method="L-BFGS-B").x


def _with_best_length(candidates: Candidates, weights: Vector) -> Vector:
    """Correct PRO's bias towards short output (Nakov et al. 2012) by one exact line search.

    The direction is the mix of features that best measures length: as a rule, the word penalty.
    """
    lengths = candidates.centred(candidates.statistics[:, [LENGTH]].astype(np.float64))[:, 0]
    direction = np.linalg.lstsq(candidates.centred(candidates.dense), lengths, rcond=1e-6)[0]
    along = Direction.along(candidates, direction.astype(np.float64))
    step, _ = line_search(candidates, candidates.scores(weights), along)
    return weights + step * np.pad(direction, (0, candidates.sparse.width))
