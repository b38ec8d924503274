"""The options of a training run that are not part of its recipe."""

import math
from dataclasses import dataclass, field

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError
from moses_bridge.sharding.placement import Resources


@dataclass(frozen=True)
class TrainingRun:
    seed: int = 1
    max_minutes: float | None = None
    resources: Resources = field(default_factory=Resources)

    def __post_init__(self) -> None:
        check_range("seed", self.seed, 0, 2**64 - 1)
        if self.max_minutes is not None and not 0 < self.max_minutes < math.inf:
            raise InputError(f"--max-minutes must be a positive number, not {self.max_minutes}")
