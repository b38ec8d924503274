"""Scoring with particular architectures on a CPU, so that no matrix product is computed twice.

The equations are those of `models`. `trie.Engine` shares target prefixes. In addition:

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
from phrase_scorer.models.attention import Jumps
from phrase_scorer.models.cells import ResetBeforeGRU
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import END


class _Cell:
    """A cell and its input layer, for the kernels, in which z weights the old state."""

    def __init__(
        self,
        cell: ResetBeforeGRU,
        layer: torch.nn.Linear,
        product: type[Product | Int8Product] = Product,
    ) -> None:
        signs = torch.tensor([1.0, -1.0 if cell.z_weights_new else 1.0, 1.0])
        signs = signs.repeat_interleave(cell.hidden)
        self.project = product(layer.weight * signs[:, None], layer.bias * signs)
        self._gates = product(cell.recurrent_gates * signs[: 2 * cell.hidden, None])
        self._candidate = product(cell.recurrent_candidate)

    def step(self, inputs: Floats, words: Integers, states: Floats, parents: Integers) -> Floats:
        """Row i reads `inputs[words[i]]` in the state `parents[i]`."""
        step = inputs, words, self._gates(states), states, parents
        new = self._candidate(kernels.reset_states(*step))
        kernels.finish_reset_before(*step, new)
        return new


class ChoEngine(Engine):
    """Its sources form a trie too."""

    def __init__(self, network: Cho, int8: bool = False) -> None:
        super().__init__(network)
        self._cho = network
        product = Int8Product if int8 else Product
        self._encoder = _Cell(network.encoder, network.encoder_input, product)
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
        inputs = self._encoder.project(cho.source_embedding(words).numpy())
        final = np.empty((len(sources), cho.encoder.hidden), np.float32)
        states = np.zeros((1, cho.encoder.hidden), np.float32)
        for level in levels:
            states = self._encoder.step(inputs, local[level.words], states, level.parents)
            ended = level.words[level.edges] == END
            final[level.pairs[ended]] = states[level.edges[ended]]
            states = states[level.words != END]
        return final


class RnnSearchEngine(Engine):
    """For the conditional decoder. The context is never multiplied at all.

    A matrix times a weighted sum of annotations is the weighted sum of their products, which all
    the steps of all a source's targets share.
    """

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
            annotations, initial, jumps = network.encode(padded)
        keys, lengths, states = annotations.keys.numpy(), padded.lengths.numpy(), initial.numpy()
        width = network.decoder_context.in_features
        values, copied = map(np.ascontiguousarray, np.split(annotations.values.numpy(), [width], 2))
        to_cell, to_output = (
            product(values.reshape(-1, width)).reshape(*sources.shape, -1)
            for product in (self._context_cell.project, self._output_context)
        )
        words, local = distinct_words(levels)
        embedded = network.target_embedding(words, words != END).numpy()
        inputs, by_word = self._word_cell.project(embedded), self._output_word(embedded)

        units, attended = [], []
        weights = annotations.padding.softmax(-1).numpy()
        covered = np.zeros_like(weights)
        for branching, parents, previous, origins in decoder_steps(levels, local):
            states = states[branching]
            rows = np.arange(len(origins))
            if jumps:
                last, covered = weights[branching[parents]], covered[branching[parents]]
                chances, costs = jumps
                history = torch.from_numpy(last), torch.from_numpy(covered)
                prior = Jumps.prior(chances, costs[origins], *history).numpy()
            else:
                prior = np.zeros((len(origins), keys.shape[1]), np.float32)
            states = self._word_cell.step(inputs, previous, states, parents)
            queries = self._query(states)
            weights = kernels.attend(keys, lengths, origins, queries, self._vector, prior)
            covered = covered + weights if jumps else covered
            context = kernels.weighted_sums(to_cell, origins, weights)
            states = self._context_cell.step(context, rows, states, rows)
            context = kernels.weighted_sums(to_output, origins, weights)
            outputs = self._output_state(states)
            units.append(kernels.maxout_of_sum(outputs, by_word, previous, context, rows))
            if network.copied:
                attended.append(kernels.weighted_sums(copied, origins, weights))
        features = network.bottleneck(torch.from_numpy(np.concatenate(units)))
        if network.copied:
            features += torch.from_numpy(np.concatenate(attended))
        return network.output_norm(features)
