"""Scoring with `Cho` on a CPU, without torch, so that no matrix product is computed twice.

`trie.Engine` shares target prefixes. In addition:

- the sources form a trie too;
- a state is multiplied by the recurrent matrix once for all its children, and a leaf not at all;
- each distinct word of a batch is multiplied by the input matrices once, and then looked up;
- the last layer is multiplied into the softmax once, if that makes the softmax narrower.
"""

import numpy as np

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.inference.layers import Cell, Layers
from phrase_scorer.inference.trie import Engine, Level, decoder_steps, distinct_words, levels_of
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import END


class ChoEngine(Engine):
    def __init__(self, layers: Layers) -> None:
        self._layers, low_rank = layers, layers.weights["low_rank.weight"]
        is_joined = not layers.config.layer_norm and low_rank.shape[1] <= low_rank.shape[0]
        self._pick = layers.picker(low_rank if is_joined else None)
        self._low_rank = None if is_joined else layers.product(low_rank)
        self._encoder = Cell(layers, "encoder", "encoder_input", z_weights_new=False)
        self._summary, self._initial = layers.linear("summary"), layers.linear("initial")
        self._decoder_input = layers.linear("decoder_input")
        self._decoder_context = layers.linear("decoder_context")
        self._decoder = layers.product(layers.weights["decoder.recurrent"])
        self._output_word = layers.linear("output_word")
        self._output_context = layers.linear("output_context")
        self._output_state = layers.linear("output_state")

    def _order(self, sources: IdSequences) -> Integers:
        return sources.alphabetical()  # nothing is padded, so lengths may mix

    def _log_probs(
        self, sources: Integers, levels: list[Level], nodes: Integers, words: Integers
    ) -> Floats:
        layers = self._layers
        summary = np.tanh(self._summary(layers.normalised("summary_norm", self._encode(sources))))
        states = np.tanh(self._initial(summary))
        context, by_source = self._decoder_context(summary), self._output_context(summary)

        distinct, local = distinct_words(levels)
        embedded = layers.target_vectors(distinct)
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
        features = np.concatenate(units)
        if self._low_rank:
            features = layers.normalised("output_norm", self._low_rank(features))
        return self._pick(features, nodes, words)

    def _encode(self, sources: Integers) -> Floats:
        """The encoder's last state for each source."""
        levels = list(levels_of(np.zeros(len(sources), np.int64), sources))
        words, local = distinct_words(levels)
        inputs = self._encoder.project(self._layers.source_vectors(words))
        final = np.empty((len(sources), self._encoder.hidden), np.float32)
        states = np.zeros((1, self._encoder.hidden), np.float32)
        for level in levels:
            states = self._encoder.step(inputs, local[level.words], states, level.parents)
            ended = level.words[level.edges] == END
            final[level.pairs[ended]] = states[level.edges[ended]]
            states = states[level.words != END]
        return final
