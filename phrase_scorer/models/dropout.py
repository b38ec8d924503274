"""Dropout. On a CPU, torch's own spends longer on its mask than a layer does on its product."""

from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.models.recipes import NetworkConfig

GENERATOR: ContextVar[torch.Generator | None] = ContextVar("generator", default=None)
"""Where this thread's training pass draws its random numbers; None is torch's own generator."""

_LEVELS = 1 << 16


def dropout(units: Tensor, rate: float) -> Tensor:
    """Torch's own, which takes no generator."""
    if not rate or not units.is_cpu:
        return functional.dropout(units, rate)
    kept = torch.empty_like(units).bernoulli_(1 - rate, generator=GENERATOR.get())
    return units * kept.div_(1 - rate)


class Dropout(nn.Module):
    """With `quick_dropout`, each random 64-bit number decides about four units."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self._rate, self._is_quick = config.dropout, config.quick_dropout

    def forward(self, units: Tensor) -> Tensor:
        if not (self._is_quick and self._rate and self.training and units.is_cpu):
            return dropout(units, self._rate if self.training else 0)
        numbers = torch.empty(-(-units.numel() // 4), dtype=torch.int64)
        numbers.random_(-(2**63), None, generator=GENERATOR.get())
        levels = numbers.view(torch.int16)[: units.numel()].view(units.shape)
        dropped = min(round(self._rate * _LEVELS), _LEVELS - 1)
        # Whole-number arithmetic, since torch's comparisons are slow: 0 if dropped, else 1.
        kept = levels.int().sub_(dropped - _LEVELS // 2 - 1).clamp_(0, 1)
        return units * kept.to(units.dtype).mul_(_LEVELS / (_LEVELS - dropped))
