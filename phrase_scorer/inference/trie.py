"""Scoring many targets at once, with one decoder step for each distinct (source, prefix)."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from phrase_scorer.models.base import StepModel
from phrase_scorer.sequences import Indices, Padded
from phrase_scorer.vocabulary import END


class _Level(NamedTuple):
    """The edges that leave the nodes of one depth."""

    parents: Indices  # [edges] the node, numbered within its depth
    words: Indices  # [edges]
    pairs: Indices  # the pairs that are at least this long
    edges: Indices  # the edge that each of those pairs takes


def _levels(origins: Indices, targets: Indices) -> Iterator[_Level]:
    """The roots are the sources; each edge but END leads to a node of the next depth."""
    pairs, nodes = np.arange(len(targets)), origins
    base = int(targets.max()) + 1
    for column in targets.T:
        keys, edges = np.unique(nodes * base + column[pairs], return_inverse=True)
        parents, words = np.divmod(keys, base)
        yield _Level(parents, words, pairs, edges)
        going_on = words[edges] != END
        pairs, nodes = pairs[going_on], (np.cumsum(words != END) - 1)[edges[going_on]]


@torch.inference_mode()
def score_targets(
    model: StepModel, sources: Padded, origins: Indices, targets: Indices
) -> NDArray[np.float32]:
    """log p of each id of `targets`, `[pairs, width]`, padded with END; zero after the first END.

    Pair i translates row `origins[i]` of `sources`.
    """

    def tensor(array: Indices) -> torch.Tensor:
        return torch.from_numpy(array).to(model.device)

    levels = list(_levels(origins, targets))
    memory = model.encode(sources)
    state, previous = model.start(memory), torch.full_like(sources.lengths, END)
    features, rows, nodes = [], [], 0
    for level in levels:
        level_features, state = model.step(memory, state, previous)
        features.append(level_features)
        rows.append(level.parents + nodes)
        nodes += len(previous)
        inner = level.words != END
        state, previous = state.select(tensor(level.parents[inner])), tensor(level.words[inner])

    # One softmax over all depths, since the deep ones alone have too few rows to be efficient.
    words = np.concatenate([level.words for level in levels])
    picked = model.pick(torch.cat(features), tensor(np.concatenate(rows)), tensor(words))
    per_level = np.split(picked.cpu().numpy(), np.cumsum([len(level.words) for level in levels]))
    scores = np.zeros(targets.shape, np.float32)
    for depth, level in enumerate(levels):
        scores[level.pairs, depth] = per_level[depth][level.edges]
    return scores
