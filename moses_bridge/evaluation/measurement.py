"""Scoring several systems on one text, on subsets of it, and against each other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words
from moses_bridge.evaluation.comparable import comparable
from moses_bridge.evaluation.metrics import Metric, MetricOptions, load_metric
from moses_bridge.evaluation.score_sheet import Score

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
        draws = np.random.default_rng(seed).choice(size, size=(samples, size))
        counts = [np.bincount(draw, minlength=size) for draw in draws]
        sampled = np.array([[self.metric.score(s.T @ c) for c in counts] for s in self.statistics])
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
    lines = comparable([*references, *systems], is_tokenised=options.tokenize == "none")
    truth, outputs = lines[: len(references)], lines[len(references) :]
    metrics = {key: load_metric(key, truth, options) for key in dict.fromkeys(keys)}
    return {key: Measurement(m, list(map(m.statistics, outputs))) for key, m in metrics.items()}
