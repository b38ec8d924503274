"""An optimiser for matrices with a row for each word, of which a batch uses only a few."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_DECAY = 0.99


class RowRmsprop(torch.optim.Optimizer):
    """Adam without momentum, which leaves a row alone while it has no gradient.

    The decay that a row's mean square has missed is made up when the row is next used.
    """

    def __init__(self, groups: Iterable[dict[str, Any]]) -> None:
        super().__init__(groups, {})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                self._update(weight, group["lr"], group["weight_decay"])

    def _update(self, weight: Tensor, rate: float, decay: float) -> None:
        state, gradient = self.state[weight], weight.grad
        assert gradient is not None
        if not state:
            last_used = weight.new_zeros(len(weight), 1)
            state.update(step=torch.tensor(0.0), square=weight * 0, last_used=last_used)
        step = int(state["step"].add_(1))
        if gradient.is_sparse:
            rows, gradient = gradient.indices()[0], gradient.values()
        else:
            rows = torch.arange(len(weight), device=weight.device)
        square = state["square"].index_select(0, rows)
        square.mul_(_DECAY ** (step - state["last_used"][rows]))
        state["square"].index_copy_(0, rows, square.addcmul_(gradient, gradient, value=1 - _DECAY))
        state["last_used"].index_fill_(0, rows, step)
        moved, correction = weight.index_select(0, rows), (1 - _DECAY**step) ** 0.5
        moved.mul_(1 - rate * decay)
        moved.addcdiv_(gradient, square.sqrt_().add_(1e-9), value=-rate * correction)
        weight.index_copy_(0, rows, moved)
