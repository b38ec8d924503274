"""BLEU of one row of statistics, for the optimisers' compiled inner loops."""

import math

from moses_bridge.core.compiling import compiled
from moses_bridge.core.features import Vector
from moses_bridge.evaluation.bleu_stats import LENGTH, ORDER, REFERENCE_LENGTH


@compiled
def row_bleu(statistics: Vector) -> float:
    """Unsmoothed BLEU from 0 to 100, equal to `bleu_stats.bleu`."""
    matches = totals = 1.0
    for order in range(ORDER):
        matches *= statistics[order]
        totals *= statistics[ORDER + order]
    if matches <= 0:
        return 0.0
    score = 100 * math.sqrt(math.sqrt(matches / totals))
    ratio = statistics[REFERENCE_LENGTH] / statistics[LENGTH]
    return score * math.exp(1 - ratio) if ratio > 1 else score
