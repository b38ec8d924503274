"""Merging the sorted occurrences of phrase pairs into distinct pairs with their counts.

The counts are by orientation, for the `wbe-msd-bidirectional-fe` lexicalised reordering model
(Koehn et al. 2005).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from moses_bridge.building.extract import Extractor, Spans
from moses_bridge.building.lexicon import Lexicon
from moses_bridge.core.ragged import Integers, Mask
from moses_bridge.io.disk_sort import SortRecords, group_sizes, group_starts

ORIENTATIONS = 3
"""Monotone, swap, discontinuous. A pair has three backward counts, then three forward ones."""

SMOOTHING = 0.5


@dataclass(frozen=True)
class RecordTypes:
    """The two kinds of record that are sorted on disk. Phrases are padded to `width` word ids."""

    width: int
    vocabulary_size: int

    @property
    def occurrence(self) -> np.dtype[np.void]:
        """A pair with one alignment, sorted by target. `links` holds `Extractor.link_bits`."""
        return np.dtype([self._phrase("target"), self._phrase("source"), *self._links_and_counts()])

    @property
    def pair(self) -> np.dtype[np.void]:
        """A distinct pair, sorted by source, with the values computed while sorted by target."""
        phrases = [self._phrase("source"), self._phrase("target")]
        inverse = [("target_count", np.uint32), ("inverse_lexical", np.float32)]
        return np.dtype([*phrases, *self._links_and_counts(), *inverse])

    def _phrase(self, name: str) -> tuple[str, np.dtype[np.generic], tuple[int]]:
        return name, np.min_scalar_type(self.vocabulary_size).newbyteorder(">"), (self.width,)

    def _links_and_counts(self) -> list[tuple[str, np.dtype[np.generic], tuple[int]]]:
        return [
            ("links", np.min_scalar_type(2**self.width - 1), (self.width,)),
            ("counts", np.dtype(np.uint32), (2 * ORIENTATIONS,)),
        ]


def distinct_pairs(seen: SortRecords, types: RecordTypes, inverse_lexicon: Lexicon) -> SortRecords:
    """Merge `occurrence` records into `pair` records. `seen` must hold whole target groups."""
    starts = group_starts(seen, "source")
    counts = occurrences(seen["counts"])
    links = link_matrices(seen["links"])
    inverse_links = links.transpose(0, 2, 1)
    pairs = np.empty(len(starts), types.pair)
    pairs["source"] = seen["source"][starts]
    pairs["target"] = seen["target"][starts]
    pairs["links"] = seen["links"][_commonest(links, counts, starts)]
    pairs["counts"] = np.add.reduceat(seen["counts"], starts)
    pairs["target_count"] = phrase_counts(seen, "target")[starts]
    pairs["inverse_lexical"] = inverse_lexicon.weights(
        pairs["target"], pairs["source"], inverse_links[_commonest(inverse_links, counts, starts)]
    )
    return pairs


def phrase_counts(records: SortRecords, side: str) -> Integers:
    """The total count of each record's phrase on `side`. The records must be sorted by `side`."""
    starts = group_starts(records, side)
    totals = np.add.reduceat(occurrences(records["counts"]), starts)
    return np.repeat(totals, group_sizes(starts, len(records)))


def link_matrices(bits: Integers) -> Mask:
    """Unpack link bits, [pairs, target position], to [pairs, target position, source position]."""
    return bits[:, :, None] & (1 << np.arange(bits.shape[1])).astype(bits.dtype) > 0


def _commonest(links: Mask, counts: Integers, starts: Integers) -> Integers:
    """The row of each pair's most frequent alignment.

    Ties are broken as in Moses: list each word's linked positions in ascending order, and take the
    alignment whose lists are lexicographically greatest.
    """
    sizes = group_sizes(starts, len(counts))
    contested = sizes > 1
    rows = np.flatnonzero(np.repeat(contested, sizes))
    width = links.shape[2]
    # Positions from 1, followed by zeros: a list is less than any list that continues it.
    lists = np.sort(np.where(links[rows], np.arange(1, width + 1), width + 1)) % (width + 1)
    tie_keys = np.frombuffer(lists.astype(np.uint8).tobytes(), f"S{width * width}")
    order = np.lexsort((tie_keys, counts[rows], np.repeat(starts, sizes)[rows]))
    best = starts.copy()
    best[contested] = rows[order[np.cumsum(sizes[contested]) - 1]]
    return best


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
    total = sum(counts[:ORIENTATIONS]) + ORIENTATIONS * SMOOTHING
    return " ".join(f"{(count + SMOOTHING) / total:g}" for count in counts)


def _orientations(in_order: Mask, crossed: Mask) -> tuple[Mask, Mask, Mask]:
    return in_order & ~crossed, crossed & ~in_order, in_order == crossed
