"""The `wbe-msd-bidirectional-fe` lexicalised reordering model (Koehn et al. 2005)."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from moses_bridge.building.extract import Extractor, Spans
from moses_bridge.core.ragged import Integers, Mask

ORIENTATIONS = 3
"""Monotone, swap, discontinuous. A pair has three backward counts, then three forward ones."""

_SMOOTHING = 0.5


def orientation_counts(extractor: Extractor, spans: Spans) -> Mask:
    """[spans, 6], with one orientation set in each direction.

    The target word next to the phrase decides, by its links to the source words just outside the
    phrase. The corners before and after a sentence pair count as links.
    """
    source, target = extractor.source, extractor.target
    has_left = spans.source_first > source.sentence_first[spans.source_first]
    has_right = spans.source_last < source.sentence_last[spans.source_first]
    has_previous = spans.target_first > target.sentence_first[spans.target_first]
    has_next = spans.target_last < target.sentence_last[spans.target_first]
    # No link joins two sentence pairs, so one word inside this pair means that both are.
    left, right = spans.source_first - 1, spans.source_last + 1
    previous, following = spans.target_first - 1, spans.target_last + 1
    backward = _orientations(
        in_order=np.where(has_previous, extractor.is_linked(left, previous), ~has_left),
        crossed=has_previous & extractor.is_linked(right, previous),
    )
    forward = _orientations(
        in_order=np.where(has_next, extractor.is_linked(right, following), ~has_right),
        crossed=has_next & extractor.is_linked(left, following),
    )
    return np.stack([*backward, *forward], axis=1)


def occurrences(counts: Integers) -> Integers:
    """How often each pair was seen, from its [pairs, 6] orientation counts."""
    return counts[:, :ORIENTATIONS].sum(axis=1, dtype=np.int64)


@lru_cache(maxsize=1 << 14)
def format_probabilities(counts: Sequence[int]) -> str:
    """A pair's six columns: (count + 0.5) / (occurrences + 1.5)."""
    total = sum(counts[:ORIENTATIONS]) + ORIENTATIONS * _SMOOTHING
    return " ".join(f"{(count + _SMOOTHING) / total:g}" for count in counts)


def _orientations(in_order: Mask, crossed: Mask) -> tuple[Mask, Mask, Mask]:
    return in_order & ~crossed, crossed & ~in_order, in_order == crossed
