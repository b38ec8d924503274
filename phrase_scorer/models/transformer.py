"""The Transformer (Vaswani et al. 2017)."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from phrase_scorer.models.dropout import Dropout
from phrase_scorer.models.network import NetworkModel, layer_norm
from phrase_scorer.models.presets import for_cpu
from phrase_scorer.models.recipes import Depth, NetworkConfig, Recipe, TrainingConfig, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import VocabularyConfig

# For each of four heads: the offset of the word that it prefers, and its penalty per step from
# there. Further heads repeat these. Stored models depend on them.
_HeadBiases = Sequence[tuple[int, float]]
_ENCODER_BIASES = ((-1, 1.5), (1, 1.5), (0, 0.4), (0, 0.0))
_DECODER_BIASES = ((-1, 1.5), (0, 0.7), (0, 0.25), (0, 0.0))


class TransformerConfig(NetworkConfig, frozen=True, kw_only=True, tag="transformer"):
    """`embedding` is the width of every layer, and `hidden` that inside a feed-forward block.

    `layer_norm` normalises before each block and at the end, instead of after each block.
    """

    has_recurrent_weights = False
    can_copy = True

    heads: Width
    encoder_layers: Depth
    decoder_layers: Depth
    local_bias: bool = False
    """Make self-attention prefer near words, as ALiBi does (Press et al. 2022).

    Otherwise much of a short training goes into learning which words are neighbours.
    """

    def __post_init__(self) -> None:
        if self.embedding % self.heads:
            raise ValueError("embedding must be a multiple of heads")


class _Source(NamedTuple):
    mean: Tensor  # [sources, width]
    padding: Tensor  # [sources, 1, 1, source_len]: 0 at words, -inf after them
    keys_and_values: list[Tensor]  # for each decoder layer, as `_Heads.prepare` gives them


class _Heads(nn.Module):
    """Multi-head attention."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self._heads, width = config.heads, config.embedding
        self.query = nn.Linear(width, width)
        self.key_and_value = nn.Linear(width, 2 * width, bias=False)
        self.output = nn.Linear(width, width)

    def prepare(self, vectors: Tensor) -> Tensor:
        """Keys and values, `[rows, 2, heads, length, width / heads]`."""
        both = self.key_and_value(vectors).unflatten(-1, (2, self._heads, -1))
        return both.permute(0, 2, 3, 1, 4).contiguous()

    def forward(self, vectors: Tensor, prepared: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """The result, and the weights `[rows, heads, queries, keys]`."""
        keys, values = prepared.unbind(1)
        queries = self.query(vectors).unflatten(-1, (self._heads, -1)).transpose(1, 2)
        weights = mask.add(queries @ keys.mT, alpha=keys.shape[-1] ** -0.5).softmax(-1)
        return self.output((weights @ values).transpose(1, 2).flatten(2)), weights


class _Layer(nn.Module):
    """Self-attention, attention to the source in a decoder, and a feed-forward block."""

    def __init__(self, config: TransformerConfig, is_decoder: bool) -> None:
        super().__init__()
        width = config.embedding
        self._norm_first = config.layer_norm
        self.own = _Heads(config)  # self-attention; stored weights have this name
        self.source = _Heads(config) if is_decoder else None
        self.widen, self.narrow = nn.Linear(width, config.hidden), nn.Linear(config.hidden, width)
        self.norms: Any = nn.ModuleList(nn.LayerNorm(width) for _ in range(2 + is_decoder))
        self.dropout = Dropout(config)

    def forward(
        self,
        vectors: Tensor,
        mask: Tensor,
        earlier: Tensor | None = None,
        source: Sequence[Tensor] = (),
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The outputs, the keys and values so far, and the weights of the last attention."""
        inputs, add = self._block(vectors, self.norms[0])
        prepared = self.own.prepare(inputs)
        prepared = prepared if earlier is None else torch.cat([earlier, prepared], 3)
        change, weights = self.own(inputs, prepared, mask)
        if self.source:
            inputs, add = self._block(add(change), self.norms[1])
            change, weights = self.source(inputs, *source)
        inputs, add = self._block(add(change), self.norms[-1])
        return add(self.narrow(functional.relu(self.widen(inputs)))), prepared, weights

    def _block(self, vectors: Tensor, norm: nn.Module) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
        """What a block reads, and how its result joins `vectors`."""
        if self._norm_first:
            return norm(vectors), lambda change: vectors + self.dropout(change)
        return vectors, lambda change: norm(vectors + self.dropout(change))


class Transformer(NetworkModel):
    """Its state is each decoder layer's keys and values.

    The attention that it reports is that of the last layer but one, which follows the word
    alignment best (Garg et al. 2019), averaged over the heads.
    """

    attends = True
    default_recipe = for_cpu(
        TransformerConfig(embedding=128, hidden=384, heads=4, encoder_layers=3, decoder_layers=3)
    ).updated({"quick_dropout": True, "local_bias": True, "learning_rate": 5e-3})
    paper_recipe = Recipe(
        TransformerConfig(
            embedding=512,
            hidden=2048,
            heads=8,
            encoder_layers=6,
            decoder_layers=6,
            dropout=0.1,
            tied=True,
        ),
        VocabularyConfig(source_words=200_000, target_words=200_000, subwords=32_000),
        TrainingConfig(
            optimiser="adam",
            learning_rate=7e-4,
            schedule="inverse-root",
            label_smoothing=0.1,
            batch_words=25_000,
            epochs=1000,
            updates=100_000,
        ),
    )

    def __init__(self, config: TransformerConfig, source_words: int, target_words: int) -> None:
        super().__init__(config, target_words, width=config.embedding)
        self._local_heads = config.heads if config.local_bias else 0
        self.source_embedding = self.embedding_of_source(config, source_words)
        self.encoder = nn.ModuleList(_Layer(config, False) for _ in range(config.encoder_layers))
        self.encoder_norm = layer_norm(config, config.embedding)
        self.decoder: Any = nn.ModuleList(
            _Layer(config, True) for _ in range(config.decoder_layers)
        )

    def encode(self, source: Padded) -> _Source:
        vectors = _with_positions(self.source_embedding(source.ids), 0)
        padding = vectors.new_zeros(source.ids.shape).masked_fill_(~source.mask, -torch.inf)
        mask = self._with_local_bias(padding[:, None, None], vectors.shape[1], _ENCODER_BIASES)
        for layer in self.encoder:
            vectors = layer(vectors, mask)[0]
        vectors = self.encoder_norm(vectors)
        mean = (padding.softmax(-1)[..., None] * vectors.detach()).sum(1)
        prepared = [layer.source.prepare(vectors) for layer in self.decoder]
        return _Source(mean, padding[:, None, None], prepared)

    def represent(self, source: Padded) -> Tensor:
        return self.encode(source).mean

    def start(self, memory: _Source) -> State:
        return State(tuple(prepared[:, :, :, :0] for prepared in memory.keys_and_values))

    def project(self, embedded: Tensor) -> Tensor:
        return embedded

    def recur(self, memory: _Source, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        outputs, state = self._decode(memory, state, inputs[:, None])
        return outputs[:, 0], state

    def unroll(self, memory: _Source, previous: Tensor) -> Tensor:
        embedded = self._embed(previous)
        return self._features(self._decode(memory, self.start(memory), embedded)[0], embedded)

    def _decode(self, memory: _Source, state: State, embedded: Tensor) -> tuple[Tensor, State]:
        """Read some more words, `[rows, length, width]`."""
        done, length = state.parts[0].shape[3], embedded.shape[1]
        vectors, padding = _with_positions(embedded, done), state.gather(memory.padding)
        future = vectors.new_full((length, done + length), -torch.inf).triu_(done + 1)
        future = self._with_local_bias(future, length, _DECODER_BIASES)
        parts, attention = [], []
        layers = zip(self.decoder, state.parts, memory.keys_and_values, strict=True)
        for layer, earlier, read in layers:
            source = state.gather(read), padding
            vectors, prepared, weights = layer(vectors, future, earlier if done else None, source)
            parts.append(prepared)
            attention.append(weights[:, :, -1].detach())
        return vectors, State(tuple(parts), state.origins, attention[-2:][0].mean(1))

    def _with_local_bias(self, mask: Tensor, queries: int, biases: _HeadBiases) -> Tensor:
        """Add each head's penalty for distance. The queries are the last of the keys."""
        if not self._local_heads:
            return mask
        of_heads = [biases[head % len(biases)] for head in range(self._local_heads)]
        offsets, slopes = mask.new_tensor(of_heads).T[..., None, None]
        keys = torch.arange(mask.shape[-1], device=mask.device)
        return mask - slopes * (keys - keys[-queries:, None] - offsets).abs()


def _with_positions(vectors: Tensor, first: int) -> Tensor:
    """Add the sines and cosines of each position, counted from `first`."""
    _, length, width = vectors.shape
    units = torch.arange(width, device=vectors.device)
    positions = torch.arange(first, first + length, device=vectors.device)
    angles = positions[:, None] * 10_000 ** (-2 * (units // 2) / width)
    return vectors + torch.where(units % 2 == 0, angles.sin(), angles.cos()).to(vectors.dtype)
