"""Deep-ED and Deep-Att: LSTM stacks with fast-forward links (Zhou et al. 2016, section 3.1)."""

from typing import Any

import torch
from torch import Tensor, nn

from phrase_scorer.models.attention import Annotations, Attention
from phrase_scorer.models.cells import PeepholeLSTM, last, reverse
from phrase_scorer.models.dropout import Dropout
from phrase_scorer.models.network import Embedding, NetworkModel, layer_norm, maxout
from phrase_scorer.models.presets import for_cpu
from phrase_scorer.models.recipes import Depth, Needs, NetworkConfig, Recipe, TrainingConfig, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import VocabularyConfig


class DeepConfig(NetworkConfig, frozen=True, kw_only=True):
    encoder_layers: Depth
    decoder_layers: Depth
    fast_forward: bool = True
    interleave: bool = True

    def needs(self) -> Needs:
        is_deep = max(self.encoder_layers, self.decoder_layers) > 1
        return super().needs() | {"fast_forward": ("more than one layer", is_deep)}


class DeepEdConfig(DeepConfig, frozen=True, kw_only=True, tag="deep-ed"):
    pass


class DeepAttConfig(DeepConfig, frozen=True, kw_only=True, tag="deep-att"):
    context: Width
    attention: Width
    shortcuts: bool = False
    """Attention also sees the previous word, and the output layer that word and the context."""


_SMALL: Any = {"embedding": 192, "hidden": 160, "encoder_layers": 2, "decoder_layers": 2}
_LARGE: Any = {"embedding": 256, "hidden": 512, "encoder_layers": 9, "decoder_layers": 7}
_PAPER_WORDS = VocabularyConfig(source_words=200_000, target_words=80_000)
_PAPER_TRAINING = TrainingConfig(
    optimiser="adam",
    learning_rate=4e-5,
    recurrent_rate_factor=12.5,
    weight_decay=2.0,
    initialisation="zero-recurrent",
    initial_scale=0.07,
    loss_per="pair",
    batch_pairs=500,
    epochs=20,
)


class _Column(nn.Module):
    """A stack of LSTMs. f, a layer's whole gate input, also feeds the layer above directly."""

    def __init__(self, config: DeepConfig, layers: int) -> None:
        super().__init__()
        self._linked = 2 * config.hidden if config.fast_forward else 0
        self._interleave = config.interleave
        below = self._linked + config.hidden
        self.first = nn.Linear(config.embedding, 4 * config.hidden)
        self.links = nn.ModuleList(nn.Linear(below, 4 * config.hidden) for _ in range(layers - 1))
        self.cells: Any = nn.ModuleList(PeepholeLSTM(config.hidden) for _ in range(layers))
        self.dropout = Dropout(config)

    def gate_input(self, depth: int, f: Tensor, h: Tensor) -> Tensor:
        """f^k = W_f^k [Half(f^(k-1)), Dropout(h^(k-1))]."""
        return self.links[depth - 1](torch.cat([f[..., : self._linked], self.dropout(h)], -1))

    def run(self, embedded: Tensor, lengths: Tensor, backward: bool) -> tuple[Tensor, Tensor]:
        """The top layer's h and f in sentence order. `backward` is the first layer's direction."""
        backward = backward and self._interleave
        f = self.first(reverse(embedded, lengths) if backward else embedded)
        h = self.cells[0].run(f)[0]
        for depth in range(1, len(self.cells)):
            f = self.gate_input(depth, f, h)
            if self._interleave:
                f, backward = reverse(f, lengths), not backward
            h = self.cells[depth].run(f)[0]
        return (reverse(h, lengths), reverse(f, lengths)) if backward else (h, f)


class _DeepModel(NetworkModel):
    """The two encoder columns and the decoder column. Subclasses compute the context."""

    def __init__(
        self, config: DeepConfig, source_words: int, target_words: int, width: int
    ) -> None:
        super().__init__(config, target_words, width)
        self._hidden = config.hidden
        self.source_embedding = Embedding(source_words, config)
        self.first_column = _Column(config, config.encoder_layers)
        self.second_column = _Column(config, config.encoder_layers)
        self.decoder = _Column(config, config.decoder_layers)

    def read_source(self, source: Padded) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """h^a1, h^a2, f^a1 and f^a2 of the top layers, each `[source_len, sources, width]`."""
        embedded = self.source_embedding(source.ids.T)
        h_first, f_first = self.first_column.run(embedded, source.lengths, backward=False)
        h_second, f_second = self.second_column.run(embedded, source.lengths, backward=True)
        return h_first, h_second, f_first, f_second

    def zero_state(self, like: Tensor) -> State:
        return State((like.new_zeros(len(like), self._hidden),) * (2 * len(self.decoder.cells)))

    def project(self, embedded: Tensor) -> Tensor:
        return self.decoder.first(embedded)

    def step_decoder(self, f: Tensor, state: State) -> tuple[Tensor, ...]:
        """Step every decoder layer, given the first one's f. Returns each one's output and cell."""
        parts: list[Tensor] = []
        for depth, cell in enumerate(self.decoder.cells):
            if depth:
                f = self.decoder.gate_input(depth, f, parts[-2])
            parts += cell(f, *state.parts[2 * depth : 2 * depth + 2])
        return tuple(parts)


class DeepEd(_DeepModel):
    """One context for the whole sentence: [h^a1 at the end, max h^a2, max f^a1, max f^a2]."""

    default_recipe = for_cpu(DeepEdConfig(**_SMALL))
    paper_recipe = Recipe(DeepEdConfig(**_LARGE, dropout=0.1), _PAPER_WORDS, _PAPER_TRAINING)

    def __init__(self, config: DeepEdConfig, source_words: int, target_words: int) -> None:
        super().__init__(config, source_words, target_words, config.hidden)
        self.context_norm = layer_norm(config, 10 * config.hidden)
        self.decoder_context = nn.Linear(10 * config.hidden, 4 * config.hidden, bias=False)

    def represent(self, source: Padded) -> Tensor:
        h_first, *pooled = self.read_source(source)
        padding = ~source.mask.T[..., None]
        maxima = torch.cat(pooled, -1).masked_fill(padding, -torch.inf).max(0).values
        return self.context_norm(torch.cat([last(h_first, source.lengths), maxima], -1))

    def encode(self, source: Padded) -> Tensor:
        return self.decoder_context(self.represent(source))

    def start(self, memory: Tensor) -> State:
        return self.zero_state(memory)

    def recur(self, memory: Tensor, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        parts = self.step_decoder(inputs + state.gather(memory), state)
        return parts[-2], State(parts, state.origins)


class DeepAtt(_DeepModel):
    """Attention over W_p [h^a1, h^a2, f^a1, f^a2], steered by the decoder's first layer."""

    attends = True
    default_recipe = for_cpu(DeepAttConfig(**_SMALL, context=256, attention=128, shortcuts=True))
    paper_recipe = Recipe(
        DeepAttConfig(**_LARGE, context=1280, attention=512, dropout=0.1),
        _PAPER_WORDS,
        _PAPER_TRAINING,
    )

    def __init__(self, config: DeepAttConfig, source_words: int, target_words: int) -> None:
        width = config.embedding if config.shortcuts else config.hidden
        super().__init__(config, source_words, target_words, width)
        self._shortcuts = config.shortcuts
        self.projection = nn.Linear(10 * config.hidden, config.context, bias=False)
        self.context_norm = layer_norm(config, config.context)
        query = config.hidden + (config.embedding if config.shortcuts else 0)
        self.attention = Attention(query, config.context, config.attention)
        self.decoder_context = nn.Linear(config.context, 4 * config.hidden, bias=False)
        if config.shortcuts:
            self.output = nn.Linear(config.hidden + config.context + config.embedding, 2 * width)

    def encode(self, source: Padded) -> Annotations:
        values = self.context_norm(self.projection(torch.cat(self.read_source(source), -1)))
        return self.attention.prepare(values.transpose(0, 1), source.mask)

    def represent(self, source: Padded) -> Tensor:
        return self.encode(source).mean()

    def start(self, memory: Annotations) -> State:
        return self.zero_state(memory.values)

    def project(self, embedded: Tensor) -> Tensor:
        f = super().project(embedded)
        return torch.cat([f, embedded], -1) if self._shortcuts else f

    def recur(self, memory: Annotations, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        f, query = inputs, state.parts[0]
        if self._shortcuts:
            f, word = inputs.tensor_split([4 * self._hidden], -1)
            query = torch.cat([query, word], -1)
        context, weights = self.attention(memory, state, query)
        parts = self.step_decoder(f + self.decoder_context(context), state)
        outputs = torch.cat([parts[-2], context], -1) if self._shortcuts else parts[-2]
        return outputs, State(parts, state.origins, weights)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        if not self._shortcuts:
            return outputs
        return maxout(self.output(torch.cat([outputs, embedded], -1)))
