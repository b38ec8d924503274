"""BLEU, chrF and TER, as sacreBLEU computes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER

from moses_bridge.core.features import Vector
from moses_bridge.evaluation.metrics import MetricOptions


class _Sacrebleu:
    """Wraps a sacreBLEU metric. Only its private methods give per-sentence statistics."""

    def __init__(self, name: str, metric: Any) -> None:
        self.name, self.signature, self._metric = name, metric.get_signature().format(), metric

    def statistics(self, lines: Sequence[str]) -> Vector:
        return np.array(self._metric._extract_corpus_statistics(lines, None), dtype=np.float64)

    def score(self, total: Vector) -> float:
        return float(self._metric._compute_score_from_stats(total.tolist()).score)


class Bleu(_Sacrebleu):
    def __init__(self, references: Sequence[Sequence[str]], options: MetricOptions) -> None:
        super().__init__("BLEU", BLEU(**options._asdict(), force=True, references=references))


class Chrf(_Sacrebleu):
    def __init__(self, references: Sequence[Sequence[str]], options: MetricOptions) -> None:
        super().__init__("chrF2", CHRF(lowercase=options.lowercase, references=references))


class Ter(_Sacrebleu):
    def __init__(self, references: Sequence[Sequence[str]], options: MetricOptions) -> None:
        super().__init__("TER", TER(references=references))
