"""What tuning returns, and the choice among several runs."""

import logging
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace

from moses_bridge.core.arguments import check_range
from moses_bridge.core.features import Weights

log = logging.getLogger(__name__)

MOST_RUNS = 1000


@dataclass(frozen=True)
class Tuned:
    """Weights, with development BLEU before and after. `runs` is the final BLEU of every seed."""

    weights: Weights
    before: float
    after: float
    runs: tuple[float, ...] = ()


def best_of_runs(run: Callable[[int], Tuned], seed: int, runs: int) -> Tuned:
    """Tune with `runs` consecutive seeds, report the spread (Clark et al. 2011), keep the best."""
    check_range("runs", runs, 1, MOST_RUNS)
    results = []
    for number in range(runs):
        results.append(run(seed + number))
        if runs > 1:
            log.info(f"Run {number + 1} (seed {seed + number}): BLEU {results[-1].after:.2f}")
    scores = tuple(result.after for result in results)
    best = replace(max(results, key=lambda result: result.after), runs=scores)
    if runs > 1:
        log.info(
            f"BLEU over {runs} runs: mean {statistics.mean(scores):.2f}, standard deviation "
            f"{statistics.stdev(scores):.2f}, from {min(scores):.2f} to {max(scores):.2f}."
        )
    log.info(f"BLEU before {best.before:.2f}, after {best.after:.2f}.")
    if not best.after:
        log.warning("BLEU is 0. Do the references belong to this text, tokenised and cased alike?")
    return best
