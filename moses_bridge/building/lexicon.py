"""Word translation probabilities, and the lexical weights of phrase pairs (Koehn et al. 2003)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from moses_bridge.building.extract import AlignedCorpus
from moses_bridge.core.ragged import Integers, Mask, Reals
from moses_bridge.io.disk_sort import SortRecords, SortSpace, joined

Nulls = tuple[int, int]
"""The id of the null word on each side."""

_LINKED = np.dtype([("key", ">i8"), ("counts", np.uint32)])
_BATCH_WORDS = 1 << 20
_DECIMALS = 7  # Moses rounds its word translation tables to this many decimals


@dataclass(frozen=True)
class Lexicon:
    """p(explained word | given word) by link frequency; unaligned words are linked to null.

    The null word of each side is also the id that pads its phrases.
    """

    keys: Integers
    probabilities: Reals
    given_null: int
    explained_null: int

    @classmethod
    def of(cls, given: Integers, explained: Integers, counts: Integers, nulls: Nulls) -> Self:
        """From the distinct pairs of linked words, and their counts."""
        keys = _keys(given, explained)
        order = keys.argsort()
        probabilities = np.round(counts / np.bincount(given, counts)[given], _DECIMALS)
        return cls(keys[order], probabilities[order], *nulls)

    def weights(self, given: Integers, explained: Integers, links: Mask) -> Reals:
        """The product, over explained words, of the mean probability given their linked words.

        The phrases are [pairs, width], and `links` is [pairs, explained position, given position].
        """
        pairs, explained_at, given_at = np.nonzero(links)
        linked = self._look_up(given[pairs, given_at], explained[pairs, explained_at])
        slots = pairs * explained.shape[1] + explained_at
        sums = np.bincount(slots, linked, explained.size).reshape(explained.shape)
        counts = np.bincount(slots, minlength=explained.size).reshape(explained.shape)
        factors = np.divide(sums, counts, out=np.ones(explained.shape), where=counts > 0)
        unaligned = (counts == 0) & (explained != self.explained_null)
        factors[unaligned] = self._look_up(self.given_null, explained[unaligned])
        return factors.prod(axis=1).astype(np.float32)  # as Moses rounds before it prints

    def _look_up(self, given: Integers | int, explained: Integers) -> Reals:
        return self.probabilities[np.searchsorted(self.keys, _keys(given, explained))]


def estimate_lexicons(
    corpus: AlignedCorpus, nulls: Nulls, scratch: SortSpace
) -> tuple[Lexicon, Lexicon]:
    """p(target word | source word), and p(source word | target word)."""
    seen = (_count_links(batch, nulls) for batch in corpus.batches(_BATCH_WORDS))
    linked = joined(list(scratch.sort(seen, "key")))
    sources, targets = np.divmod(linked["key"], 1 << 32)
    return (
        Lexicon.of(sources, targets, linked["counts"], nulls),
        Lexicon.of(targets, sources, linked["counts"], nulls[::-1]),
    )


def _count_links(batch: AlignedCorpus, nulls: Nulls) -> SortRecords:
    sources, targets = batch.source.values, batch.target.values
    source_ends, target_ends = batch.flat_links()
    seen = (
        _keys(sources[source_ends], targets[target_ends]),
        _keys(np.delete(sources, source_ends), nulls[1]),
        _keys(nulls[0], np.delete(targets, target_ends)),
    )
    return np.rec.fromarrays(np.unique(np.concatenate(seen), return_counts=True), _LINKED)


def _keys(given: Integers | int, explained: Integers | int) -> Integers:
    return np.asarray(given, np.int64) << 32 | np.asarray(explained, np.int64)
