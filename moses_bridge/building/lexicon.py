"""Word translation probabilities, and the lexical weights of phrase pairs (Koehn et al. 2003)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from moses_bridge.core.ragged import Integers, Mask, Reals

_DECIMALS = 7  # Moses rounds its word translation tables to this many decimals


@dataclass(frozen=True)
class WordSide:
    """One side of a corpus: its word ids, each link's position in it, and the null word's id."""

    words: Integers
    link_ends: Integers
    null: int

    def unaligned(self) -> Integers:
        return np.delete(self.words, self.link_ends)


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
    def estimate(cls, given: WordSide, explained: WordSide) -> Self:
        seen = (
            _keys(given.words[given.link_ends], explained.words[explained.link_ends]),
            _keys(given.unaligned(), explained.null),
            _keys(given.null, explained.unaligned()),
        )
        keys, counts = np.unique(np.concatenate(seen), return_counts=True)
        given_words = keys >> 32
        totals = np.bincount(given_words, counts)[given_words]
        probabilities = np.round(counts / totals, _DECIMALS)
        return cls(keys, probabilities, given.null, explained.null)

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


def _keys(given: Integers | int, explained: Integers | int) -> Integers:
    return np.asarray(given, np.int64) << 32 | np.asarray(explained, np.int64)
