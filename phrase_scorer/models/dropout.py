"""Dropout. On a CPU, torch's own spends longer on its mask than a layer does on its product."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.models.recipes import NetworkConfig

_LEVELS = 1 << 16


class Dropout(nn.Module):
    """With `quick_dropout`, each random 64-bit number decides about four units."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self._rate, self._is_quick = config.dropout, config.quick_dropout is True

    def forward(self, units: Tensor) -> Tensor:
        if not (self._is_quick and self._rate and self.training and units.is_cpu):
            return functional.dropout(units, self._rate, self.training)
        numbers = torch.empty(-(-units.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = numbers.view(torch.int16)[: units.numel()].view(units.shape)
        dropped = min(round(self._rate * _LEVELS), _LEVELS - 1)
        # Whole-number arithmetic, since torch's comparisons are slow: 0 if dropped, else 1.
        kept = levels.int().sub_(dropped - _LEVELS // 2 - 1).clamp_(0, 1)
        return units * kept.to(units.dtype).mul_(_LEVELS / (_LEVELS - dropped))
