"""The base class of the architectures: embeddings, the softmax, and the parts of a step."""

from abc import abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.models.dropout import Dropout, dropout
from phrase_scorer.models.recipes import NetworkConfig, Recipe
from phrase_scorer.models.softmax import ClassSoftmax, Softmax
from phrase_scorer.models.step_model import Memory, State, TrainableModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END


class Embedding(nn.Module):
    def __init__(self, words: int, config: NetworkConfig) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(words, config.embedding))
        self.scale = config.embedding**0.5 if config.tied else 1.0
        self._dropout = Dropout(config)
        self._word_dropout = config.word_dropout

    def forward(self, ids: Tensor, keep: Tensor | None = None) -> Tensor:
        """`[..., embedding]`, zero wherever `keep` is false."""
        vectors = functional.embedding(ids, self.weight, sparse=ids.is_cpu)
        scales = (torch.ones_like(ids) if keep is None else keep).to(vectors.dtype) * self.scale
        scales = dropout(scales, self._word_dropout if self.training else 0)
        return self._dropout(vectors * scales[..., None])


class NetworkModel(TrainableModel):
    """A trainable model whose step is `project`, `recur` and `read_out`.

    Only `recur` depends on the step before, so `unroll` does the other two for all steps at once,
    as large matrix products. A subclass is built from its config and both vocabulary sizes.
    """

    default_recipe: ClassVar[Recipe]
    paper_recipe: ClassVar[Recipe | None] = None

    def __init__(self, config: NetworkConfig, target_words: int, width: int) -> None:
        """`width` is the size of the vectors that `read_out` returns."""
        super().__init__()
        self.config = config
        self.target_embedding = Embedding(target_words, config)
        self.dropout = Dropout(config)
        self.bottleneck: nn.Module = nn.Identity()
        if config.tied:
            if width != config.embedding:
                self.bottleneck = nn.Linear(width, config.embedding, bias=False)
            width = config.embedding
        self.output_norm = layer_norm(config, width)
        weight = self.target_embedding.weight
        if not config.tied:
            weight = nn.Parameter(torch.zeros(target_words, width))
        self.softmax = (
            ClassSoftmax(weight, config.class_size, config.frequent_words)
            if config.class_size
            else Softmax(weight, config.self_normalised)
        )

    def embedding_of_source(self, config: NetworkConfig, words: int) -> Embedding:
        return self.target_embedding if config.copying else Embedding(words, config)

    @abstractmethod
    def project(self, embedded: Tensor) -> Tensor:
        """Turn the previous word's embedding into the `inputs` of `recur`."""

    @abstractmethod
    def recur(self, memory: Memory, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        """Advance one word; return what `read_out` needs, `[rows, any]`, and the new state."""

    @abstractmethod
    def represent(self, source: Padded) -> Tensor:
        """One vector for each source, `[sources, any]`, for inspection."""

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        """The layers between the recurrence and the softmax."""
        return outputs

    def step(self, memory: Memory, state: State, previous: Tensor) -> tuple[Tensor, State]:
        embedded = self._embed(previous)
        outputs, state = self.recur(memory, state, self.project(embedded))
        return self._features(outputs, embedded), state

    def unroll(self, memory: Memory, previous: Tensor) -> Tensor:
        embedded = self._embed(previous.T)  # time first, so that each step's slice is contiguous
        outputs = self.recur_through(memory, self.project(embedded))
        return self._features(outputs, embedded).transpose(0, 1)

    def recur_through(self, memory: Memory, inputs: Tensor) -> Tensor:
        """The outputs of `recur` for all steps, from the start."""
        state, steps = self.start(memory), []
        for of_step in inputs.unbind():
            outputs, state = self.recur(memory, state, of_step)
            steps.append(outputs)
        return torch.stack(steps)

    def log_probs(self, features: Tensor) -> Tensor:
        return self.softmax.log_probs(features)

    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        return self.softmax.pick(features, rows, words)

    def _embed(self, previous: Tensor) -> Tensor:
        return self.target_embedding(previous, previous != END)  # e(y_0) = 0

    def _features(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        return self.dropout(self.output_norm(self.bottleneck(self.read_out(outputs, embedded))))


def layer_norm(config: NetworkConfig, width: int) -> nn.Module:
    return nn.LayerNorm(width) if config.layer_norm else nn.Identity()


def maxout(units: Tensor) -> Tensor:
    """The larger of each two neighbouring units."""
    return torch.maximum(*units.unflatten(-1, (-1, 2)).unbind(-1))
