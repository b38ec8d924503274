"""Accuracy and the character error rate, the usual measures of spelling and transliteration."""

from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from moses_bridge.core.features import Vector
from moses_bridge.evaluation.metrics import MetricOptions, ReferenceLines


class _Rate:
    """A percentage: one count of each line, summed, over another."""

    name: str

    def __init__(self, references: ReferenceLines, options: MetricOptions) -> None:
        self._fold = str.lower if options.lowercase else str
        self._references = [
            [self._fold(line) for line in sentence if line is not None]
            for sentence in zip(*references, strict=True)
        ]
        self.signature = f"nrefs:{len(references)}|case:{'lc' if options.lowercase else 'mixed'}"

    @staticmethod
    def counts(line: str, references: Sequence[str]) -> tuple[int, int]:
        raise NotImplementedError

    def statistics(self, lines: Sequence[str]) -> Vector:
        rows = map(self.counts, map(self._fold, lines), self._references)
        return np.array(list(rows), dtype=np.float64)

    def score(self, total: Vector) -> float:
        return float(100 * total[0] / max(total[1], 1))


class Accuracy(_Rate):
    """The share of lines that equal one of their references."""

    name = "Accuracy"

    @staticmethod
    def counts(line: str, references: Sequence[str]) -> tuple[int, int]:
        return int(line in references), 1


class Cer(_Rate):
    """Edits for each character of the references, taking every line's nearest reference."""

    name = "CER"

    @staticmethod
    def counts(line: str, references: Sequence[str]) -> tuple[int, int]:
        return min(
            (Levenshtein.distance(line, reference), len(reference)) for reference in references
        )
