"""The update rule: optimiser, learning-rate schedule, clipping and weight averaging."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from moses_bridge.core.errors import RunError
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.training.initialisation import is_embedding, is_recurrent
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

    def __init__(self, model: NetworkModel, config: TrainingConfig) -> None:
        self._config = config
        self.weights: dict[str, Tensor] = dict(model.named_parameters())
        self.averaged = self.weights
        if config.averaging:
            self.averaged = {name: weight.detach().clone() for name, weight in self.weights.items()}
        self._optimisers = _optimisers(self.weights, config)

    @torch.no_grad()
    def update(self, number: int, factor: float) -> None:
        weights = list(self.weights.values())
        norm = torch.nn.utils.get_total_norm([w.grad for w in weights if w.grad is not None])
        if not norm.isfinite():
            raise RunError(f"training diverged at update {number:,}. Lower learning_rate.")
        if self._config.clip and norm > self._config.clip:
            torch.nn.utils.clip_grads_with_norm_(weights, self._config.clip, norm)
        for optimiser in self._optimisers:
            for group in optimiser.param_groups:
                group["lr"] = group["full_rate"] * factor
            optimiser.step()
            optimiser.zero_grad()
        if self._config.averaging:
            decay = min(self._config.averaging, number / (number + 9))  # forget the start quickly
            for name, weight in self.weights.items():
                self.averaged[name].lerp_(weight, 1 - decay)

    @contextmanager
    def using_average(self) -> Iterator[None]:
        """Give the network the averaged weights until the block ends."""
        own = {name: weight.data for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.data = self.averaged[name].data
        try:
            yield
        finally:
            for name, weight in self.weights.items():
                weight.data = own[name]

    def state(self) -> dict[str, Tensor]:
        """The tensors needed to resume training, under keys of the form `kind/parameter`."""
        tensors = {}
        for name, weight in self.weights.items():
            tensors[f"weight/{name}"] = weight
            if self._config.averaging:
                tensors[f"average/{name}"] = self.averaged[name]
            for optimiser in self._optimisers:
                for kind, value in optimiser.state.get(weight, {}).items():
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
        for optimiser in self._optimisers:
            saved = optimiser.state_dict()
            saved["state"] = {
                index: states[name]
                for group in saved["param_groups"]
                for index, name in zip(group["params"], group["param_names"], strict=True)
            }
            optimiser.load_state_dict(saved)


def _optimisers(
    weights: Mapping[str, Tensor], config: TrainingConfig
) -> list[torch.optim.Optimizer]:
    def groups(names: list[str]) -> list[dict[str, Any]]:
        by_role: dict[tuple[float, float], list[tuple[str, Tensor]]] = {}
        for name in names:
            factor = config.recurrent_rate_factor if is_recurrent(name) else 1
            decays = weights[name].dim() > 1 and not is_embedding(name)
            role = config.learning_rate * factor, config.weight_decay if decays else 0.0
            by_role.setdefault(role, []).append((name, weights[name]))
        return [
            {"params": named, "lr": rate, "full_rate": rate, "weight_decay": decay}
            for (rate, decay), named in by_role.items()
        ]

    everything = list(weights)
    match config.optimiser:
        case "sgd":
            return [torch.optim.SGD(groups(everything))]
        case "adadelta":
            return [torch.optim.Adadelta(groups(everything), rho=0.95, eps=1e-6)]
        case "adam":
            return [torch.optim.AdamW(groups(everything), fused=True)]
        case "soap":
            per_word = [name for name in weights if is_embedding(name) or "softmax" in name]
            matrices = [n for n in weights if weights[n].dim() == 2 and n not in per_word]
            others = [name for name in weights if name not in matrices]
            return [
                Soap(groups(matrices), config.max_axis),
                torch.optim.AdamW(groups(others), betas=(0.9, 0.99), fused=True),
            ]
