"""Scoring with the conditional RNNsearch on a CPU, with fewer products and fused arithmetic.

The equations are those of `models.rnnsearch`. As in `cho_engine`, a state is multiplied once for
all its children, and each distinct word once. The context is never multiplied at all: a matrix
times a weighted sum of annotations is the weighted sum of their products, which all the steps of
all a source's targets share.
"""

import numpy as np
import torch
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.compute.products import Product
from phrase_scorer.inference.trie import Engine, Level, decoder_steps, distinct_words
from phrase_scorer.models.cells import ResetBeforeGRU
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.text.vocabulary import END


class _Cell:
    """A cell and its input layer. Negating z's weights makes it a cell that the kernels know."""

    def __init__(self, cell: ResetBeforeGRU, layer: torch.nn.Linear) -> None:
        signs = torch.tensor([1.0, -1.0, 1.0]).repeat_interleave(cell.hidden)
        self.project = Product(layer.weight * signs[:, None], layer.bias * signs)
        self._gates = Product(cell.recurrent_gates * signs[: 2 * cell.hidden, None])
        self._candidate = Product(cell.recurrent_candidate)

    def step(self, inputs: Floats, words: Integers, states: Floats, parents: Integers) -> Floats:
        """Row i reads `inputs[words[i]]` in the state `parents[i]`."""
        step = inputs, words, self._gates(states), states, parents
        new = self._candidate(kernels.reset_states(*step))
        kernels.finish_reset_before(*step, new)
        return new


class RnnSearchEngine(Engine):
    def __init__(self, network: RnnSearch) -> None:
        super().__init__(network)
        assert network.word_cell
        self._search, output = network, network.output_state_context
        self._word_cell = _Cell(network.word_cell, network.decoder_input)
        self._context_cell = _Cell(network.decoder, network.decoder_context)
        self._query = Product(2 * network.attention.query.weight)  # as its keys are doubled
        self._vector = 2 * network.attention.vector.detach().numpy()
        self._output_state = Product(output.weight[:, : network.decoder.hidden])
        self._output_context = Product(output.weight[:, network.decoder.hidden :], output.bias)
        self._output_word = Product(network.output_word.weight)

    def _features(self, sources: Integers, levels: list[Level]) -> Tensor:
        network, padded = self._search, self._padded(sources)
        with self._products:
            annotations, initial = network.encode(padded)
        keys, lengths, states = annotations.keys.numpy(), padded.lengths.numpy(), initial.numpy()
        to_cell, to_output = (
            product(annotations.values.flatten(0, 1).numpy()).reshape(*sources.shape, -1)
            for product in (self._context_cell.project, self._output_context)
        )
        words, local = distinct_words(levels)
        embedded = network.target_embedding(words, words != END).numpy()
        inputs, by_word = self._word_cell.project(embedded), self._output_word(embedded)

        units = []
        for branching, parents, previous, origins in decoder_steps(levels, local):
            states = states[branching]
            rows = np.arange(len(origins))
            states = self._word_cell.step(inputs, previous, states, parents)
            weights = kernels.attend(keys, lengths, origins, self._query(states), self._vector)
            context = kernels.weighted_sums(to_cell, origins, weights)
            states = self._context_cell.step(context, rows, states, rows)
            context = kernels.weighted_sums(to_output, origins, weights)
            outputs = self._output_state(states)
            units.append(kernels.maxout_of_sum(outputs, by_word, previous, context, rows))
        return network.output_norm(network.bottleneck(torch.from_numpy(np.concatenate(units))))
