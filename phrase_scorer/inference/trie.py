"""Scoring many targets at once, with one decoder step for each distinct (source, prefix)."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.text.sequences import IdSequences, split_by_area
from phrase_scorer.text.vocabulary import END

CPU_AREA = 12_000  # of a batch: its rows times its longest length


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


def distinct_words(levels: list[Level]) -> tuple[Integers, Integers]:
    """The words on a trie's edges, END among them, and a map from id to index in that list."""
    occurs = np.bincount(np.concatenate([level.words for level in levels])) > 0
    return np.flatnonzero(occurs), np.cumsum(occurs) - 1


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


class Engine(ABC):
    """Scores pairs with one network."""

    def score_all(
        self, sources: IdSequences, targets: IdSequences
    ) -> Iterator[tuple[Integers, Floats]]:
        """Batches of row numbers, each with its `score`."""

        def score_rows(rows: Integers) -> Floats:
            return self.score(sources.matrix(rows), targets.matrix(rows))

        widths = np.maximum(sources.lengths, targets.lengths)
        return self._in_batches(score_rows, self._order(sources), widths)

    def score(self, sources: Integers, targets: Integers) -> Floats:
        """log p of each id of `targets`, and zero after the first END.

        Both sides are `[pairs, longest]`, padded with END. Equal sources should be adjacent.
        """
        is_new = np.concatenate([[True], (sources[1:] != sources[:-1]).any(1)])
        levels = list(levels_of(np.cumsum(is_new) - 1, targets))
        # One softmax over all depths, since the deep ones alone have too few rows to be efficient.
        firsts = np.cumsum([0, *(level.parents[-1] + 1 for level in levels)])
        nodes = np.concatenate([level.parents + firsts[i] for i, level in enumerate(levels)])
        words = np.concatenate([level.words for level in levels])
        picked = self._log_probs(sources[is_new], levels, nodes, words)
        scores, start = np.zeros(targets.shape, np.float32), 0
        for depth, level in enumerate(levels):
            scores[level.pairs, depth] = picked[start + level.edges]
            start += len(level.words)
        return scores

    @abstractmethod
    def _log_probs(
        self, sources: Integers, levels: list[Level], nodes: Integers, words: Integers
    ) -> Floats:
        """Of each word at its node. Nodes count depth by depth, and the roots are the sources."""

    def _order(self, sources: IdSequences) -> Integers:
        """Sort the pairs by source length, then by source, so that batches share work."""
        order = sources.alphabetical()
        return order[sources.lengths[order].argsort(kind="stable")]

    def _in_batches(
        self, work: Callable[[Integers], Floats], order: Integers, widths: Integers
    ) -> Iterator[tuple[Integers, Floats]]:
        return ((rows, work(rows)) for rows in split_by_area(order, widths, CPU_AREA))
