"""What tuning returns, and the choice among several runs."""

import logging
import statistics
from collections.abc import Callable
from dataclasses import dataclass

from moses_bridge.core.arguments import check_range
from moses_bridge.core.features import Weights
from moses_bridge.evaluation.metrics import ERROR_RATES
from moses_bridge.evaluation.objectives import Objective

log = logging.getLogger(__name__)

_MOST_RUNS = 1000


@dataclass(frozen=True)
class Tuned:
    """Weights, with the development set's score before and after, and after every seed's run."""

    weights: Weights
    before: float
    after: float
    runs: tuple[float, ...] = ()


def best_of_runs(run: Callable[[int], Tuned], seed: int, runs: int, objective: Objective) -> Tuned:
    """Tune with `runs` consecutive seeds, report the spread (Clark et al. 2011), keep the best.

    `run` gives the objective's scores, and the result has the metric's own values.
    """
    check_range("runs", runs, 1, _MOST_RUNS)
    results = []
    for number in range(runs):
        results.append(run(seed + number))
        if runs > 1:
            log.info(
                f"Run {number + 1} (seed {seed + number}): {objective.shown(results[-1].after)}"
            )
    name, value = objective.name, objective.value
    scores = tuple(value(result.after) for result in results)
    best = max(results, key=lambda result: result.after)
    best = Tuned(best.weights, value(best.before), value(best.after), scores)
    if runs > 1:
        log.info(
            f"{name} over {runs} runs: mean {statistics.mean(scores):.2f}, standard deviation "
            f"{statistics.stdev(scores):.2f}, from {min(scores):.2f} to {max(scores):.2f}."
        )
    log.info(f"{name} before {best.before:.2f}, after {best.after:.2f}.")
    if not best.after and objective.key not in ERROR_RATES:
        log.warning(
            f"{name} is 0. Do the references belong to this text, tokenised and cased alike?"
        )
    return best
