"""Scoring many targets at once, with one decoder step for each distinct (source, prefix)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.products import fastest_products
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.sequences import IdSequences, Padded
from phrase_scorer.text.vocabulary import END


class Level(NamedTuple):
    """The edges that leave the nodes of one depth."""

    parents: Integers  # [edges] the node, numbered within its depth
    words: Integers  # [edges]
    pairs: Integers  # the pairs that are at least this long
    edges: Integers  # the edge that each of those pairs takes


def levels_of(roots: Integers, sequences: Integers) -> Iterator[Level]:
    """Build a trie of `sequences` below their `roots`, and yield its edges depth by depth."""
    pairs, nodes = np.arange(len(sequences)), roots
    base = int(sequences.max()) + 1
    for column in sequences.T:
        keys, edges = np.unique(nodes * base + column[pairs], return_inverse=True)
        parents, words = np.divmod(keys, base)
        yield Level(parents, words, pairs, edges)
        inner = words != END
        going_on = inner[edges]
        pairs, nodes = pairs[going_on], (np.cumsum(inner) - 1)[edges[going_on]]


def distinct_words(levels: list[Level]) -> tuple[Tensor, Integers]:
    """The words on a trie's edges, END among them, and a map from id to index in that list."""
    occurs = np.bincount(np.concatenate([level.words for level in levels])) > 0
    return torch.from_numpy(np.flatnonzero(occurs)), np.cumsum(occurs) - 1


def decoder_steps(levels: list[Level], local: Integers) -> Iterator[tuple[Integers, ...]]:
    """For each depth: the states before it that have children, and three arrays over its nodes.

    Those hold each node's parent among those states, the `local` index of its word, and its source.
    """
    branching = parents = origins = np.arange(levels[0].parents[-1] + 1)
    previous = np.full(len(origins), local[END])
    for level in levels:
        yield branching, parents, previous, origins
        inner = level.words != END
        origins, previous = origins[level.parents[inner]], local[level.words[inner]]
        branching, parents = np.unique(level.parents[inner], return_inverse=True)


class Engine:
    """Scores batches with any model on any device."""

    def __init__(self, network: StepModel) -> None:
        self._network = network
        self._products = fastest_products(network)

    def order(self, sources: IdSequences) -> Integers:
        """Sort the pairs by source length, then by source, so that batches share work."""
        order = sources.alphabetical()
        return order[sources.lengths[order].argsort(kind="stable")]

    @torch.inference_mode()
    def score(self, sources: Integers, targets: Integers) -> NDArray[np.float32]:
        """log p of each id of `targets`, and zero after the first END.

        Both sides are `[pairs, longest]`, padded with END. Equal sources should be adjacent.
        """
        is_new = np.concatenate([[True], (sources[1:] != sources[:-1]).any(1)])
        levels = list(levels_of(np.cumsum(is_new) - 1, targets))
        features = self._features(sources[is_new], levels)

        # One softmax over all depths, since the deep ones alone have too few rows to be efficient.
        nodes = np.cumsum([0, *(level.parents[-1] + 1 for level in levels)])
        rows = np.concatenate([level.parents + nodes[i] for i, level in enumerate(levels)])
        words = np.concatenate([level.words for level in levels])
        picked = self._network.pick(features, self._tensor(rows), self._tensor(words)).cpu().numpy()
        scores, start = np.zeros(targets.shape, np.float32), 0
        for depth, level in enumerate(levels):
            scores[level.pairs, depth] = picked[start + level.edges]
            start += len(level.words)
        return scores

    def _features(self, sources: Integers, levels: list[Level]) -> Tensor:
        """What the softmax reads at each node, depth by depth. The roots are the sources."""
        network = self._network
        features, padded = [], self._padded(sources)
        with self._products:
            memory = network.encode(padded)
            state, previous = network.start(memory), torch.full_like(padded.lengths, END)
            for level in levels:
                level_features, state = network.step(memory, state, previous)
                features.append(level_features)
                inner = level.words != END
                state = network.select(state, self._tensor(level.parents[inner]))
                previous = self._tensor(level.words[inner])
        return torch.cat(features)

    def _padded(self, sources: Integers) -> Padded:
        return Padded(self._tensor(sources), self._tensor((sources != END).sum(1) + 1))

    def _tensor(self, array: Integers) -> Tensor:
        return torch.from_numpy(array).to(self._network.device)
