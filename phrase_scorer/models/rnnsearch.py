"""RNNsearch (Bahdanau et al. 2015, appendix A), optionally with a conditional GRU."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from phrase_scorer.models.attention import Annotations, Attention
from phrase_scorer.models.cells import ResetBeforeGRU, reverse
from phrase_scorer.models.network import Embedding, NetworkModel, layer_norm, maxout
from phrase_scorer.models.presets import ADADELTA, for_cpu
from phrase_scorer.models.recipes import NetworkConfig, Recipe, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.sequences import Padded
from phrase_scorer.text.vocabulary import VocabularyConfig


class RnnSearchConfig(NetworkConfig, frozen=True, kw_only=True, tag="rnnsearch"):
    encoder_hidden: Width
    attention: Width
    maxout: Width
    conditional: bool = False
    """Update the state before attending as well as after (Sennrich et al. 2017)."""


class _Encoded(NamedTuple):
    annotations: Annotations
    initial: Tensor


class RnnSearch(NetworkModel):
    """A bidirectional GRU encoder, and a GRU decoder with attention.

    The paper's decoder attends and predicts from its state before it reads the previous word. The
    conditional decoder reads that word, attends, reads the context with a second cell, and predicts
    from the result.
    """

    attends = True
    default_recipe = for_cpu(
        RnnSearchConfig(embedding=192, hidden=256, encoder_hidden=192, attention=128, maxout=192)
    ).updated({"conditional": True})
    paper_recipe = Recipe(
        RnnSearchConfig(
            embedding=620, hidden=1000, encoder_hidden=1000, attention=1000, maxout=500
        ),
        VocabularyConfig(source_words=30_000, target_words=30_000),
        ADADELTA,
    ).updated({"batch_pairs": 80, "sorted_batches": 20, "max_length": 50})

    def __init__(self, config: RnnSearchConfig, source_words: int, target_words: int) -> None:
        super().__init__(config, target_words, width=config.maxout)
        embedding, hidden, half = config.embedding, config.hidden, config.encoder_hidden
        self.source_embedding = Embedding(source_words, config)
        self.forward_input = nn.Linear(embedding, 3 * half)
        self.forward_encoder = ResetBeforeGRU(half, z_weights_new=True)
        self.backward_input = nn.Linear(embedding, 3 * half)
        self.backward_encoder = ResetBeforeGRU(half, z_weights_new=True)
        self.annotation_norm = layer_norm(config, 2 * half)
        self.initial = nn.Linear(half, hidden)
        self.attention = Attention(hidden, 2 * half, config.attention)
        self.decoder_input = nn.Linear(embedding, 3 * hidden)
        self.decoder_context = nn.Linear(2 * half, 3 * hidden, bias=config.conditional)
        self.word_cell = ResetBeforeGRU(hidden, z_weights_new=True) if config.conditional else None
        self.decoder = ResetBeforeGRU(hidden, z_weights_new=True)
        self.output_state_context = nn.Linear(hidden + 2 * half, 2 * config.maxout)
        self.output_word = nn.Linear(embedding, 2 * config.maxout, bias=False)

    def encode(self, source: Padded) -> _Encoded:
        embedded = self.source_embedding(source.ids.T)
        forward = self.forward_encoder.run(self.forward_input(embedded))
        backward = self.backward_encoder.run(self.backward_input(reverse(embedded, source.lengths)))
        backward = reverse(backward, source.lengths)
        values = self.annotation_norm(torch.cat([forward, backward], -1).transpose(0, 1))
        annotations = self.attention.prepare(self.dropout(values), source.mask)
        return _Encoded(annotations, self.initial(backward[0]).tanh())

    def represent(self, source: Padded) -> Tensor:
        return self.encode(source).annotations.mean()

    def start(self, memory: _Encoded) -> State:
        return State((memory.initial,))

    def project(self, embedded: Tensor) -> Tensor:
        return self.decoder_input(embedded)

    def recur(self, memory: _Encoded, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        (before,) = state.parts
        if self.word_cell is None:
            context, weights = self.attention(memory.annotations, state, before)
            after = self.decoder(inputs + self.decoder_context(context), before)
            read = before
        else:
            between = self.word_cell(inputs, before)
            context, weights = self.attention(memory.annotations, state, between)
            read = after = self.decoder(self.decoder_context(context), between)
        return torch.cat([read, context], -1), State((after,), state.origins, weights)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        return maxout(self.output_state_context(outputs) + self.output_word(embedded))
