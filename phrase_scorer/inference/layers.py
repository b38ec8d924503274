"""A network's weights as plain arrays, and the compiled layers that the engines make of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.compute.products import OutputLayer, Product
from phrase_scorer.models.recipes import NetworkConfig
from phrase_scorer.text.vocabulary import END

Picker = Callable[[Floats, Integers, Integers], Floats]
"""Given features, rows and words, it returns each word's log-probability in its row."""


@dataclass(frozen=True)
class Layers:
    """Weights and layers have the names that they have in `models`."""

    config: NetworkConfig
    weights: Mapping[str, Floats]
    fast: bool = False

    def product(self, weight: Floats, bias: Floats | None = None) -> Product:
        return Product(weight, bias, self.fast)

    def linear(self, name: str) -> Product:
        return self.product(self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def normalised(self, name: str, rows: Floats) -> Floats:
        if not self.config.layer_norm:
            return rows
        return kernels.normalised(rows, *(self.weights[f"{name}.{n}"] for n in ("weight", "bias")))

    def source_vectors(self, words: Integers) -> Floats:
        return self._embedded("target" if self.config.copying else "source", words)

    def target_vectors(self, words: Integers) -> Floats:
        """END comes before the first word, and its vector is zero."""
        vectors = self._embedded("target", words)
        vectors[words == END] = 0
        return vectors

    def _embedded(self, side: str, words: Integers) -> Floats:
        vectors = self.weights[f"{side}_embedding.weight"][words]
        return vectors * np.float32(self.config.embedding**0.5) if self.config.tied else vectors

    @property
    def softmax(self) -> tuple[Floats, Floats]:
        name = "target_embedding" if self.config.tied else "softmax"
        return self.weights[f"{name}.weight"], self.weights["softmax.bias"]

    def picker(self, before: Floats | None = None) -> Picker:
        """`before` is the weight of a layer under the softmax, which is then made a part of it."""

        def joined(weight: Floats) -> Floats:
            return weight if before is None else Product(before.T)(weight)

        (weight, bias), size = self.softmax, self.config.class_size
        weight = joined(weight)
        if not size:
            return OutputLayer(weight, bias, self.config.self_normalised, self.fast).pick
        frequent = min(self.config.frequent_words, len(bias))
        classes = OutputLayer(
            np.concatenate([weight[:frequent], joined(self.weights["softmax.class_weight"])]),
            np.concatenate([bias[:frequent], self.weights["softmax.class_bias"]]),
            fast=self.fast,
        )

        def pick(features: Floats, rows: Integers, words: Integers) -> Floats:
            places, is_rare = words - frequent, words >= frequent
            picked = classes.pick(
                features, rows, np.where(is_rare, frequent + places // size, words)
            )
            tail = weight[frequent:], bias[frequent:], places[is_rare]
            picked[is_rare] += kernels.pick_in_class(size, features, rows[is_rare], *tail)
            return picked

        return pick


class Cell:
    """A `ResetBeforeGRU` and its input layer, for the kernels, in which z weights the old state."""

    def __init__(self, layers: Layers, name: str, inputs: str, *, z_weights_new: bool) -> None:
        weights, hidden = layers.weights, len(layers.weights[f"{name}.recurrent_candidate"])
        signs = np.array([1, -1 if z_weights_new else 1, 1], np.float32).repeat(hidden)
        weight, bias = weights[f"{inputs}.weight"], weights[f"{inputs}.bias"]
        self.hidden, self.project = hidden, layers.product(weight * signs[:, None], bias * signs)
        self._gates = layers.product(weights[f"{name}.recurrent_gates"] * signs[:-hidden, None])
        self._candidate = layers.product(weights[f"{name}.recurrent_candidate"])

    def step(self, inputs: Floats, words: Integers, states: Floats, parents: Integers) -> Floats:
        """Row i reads `inputs[words[i]]` in the state `parents[i]`."""
        step = inputs, words, self._gates(states), states, parents
        new = self._candidate(kernels.reset_states(*step))
        kernels.finish_reset_before(*step, new)
        return new
