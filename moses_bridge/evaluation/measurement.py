"""Scoring several systems on one text, on subsets of it, and against each other."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words
from moses_bridge.evaluation.comparable import comparable
from moses_bridge.evaluation.metrics import Metric, MetricLimitError, MetricOptions, load_metric
from moses_bridge.evaluation.references import with_gaps
from moses_bridge.evaluation.score_sheet import Score

log = logging.getLogger(__name__)

Text = Sequence[Words]


@dataclass(frozen=True)
class Measurement:
    """One metric's statistics: an array for each system, with a row for each sentence."""

    metric: Metric
    statistics: Sequence[Vector]

    def scores(self, subset: Mask | slice = slice(None)) -> list[float]:
        return [self.metric.score(rows[subset].sum(axis=0)) for rows in self.statistics]

    def tested(self, baselines: Sequence[int], samples: int, seed: int) -> list[list[Score]]:
        """For each baseline, every system's score with a paired bootstrap test against it.

        This is Koehn's (2004) test, two-sided and with the draws that sacreBLEU makes for this
        seed. Unlike sacreBLEU it counts ties, so no system differs significantly from itself.
        """
        size, scores, tail = len(self.statistics[0]), self.scores(), samples // 40
        random = np.random.default_rng(seed)
        counts = (np.bincount(random.choice(size, size), minlength=size) for _ in range(samples))
        sampled = np.array([[self.metric.score(c @ s) for s in self.statistics] for c in counts]).T
        ordered = np.sort(sampled)
        margins = ((ordered[:, -tail - 1] - ordered[:, tail]) / 2).tolist()

        def test(system: int, baseline: int) -> Score:
            gaps = np.abs(sampled[system] - sampled[baseline])
            as_large = int(np.sum(gaps - gaps.mean() >= abs(scores[system] - scores[baseline])))
            p_value = None if system == baseline else (as_large + 1) / (samples + 1)
            return Score(scores[system], margins[system], p_value)

        return [[test(system, baseline) for system in range(len(scores))] for baseline in baselines]


def measure(
    references: Sequence[Text], systems: Iterable[Text], keys: Iterable[str], options: MetricOptions
) -> dict[str, Measurement]:
    """Measure by each metric of `keys`, leaving out with a warning any that is over its limit."""
    keys, measured = list(dict.fromkeys(keys)), {}
    lines = comparable([*references, *systems], options.tokenize, "bleu" in keys or "ter" in keys)
    truth, outputs = with_gaps(lines[: len(references)]), lines[len(references) :]
    for key in keys:
        try:
            metric = load_metric(key, truth, options)
            measured[key] = Measurement(metric, list(map(metric.statistics, outputs)))
        except MetricLimitError as error:
            if len(keys) == 1:
                raise
            log.warning(f"{key.upper()} is left out: {error}")
    return measured
