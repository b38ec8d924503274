"""The result of an evaluation, and its layout as a table."""

from collections.abc import Sequence
from dataclasses import dataclass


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
