"""The update rule: optimiser, learning-rate schedule, clipping and weight averaging."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor

from moses_bridge.core.errors import RunError
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.step_model import TrainableModel
from phrase_scorer.training.gradients import ONE_THREAD, GradientThreads
from phrase_scorer.training.initialisation import is_embedding, is_recurrent
from phrase_scorer.training.row_optimiser import RowRmsprop
from phrase_scorer.training.soap import Soap

_WARM_UP = 0.04
_HALVING_AFTER_EPOCH = 5
_PEAK_UPDATE = 4000


def rate_factor(config: TrainingConfig, progress: float, epoch: float, update: int) -> float:
    """The share of the full learning rate once `progress`, 0 to 1, of the budget is spent."""
    match config.schedule:
        case "linear":
            return max(min(progress / _WARM_UP, (1 - progress) / (1 - _WARM_UP)), 0.01)
        case "halving":  # Sutskever: every half epoch after the fifth
            return 0.5 ** max(math.floor(2 * (epoch - _HALVING_AFTER_EPOCH)) + 1, 0)
        case "inverse-root":  # Vaswani
            return min(update / _PEAK_UPDATE, (_PEAK_UPDATE / update) ** 0.5)
        case "constant":
            return 1.0


class Updater:
    """Turns gradients into new weights. `averaged` holds the weights to validate and keep."""

    def __init__(self, model: TrainableModel, config: TrainingConfig) -> None:
        self._config = config
        self.weights = model.trained_weights()
        self.averaged = self.weights
        if config.averaging:
            self.averaged = {name: weight.detach().clone() for name, weight in self.weights.items()}
        self._optimisers = {
            name: _optimiser(name, weight, config) for name, weight in self.weights.items()
        }

    def update(self, number: int, factor: float, threads: GradientThreads = ONE_THREAD) -> None:
        gradients = [_values(w.grad) for w in self.weights.values() if w.grad is not None]
        norm = torch.linalg.vector_norm(
            torch.stack(threads.map(torch.linalg.vector_norm, gradients))
        )
        if not norm.isfinite():
            raise RunError(f"training diverged at update {number:,}. Lower learning_rate.")
        largest_first = sorted(self.weights, key=lambda name: -self.weights[name].numel())
        excess = norm if 0 < self._config.clip < norm else None
        threads.map(partial(self._update_weight, number, factor, excess), largest_first)

    @torch.no_grad()
    def _update_weight(self, number: int, factor: float, excess: Tensor | None, name: str) -> None:
        """`excess` is the whole gradient's norm, if that must be clipped."""
        weight, optimiser = self.weights[name], self._optimisers[name]
        if weight.grad is not None:  # a pretrained network may skip layers at random
            if excess is not None:
                _values(weight.grad).mul_(self._config.clip / (excess + 1e-6))
            (group,) = optimiser.param_groups
            group["lr"] = group["full_rate"] * factor
            optimiser.step()
        weight.grad = None
        if self._config.averaging:
            decay = min(self._config.averaging, number / (number + 9))  # forget the start quickly
            self.averaged[name].lerp_(weight, 1 - decay)

    @contextmanager
    def using_average(self) -> Iterator[None]:
        """Give the network the averaged weights until the block ends."""
        trained = {name: weight.data for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.data = self.averaged[name].data
        try:
            yield
        finally:
            for name, weight in self.weights.items():
                weight.data = trained[name]

    def state(self) -> dict[str, Tensor]:
        """The tensors needed to resume training, under keys of the form `kind/parameter`."""
        tensors = {}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight
            if self._config.averaging:
                tensors[f"average/{name}"] = self.averaged[name]
            for kind, value in self._optimisers[name].state.get(weight, {}).items():
                tensors[f"{kind}/{name}"] = value
        return tensors

    @torch.no_grad()
    def restore(self, tensors: Mapping[str, Tensor]) -> None:
        states: dict[str, dict[str, Tensor]] = {name: {} for name in self.weights}
        for key, value in tensors.items():
            kind, name = key.split("/")
            states[name][kind] = value
        for name, state in states.items():
            self.weights[name].copy_(state.pop("weight"))
            if self._config.averaging:
                self.averaged[name].copy_(state.pop("average"))
            optimiser = self._optimisers[name]
            optimiser.load_state_dict({**optimiser.state_dict(), "state": {0: state}})


def _values(gradient: Tensor) -> Tensor:
    return gradient.values() if gradient.is_sparse else gradient


def _optimiser(name: str, weight: Tensor, config: TrainingConfig) -> torch.optim.Optimizer:
    """Each weight has its own, so that threads can update different weights at once."""
    is_per_word = is_embedding(name) or "softmax" in name
    rate = config.learning_rate * (config.recurrent_rate_factor if is_recurrent(name) else 1)
    if is_embedding(name):
        rate *= config.embedding_rate_factor
    decay = config.weight_decay if weight.dim() > 1 and not is_embedding(name) else 0.0
    groups = [{"params": [weight], "lr": rate, "full_rate": rate, "weight_decay": decay}]
    match config.optimiser:
        case "sgd":
            return torch.optim.SGD(groups)
        case "adadelta":
            return torch.optim.Adadelta(groups, rho=0.95, eps=1e-6)
        case "adam":
            return torch.optim.AdamW(groups, fused=True)
        case "sparse-soap" if weight.dim() == 2 and is_per_word:
            return RowRmsprop(groups)
        case "soap" | "sparse-soap" if weight.dim() == 2 and not is_per_word:
            return Soap(groups, config.max_axis)
        case "soap" | "sparse-soap":
            return torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
