"""Scoring several systems on one text, on subsets of it, and against each other."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words
from moses_bridge.evaluation.comparable import comparable, with_gaps
from moses_bridge.evaluation.metrics import Metric, MetricLimitError, MetricOptions, load_metric

log = logging.getLogger(__name__)

Text = Sequence[Words]


@dataclass(frozen=True)
class Score:
    """With a baseline, `margin` is half the 95% interval and `p_value` tests the difference."""

    score: float
    margin: float | None = None
    p_value: float | None = None

    def __str__(self) -> str:
        margin = "" if self.margin is None else f" +-{self.margin:.2f}"
        p_value = "" if self.p_value is None else f" (p={self.p_value:.3f})"
        return f"{self.score:.2f}{margin}{p_value}"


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


@dataclass(frozen=True)
class SystemScores:
    """One system's score by metric name, and its BLEU on each subset of the sentences."""

    name: str
    scores: dict[str, Score]
    subsets: dict[str, float]


@dataclass(frozen=True)
class Evaluation:
    """All systems' scores, with any baseline first. `subsets` gives each subset's size."""

    sentences: int
    systems: list[SystemScores]
    signatures: dict[str, str]
    subsets: dict[str, int]

    def table(self) -> str:
        names = [system.name for system in self.systems]
        scores = [[system.name, *map(str, system.scores.values())] for system in self.systems]
        parts = [_aligned([["System", *self.signatures], *scores])]
        if self.subsets:
            rows = [
                [subset, str(size), *(f"{s.subsets[subset]:.2f}" for s in self.systems)]
                for subset, size in self.subsets.items()
            ]
            parts.append(_aligned([["BLEU on", "Sentences", *names], *rows]))
        parts.append(_aligned(list(self.signatures.items())))
        return "\n\n".join(parts)


def _aligned(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
