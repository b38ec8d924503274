"""The steps of `RnnSearch` with its conditional decoder, on a CPU, for scoring and for search.

It saves products as `cho_engine` does, and never multiplies the context at all. A matrix times a
weighted sum of annotations is the weighted sum of their products, which all the steps of all a
source's targets share.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.compute.products import Product
from phrase_scorer.inference.layers import Cell, Layers
from phrase_scorer.inference.trie import Engine, Level, decoder_steps, distinct_words
from phrase_scorer.models.attention import Jumps
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.models.step_model import State, StepModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END


class _Rows(NamedTuple):
    """The decoder after some words. `covered` is the sum of all steps' attention."""

    states: Floats
    attention: Floats
    covered: Floats


class _Annotated(NamedTuple):
    """Sources, with a vector at each position in all but the first three."""

    lengths: Integers
    initial: _Rows
    jumps: tuple[Tensor, Tensor] | None
    keys: Floats
    to_cell: Floats
    to_output: Floats
    embedded: Floats


class RnnSearchEngine(Engine):
    def __init__(self, layers: Layers, jumps: Jumps | None) -> None:
        def cell(name: str, inputs: str) -> Cell:
            return Cell(layers, name, inputs, z_weights_new=True)

        self._layers, self._jumps, weights = layers, jumps, layers.weights
        self.pick = layers.picker()
        self._forward = cell("forward_encoder", "forward_input")
        self._backward = cell("backward_encoder", "backward_input")
        self._word_cell = cell("word_cell", "decoder_input")
        self._context_cell = cell("decoder", "decoder_context")
        self._initial = layers.linear("initial")
        # tanh(x) = 2 sigmoid(2x) - 1, and softmax ignores the -1.
        self._key = layers.product(*(2 * weights[f"attention.key.{n}"] for n in ("weight", "bias")))
        self._query = layers.product(2 * weights["attention.query.weight"])
        self._vector = 2 * weights["attention.vector"]
        halves = np.hsplit(weights["output_state_context.weight"], [self._word_cell.hidden])
        self._output_state = layers.product(halves[0])
        self._output_context = layers.product(halves[1], weights["output_state_context.bias"])
        self._output_word = layers.linear("output_word")
        self._bottleneck = layers.linear("bottleneck") if "bottleneck.weight" in weights else None

    def _log_probs(
        self, sources: Integers, levels: list[Level], nodes: Integers, words: Integers
    ) -> Floats:
        memory, (distinct, local) = self.encode(sources), distinct_words(levels)
        rows, read, features = memory.initial, self.read(distinct), []
        for branching, parents, previous, origins in decoder_steps(levels, local):
            rows = _Rows(*(part[branching] for part in rows))
            of_level, rows = self.step(memory, rows, parents, origins, read, previous)
            features.append(of_level)
        return self.pick(np.concatenate(features), nodes, words)

    def encode(self, sources: Integers) -> _Annotated:
        count, width = sources.shape
        lengths, places = (sources != END).sum(1) + 1, np.arange(width)
        is_real, rows = places < lengths[:, None], np.arange(count)[:, None]
        mirrored = np.where(is_real, lengths[:, None] - 1 - places, places)
        words, local = np.unique(sources, return_inverse=True)
        vectors = self._layers.source_vectors(words)
        forward = _run(self._forward, vectors, local)
        backward = _run(self._backward, vectors, local[rows, mirrored])[rows, mirrored]
        values = np.concatenate([forward, backward], -1).reshape(sources.size, -1)
        values = self._layers.normalised("annotation_norm", values)
        evenly = (is_real / lengths[:, None]).astype(np.float32)
        products = self._key, self._context_cell.project, self._output_context
        keys, to_cell, to_output = (each(values).reshape(count, width, -1) for each in products)
        with torch.inference_mode():
            annotations = torch.from_numpy(values.reshape(count, width, -1))
            jumps = self._jumps.prepare(annotations) if self._jumps else None
        initial = _Rows(np.tanh(self._initial(backward[:, 0])), evenly, 0 * evenly)
        return _Annotated(lengths, initial, jumps, keys, to_cell, to_output, vectors[local])

    def read(self, words: Integers) -> tuple[Floats, Floats]:
        """What each of these target words adds to the cell's inputs, and to the output's."""
        embedded = self._layers.target_vectors(words)
        return self._word_cell.project(embedded), self._output_word(embedded)

    def step(
        self,
        memory: _Annotated,
        before: _Rows,
        parents: Integers,
        origins: Integers,
        read: tuple[Floats, Floats],
        previous: Integers,
    ) -> tuple[Floats, _Rows]:
        """Row i follows `parents[i]` by the word `previous[i]` of `read`. Returns its features."""
        rows, covered = np.arange(len(origins)), before.covered[parents]
        prior = np.zeros_like(covered)
        if memory.jumps:
            chances, costs = memory.jumps
            history = torch.from_numpy(before.attention[parents]), torch.from_numpy(covered)
            prior = Jumps.prior(chances, costs[origins], *history).numpy()
        states = self._word_cell.step(read[0], previous, before.states, parents)
        queries = self._query(states)
        weights = kernels.attend(memory.keys, memory.lengths, origins, queries, self._vector, prior)
        context = kernels.weighted_sums(memory.to_cell, origins, weights)
        states = self._context_cell.step(context, rows, states, rows)
        context = kernels.weighted_sums(memory.to_output, origins, weights)
        units = kernels.maxout_of_sum(self._output_state(states), read[1], previous, context, rows)
        features = self._bottleneck(units) if self._bottleneck else units
        if self._layers.config.copying:
            features += kernels.weighted_sums(memory.embedded, origins, weights)
        features = self._layers.normalised("output_norm", features)
        return features, _Rows(states, weights, covered + weights)


def _run(cell: Cell, vectors: Floats, words: Integers) -> Floats:
    """The state after each of the `words`, `[sources, length, hidden]`."""
    inputs, rows = cell.project(vectors), np.arange(len(words))
    states = [np.zeros((len(words), cell.hidden), np.float32)]
    for column in np.ascontiguousarray(words.T):
        states.append(cell.step(inputs, column, states[-1], rows))
    return np.stack(states[1:], 1)


class CompiledRnnSearch(StepModel):
    """The engine in the network's place. A state names its rows, so selecting copies nothing."""

    attends = True

    def __init__(self, network: RnnSearch, layers: Layers) -> None:
        super().__init__()
        self._network, self._engine = network, RnnSearchEngine(layers, network.jumps)
        self._logits = Product(*layers.softmax, layers.fast)

    def encode(self, source: Padded) -> _Annotated:
        return self._engine.encode(source.ids.numpy())

    def start(self, memory: _Annotated) -> State:
        rows = np.arange(len(memory.lengths))
        return State((memory.initial, rows, rows))

    def step(self, memory: _Annotated, state: State, previous: Tensor) -> tuple[Tensor, State]:
        (before, parents, origins), rows = state.parts, np.arange(len(previous))
        read = self._engine.read(previous.numpy())
        features, after = self._engine.step(memory, before, parents, origins, read, rows)
        attention = torch.from_numpy(after.attention)
        return torch.from_numpy(features), State((after, rows, origins), attention=attention)

    def select(self, state: State, rows: Tensor) -> State:
        before, parents, origins = state.parts
        return State((before, parents[chosen := rows.numpy()], origins[chosen]))

    def log_probs(self, features: Tensor) -> Tensor:
        return torch.from_numpy(kernels.log_softmax(self._logits(features.numpy())))

    def pick(self, features: Tensor, rows: Tensor, words: Tensor) -> Tensor:
        return self._network.pick(features, rows, words)
