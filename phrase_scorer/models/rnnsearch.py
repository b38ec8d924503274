"""RNNsearch (Bahdanau et al. 2015, appendix A), optionally with a conditional GRU."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from phrase_scorer.models.attention import Annotations, Attention, Jumps
from phrase_scorer.models.cells import ResetBeforeGRU, reverse
from phrase_scorer.models.network import NetworkModel, layer_norm, maxout
from phrase_scorer.models.presets import ADADELTA, for_cpu
from phrase_scorer.models.recipes import NetworkConfig, Recipe, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import VocabularyConfig


class RnnSearchConfig(NetworkConfig, frozen=True, kw_only=True, tag="rnnsearch"):
    can_copy = True

    encoder_hidden: Width
    attention: Width
    maxout: Width
    conditional: bool = False
    """Update the state before attending as well as after (Sennrich et al. 2017)."""
    jumps: bool = False
    """Give attention the prior of `Jumps`."""


class _Encoded(NamedTuple):
    annotations: Annotations
    initial: Tensor
    jumps: tuple[Tensor, Tensor] | None


class RnnSearch(NetworkModel):
    """A bidirectional GRU encoder, and a GRU decoder with attention.

    The paper's decoder attends and predicts from its state before it reads the previous word. The
    conditional decoder reads that word, attends, reads the context with a second cell, and predicts
    from the result.

    With `copying`, attention also averages the source's embeddings, and that is added to what the
    softmax reads (after Nguyen and Chiang 2018). It raises the chance of the attended subword.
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
        self.source_embedding = self.embedding_of_source(config, source_words)
        self.forward_input = nn.Linear(embedding, 3 * half)
        self.forward_encoder = ResetBeforeGRU(half, z_weights_new=True)
        self.backward_input = nn.Linear(embedding, 3 * half)
        self.backward_encoder = ResetBeforeGRU(half, z_weights_new=True)
        self.annotation_norm = layer_norm(config, 2 * half)
        self.initial = nn.Linear(half, hidden)
        self.attention = Attention(hidden, 2 * half, config.attention)
        self.jumps = Jumps(2 * half) if config.jumps else None
        self.copied = embedding * config.copying
        """How many of a context's units, at its end, are the attended embedding."""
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
        if self.copied:
            both = torch.cat([annotations.values, embedded.transpose(0, 1)], -1)
            annotations = annotations._replace(values=both)
        jumps = self.jumps.prepare(values) if self.jumps else None
        return _Encoded(annotations, self.initial(backward[0]).tanh(), jumps)

    def represent(self, source: Padded) -> Tensor:
        return self._without_copied(self.encode(source).annotations.mean())

    def start(self, memory: _Encoded) -> State:
        evenly = memory.annotations.padding.softmax(-1)
        return State((memory.initial, *((evenly, 0 * evenly) if self.jumps else ())))

    def project(self, embedded: Tensor) -> Tensor:
        return self.decoder_input(embedded)

    def recur(self, memory: _Encoded, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        (before, *attended), prior = state.parts, None
        if memory.jumps:
            chances, costs = memory.jumps
            prior = Jumps.prior(chances, state.gather(costs), *attended)
        query = self.word_cell(inputs, before) if self.word_cell else before
        context, weights = self.attention(memory.annotations, state, query, prior)
        from_context = self.decoder_context(self._without_copied(context))
        if self.word_cell:
            read = after = self.decoder(from_context, query)
        else:
            read, after = before, self.decoder(inputs + from_context, before)
        parts = (after, weights, attended[1] + weights) if attended else (after,)
        return torch.cat([read, context], -1), State(parts, state.origins, weights)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        units = self.output_state_context(self._without_copied(outputs))
        return maxout(units + self.output_word(embedded))

    def _features(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        features = self.bottleneck(self.read_out(outputs, embedded))
        if self.copied:
            features = features + outputs[..., -self.copied :]
        return self.dropout(self.output_norm(features))

    def _without_copied(self, vectors: Tensor) -> Tensor:
        return vectors[..., : -self.copied] if self.copied else vectors
