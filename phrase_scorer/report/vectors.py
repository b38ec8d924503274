"""A model's vectors for phrases and words, their neighbours, and maps of them."""

from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.manifold import TSNE

from moses_bridge.core.words import Words
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.storage import StoredModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.sequences import IdSequences

Vectors = NDArray[np.float32]

_NEIGHBOUR_ROWS, _FEWEST_TO_MAP = 256, 5


@torch.inference_mode()
def phrase_vectors(model: StoredModel, phrases: Sequence[Words]) -> Vectors:
    """`[phrases, width]`: Cho's summary vector, or its equivalent in another architecture."""
    network = cast(NetworkModel, model.network)
    ids = IdSequences.of(map(model.source.vocabulary.encode, phrases))
    order = np.argsort(ids.lengths, kind="stable")
    batches = BatchSize(network, cpu_area=4000, position_bytes=40_000).map(
        lambda rows: network.represent(Padded.of(ids, rows, network.device)).cpu(),
        order,
        ids.lengths,
    )
    return torch.cat([vectors for _, vectors in batches]).numpy()[np.argsort(order)]


def word_vectors(model: StoredModel, count: int) -> tuple[list[str], Vectors]:
    """The most frequent predicted words that are one unit each, and their embeddings."""
    vocabulary = model.target.vocabulary
    whole = [word for word in vocabulary.words if len(vocabulary.word_ids(word)) == 1][:count]
    embeddings = cast(NetworkModel, model.network).target_embedding.weight.cpu().numpy()
    return whole, embeddings[[vocabulary.word_ids(word)[0] for word in whole]]


def nearest(vectors: Vectors, count: int) -> list[list[tuple[int, float]]]:
    """For each row, the `count` most similar others, with their cosines."""
    units, neighbours = _units(vectors), []
    for start in range(0, len(units), _NEIGHBOUR_ROWS):
        for row, cosines in enumerate(units[start : start + _NEIGHBOUR_ROWS] @ units.T, start):
            best = np.argsort(-cosines, kind="stable")[: count + 1].tolist()
            neighbours.append(
                [(other, float(cosines[other])) for other in best if other != row][:count]
            )
    return neighbours


def flat_map(labels: Sequence[str], vectors: Vectors, seed: int) -> list[tuple[str, float, float]]:
    """Each label with a point in the plane, by t-SNE. Too few or equal vectors give no map."""
    if len(labels) < _FEWEST_TO_MAP or vectors.shape[1] < 2 or not np.ptp(vectors, axis=0).any():
        return []
    projection = TSNE(perplexity=min(20, (len(labels) - 1) / 3), random_state=seed)
    points = projection.fit_transform(_units(vectors)).tolist()
    return [(label, x, y) for label, (x, y) in zip(labels, points, strict=True)]


def _units(vectors: Vectors) -> Vectors:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)
