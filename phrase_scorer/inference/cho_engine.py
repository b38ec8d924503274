"""Scoring with Cho's model on a CPU, arranged so that no matrix product is computed twice.

The equations are those of `models.cho`. `trie.Engine` shares target prefixes; in addition:

- the sources form a trie too;
- a state is multiplied by the recurrent matrix once for all its children, and a leaf not at all;
- each distinct word of a batch is multiplied by the input matrices once, and then looked up.
"""

import numpy as np
import torch
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.compute.products import Int8Product, Product
from phrase_scorer.inference.trie import Engine, Level, decoder_steps, distinct_words, levels_of
from phrase_scorer.models.cho import Cho
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import END


class ChoEngine(Engine):
    def __init__(self, network: Cho, int8: bool = False) -> None:
        super().__init__(network)
        self._cho = network
        product = Int8Product if int8 else Product
        self._encoder_input = product(network.encoder_input.weight, network.encoder_input.bias)
        self._encoder_gates = product(network.encoder.recurrent_gates)
        self._encoder_candidate = product(network.encoder.recurrent_candidate)
        self._summary = product(network.summary.weight, network.summary.bias)
        self._initial = product(network.initial.weight, network.initial.bias)
        self._decoder_input = product(network.decoder_input.weight, network.decoder_input.bias)
        self._decoder_context = product(network.decoder_context.weight)
        self._decoder = product(network.decoder.recurrent)
        self._output_word = product(network.output_word.weight, network.output_context.bias)
        self._output_context = product(network.output_context.weight)
        self._output_state = product(network.output_state.weight)
        self._low_rank = Product(network.low_rank.weight)

    def order(self, sources: IdSequences) -> Integers:
        return sources.alphabetical()  # nothing is padded, so lengths may mix

    def _features(self, sources: Integers, levels: list[Level]) -> Tensor:
        cho = self._cho
        summary = cho.summary_norm(torch.from_numpy(self._encode(sources))).numpy()
        summary = np.tanh(self._summary(summary))
        states = np.tanh(self._initial(summary))
        context, by_source = self._decoder_context(summary), self._output_context(summary)

        words, local = distinct_words(levels)
        embedded = cho.target_embedding(words, words != END).numpy()
        inputs, by_word = self._decoder_input(embedded), self._output_word(embedded)

        units = []
        for branching, parents, previous, origins in decoder_steps(levels, local):
            states = states[branching]
            held = self._decoder(states)
            states = kernels.step_reset_after(
                inputs, previous, held, states, parents, context, origins
            )
            outputs = self._output_state(states)
            units.append(kernels.maxout_of_sum(outputs, by_word, previous, by_source, origins))
        return cho.output_norm(torch.from_numpy(self._low_rank(np.concatenate(units))))

    def _encode(self, sources: Integers) -> Floats:
        """The encoder's last state for each source."""
        cho = self._cho
        levels = list(levels_of(np.zeros(len(sources), np.int64), sources))
        words, local = distinct_words(levels)
        inputs = self._encoder_input(cho.source_embedding(words).numpy())
        final = np.empty((len(sources), cho.encoder.hidden), np.float32)
        states = np.zeros((1, cho.encoder.hidden), np.float32)
        for level in levels:
            step = inputs, local[level.words], self._encoder_gates(states), states, level.parents
            states = self._encoder_candidate(kernels.reset_states(*step))
            kernels.finish_reset_before(*step, states)
            ended = level.words[level.edges] == END
            final[level.pairs[ended]] = states[level.edges[ended]]
            states = states[level.words != END]
        return final
