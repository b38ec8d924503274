"""The score of one row of statistics, for the optimisers' compiled inner loops."""

import math

from moses_bridge.core.compiling import compiled
from moses_bridge.core.features import Vector
from moses_bridge.evaluation.bleu_stats import LENGTH, ORDER, REFERENCE_LENGTH
from moses_bridge.evaluation.objectives import BY_BLEU, BY_CHRF, CHRF_BETA


@compiled
def row_score(formula: int, statistics: Vector) -> float:
    """Equal to `Objective.score`."""
    if formula == BY_BLEU:
        return _row_bleu(statistics)
    if formula == BY_CHRF:
        return _row_chrf(statistics)
    return 100 * statistics[0] / max(statistics[1], 1.0)


@compiled
def reference_size(formula: int, statistics: Vector) -> float:
    """The references' number of words, characters or lines."""
    return statistics[REFERENCE_LENGTH if formula == BY_BLEU else 1]


@compiled
def _row_chrf(statistics: Vector) -> float:
    precision = recall = orders = 0.0
    for at in range(0, len(statistics), 3):
        if statistics[at] > 0 and statistics[at + 1] > 0:
            precision += statistics[at + 2] / statistics[at]
            recall += statistics[at + 2] / statistics[at + 1]
            orders += 1
    if precision <= 0:
        return 0.0
    harmonic = precision * recall / (CHRF_BETA**2 * precision + recall)
    return 100 * (1 + CHRF_BETA**2) * harmonic / orders


@compiled
def _row_bleu(statistics: Vector) -> float:
    matches = totals = 1.0
    for order in range(ORDER):
        matches *= statistics[order]
        totals *= statistics[ORDER + order]
    if matches <= 0:
        return 0.0
    score = 100 * math.sqrt(math.sqrt(matches / totals))
    ratio = statistics[REFERENCE_LENGTH] / statistics[LENGTH]
    return score * math.exp(1 - ratio) if ratio > 1 else score
