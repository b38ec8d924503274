"""Several models as one: the mean of their word probabilities (Zhou et al. 2016, section 4.4)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.step_model import Memory, State, StepModel
from phrase_scorer.text.padded import Padded


class Ensemble(StepModel):
    """Members share their vocabularies but may differ in architecture."""

    def __init__(self, members: Sequence[NetworkModel]) -> None:
        super().__init__()
        self.members: Any = nn.ModuleList(members)
        self.attends = any(member.attends for member in members)
        self._widths = [member.softmax.weight.shape[1] for member in members]

    def encode(self, source: Padded) -> list[Memory]:
        return [member.encode(source) for member in self.members]

    def start(self, memory: list[Memory]) -> State:
        members = zip(self.members, memory, strict=True)
        return State(tuple(member.start(encoded) for member, encoded in members))

    def step(self, memory: list[Memory], state: State, previous: Tensor) -> tuple[Tensor, State]:
        members = zip(self.members, memory, state.parts, strict=True)
        steps = [member.step(encoded, part, previous) for member, encoded, part in members]
        features, states = zip(*steps, strict=True)
        weights = [part.attention for part in states if part.attention is not None]
        attention = torch.stack(weights).mean(0) if weights else None
        return torch.cat(features, -1), State(states, attention=attention)

    def select(self, state: State, rows: Tensor) -> State:
        members = zip(self.members, state.parts, strict=True)
        return State(tuple(member.select(part, rows) for member, part in members))

    def log_probs(self, features: Tensor) -> Tensor:
        return _log_mean([member.log_probs(part) for member, part in self._split(features)])

    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        return _log_mean([member.pick(part, rows, words) for member, part in self._split(features)])

    def _split(self, features: Tensor) -> Iterator[tuple[NetworkModel, Tensor]]:
        return zip(self.members, features.split(self._widths, -1), strict=True)


def _log_mean(log_probs: list[Tensor]) -> Tensor:
    return torch.stack(log_probs).logsumexp(0) - math.log(len(log_probs))
