"""SOAP (Vyas et al. 2024): Adam, run in the eigenbasis of each matrix's gradient covariance.

On a CPU the forward and backward passes cost far more than these rotations, so needing fewer
updates is a net gain.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from phrase_scorer.compute.torch_products import matmul

_BETAS = (0.9, 0.99)
_COVARIANCE_DECAY = 0.9
_COVARIANCE_EVERY = 4
_BASIS_EVERY = 32


class Soap(torch.optim.Optimizer):
    """Rotates each axis of at most `max_axis` entries; longer ones are left as in Adam."""

    def __init__(self, groups: Iterable[dict[str, Any]], max_axis: int) -> None:
        super().__init__(groups, {"max_axis": max_axis})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                direction = self._direction(weight, group["max_axis"])
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(direction, alpha=-group["lr"])

    def _direction(self, weight: Tensor, max_axis: int) -> Tensor:
        state, gradient = self.state[weight], weight.grad
        assert gradient is not None
        axes = [axis for axis in (0, 1) if weight.shape[axis] <= max_axis]
        if not state:
            state.update(step=torch.tensor(0.0), mean=weight * 0, square=weight * 0)
            for axis in axes:
                state[f"covariance{axis}"] = covariance = _covariance(axis, gradient)
                basis = torch.linalg.eigh(covariance.double()).eigenvectors
                state[f"basis{axis}"] = basis.flip(1).float().contiguous()
        step = int(state["step"].add_(1))

        rotated = gradient
        for axis in axes:
            rotated = _along(axis, state[f"basis{axis}"].T, rotated)
        state["mean"].lerp_(rotated, 1 - _BETAS[0])
        state["square"].mul_(_BETAS[1]).addcmul_(rotated, rotated, value=1 - _BETAS[1])
        correction = (1 - _BETAS[1] ** step) ** 0.5 / (1 - _BETAS[0] ** step)
        direction = state["square"].sqrt().add_(1e-9).reciprocal_().mul_(state["mean"])
        for axis in axes:
            direction = _along(axis, state[f"basis{axis}"], direction)

        for axis in axes:
            if step % _COVARIANCE_EVERY == 0:
                state[f"covariance{axis}"].lerp_(_covariance(axis, gradient), 1 - _COVARIANCE_DECAY)
            if step % _BASIS_EVERY == 0:
                _refresh_basis(state, axis)
        return direction.mul_(correction)


def _refresh_basis(state: dict[str, Tensor], axis: int) -> None:
    """One step of subspace iteration, after which both moments follow the new basis."""
    old = state[f"basis{axis}"]
    image = matmul(state[f"covariance{axis}"], old)
    order = (old * image).sum(0).argsort(descending=True, stable=True)
    state[f"basis{axis}"] = new = torch.linalg.qr(image[:, order]).Q.contiguous()
    state["mean"] = _along(axis, matmul(new.T, old), state["mean"])
    state["square"] = state["square"].index_select(axis, order)


def _covariance(axis: int, gradient: Tensor) -> Tensor:
    return matmul(gradient.T, gradient) if axis else matmul(gradient, gradient.T)


def _along(axis: int, matrix: Tensor, tensor: Tensor) -> Tensor:
    return matmul(tensor, matrix.T) if axis else matmul(matrix, tensor)
