"""The interface between the networks and everything that uses them."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from phrase_scorer.models.softmax import Softmax
from phrase_scorer.text.padded import Padded

Memory = Any
"""What a model's `encode` returns. Only that model looks inside."""


class State(NamedTuple):
    """The decoder after some target words: immutable, with one row for each hypothesis."""

    parts: tuple[Any, ...]
    """Whatever the model needs for its next step; as a rule, tensors with the rows first."""
    origins: Tensor | None = None
    """For each row, the row of its source in the memory. None means that row i has source i."""
    attention: Tensor | None = None
    """The last step's attention weights, `[rows, source_len]`, in models that attend."""

    def gather(self, per_source: Tensor) -> Tensor:
        """From a tensor with a row per source, select the row of each hypothesis's source."""
        return per_source if self.origins is None else per_source.index_select(0, self.origins)


class StepModel(nn.Module, ABC):
    """p(target | source), a word at a time. The caller holds all state; the model holds none."""

    attends: bool = False
    """Whether the states from `step` carry attention weights."""

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def encode(self, source: Padded) -> Memory:
        """Run the encoder, and precompute whatever else depends only on the sources."""

    @abstractmethod
    def start(self, memory: Memory) -> State:
        """The state before the first target word, one row per source."""

    @abstractmethod
    def step(self, memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, State]:
        """Read the `previous` words (END at first); return `[rows, width]` features."""

    @abstractmethod
    def log_probs(self, features: Tensor) -> Tensor:
        """The natural-log distribution over the next word, `[..., words]`."""

    @abstractmethod
    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        """`log_probs(features)[rows, words]`, computed more cheaply."""

    def select(self, state: State, rows: Tensor) -> State:
        """The state of these rows, which may repeat when a trie branches or a beam reorders."""
        parts = tuple(part.index_select(0, rows) for part in state.parts)
        return State(parts, rows if state.origins is None else state.origins[rows])

    def unroll(self, memory: Memory, previous: Tensor) -> Tensor:
        """The features of every step, `[rows, length, width]`, given all the previous words."""
        state, steps = self.start(memory), []
        for words in previous.unbind(1):
            features, state = self.step(memory, state, words)
            steps.append(features)
        return torch.stack(steps, 1)


class TrainableModel(StepModel):
    """What the trainer needs of a network, ours or pretrained."""

    softmax: Softmax

    def softmax_rows(self, words: Tensor) -> Tensor:
        """The row of each of these ids in the output layer."""
        return words

    def trained_weights(self) -> dict[str, Tensor]:
        return {name: weight for name, weight in self.named_parameters() if weight.requires_grad}

    def stored_weights(self) -> dict[str, Tensor]:
        """What the model's file of weights holds."""
        return dict(self.named_parameters())
