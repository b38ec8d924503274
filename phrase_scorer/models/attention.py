"""Additive attention (Bahdanau et al. 2015, appendix A.1.2)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.models.step_model import State

# Stored models depend on these.
_REACH, _FIRST_SLOPE = 7, 0.4
_LEARNING_GAIN = 5  # so that a few hundred updates can move a preference far enough


class Annotations(NamedTuple):
    """The encoder's output at each source position, prepared for attention."""

    values: Tensor  # [sources, source_len, width]
    keys: Tensor  # [sources, source_len, attention]: 2 U_a h
    padding: Tensor  # [sources, source_len]: 0 at words, -inf after them

    def mean(self) -> Tensor:
        """Each source's average annotation."""
        return (self.padding.softmax(-1)[..., None] * self.values).sum(1)


class Attention(nn.Module):
    """alpha = softmax_j(v . tanh(W_a s + U_a h_j)), and the context sum_j alpha_j h_j."""

    def __init__(self, query: int, value: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query, width, bias=False)
        self.key = nn.Linear(value, width)
        self.vector = nn.Parameter(torch.zeros(width))

    def prepare(self, values: Tensor, mask: Tensor) -> Annotations:
        values = values.contiguous()
        padding = values.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)
        return Annotations(values, 2 * self.key(values), padding)

    def forward(
        self, source: Annotations, state: State, query: Tensor, prior: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The context `[rows, width]` and the weights `[rows, source_len]`.

        `prior`, which has the shape of the weights, is added to their logarithms.
        """
        # tanh(x) = 2 sigmoid(2x) - 1. The sigmoid is much the faster, and softmax ignores the -1.
        units = state.gather(source.keys).add(self.query(query)[:, None], alpha=2).sigmoid_()
        energies = state.gather(source.padding).add(units @ self.vector, alpha=2)
        weights = (energies if prior is None else energies + prior).softmax(-1)
        if state.origins is None:
            return (weights[..., None] * source.values).sum(1), weights
        # Many rows share a source, so sum its annotations where they lie instead of copying them.
        length = weights.shape[1]
        positions = state.origins[:, None] * length + torch.arange(length, device=weights.device)
        values = source.values.flatten(0, 1)
        summed = functional.embedding_bag(positions, values, mode="sum", per_sample_weights=weights)
        return summed, weights


class Jumps(nn.Module):
    """A prior for attention: near the words last attended to, and away from those already covered.

    The first is the jump model of HMM word alignment (Vogel et al. 1996), and the second a simple
    kind of coverage (Tu et al. 2016). A small corpus teaches neither, and translations then loop.
    """

    def __init__(self, value: int) -> None:
        super().__init__()
        self.preferences = nn.Parameter(torch.zeros(2 * _REACH + 2))
        self.cost = nn.Linear(value, 1)

    def prepare(self, values: Tensor) -> tuple[Tensor, Tensor]:
        """The chances of the near jumps and of any jump; and each word's cost per unit of cover."""
        distances = torch.arange(-_REACH, _REACH + 2, device=values.device).abs().to(values.dtype)
        chances = (_LEARNING_GAIN * self.preferences - _FIRST_SLOPE * distances).exp()
        return chances, functional.softplus(1 + self.cost(values)[..., 0])

    @staticmethod
    def prior(chances: Tensor, costs: Tensor, last: Tensor, covered: Tensor) -> Tensor:
        """`last` holds the weights of the step before, and `covered` the sum of all so far."""
        near = functional.pad(last, (_REACH, _REACH)).unfold(-1, 2 * _REACH + 1, 1)
        return (near @ chances[:-1] + chances[-1]).log() - covered * costs
