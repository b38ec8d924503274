"""How well a translation agrees with a weighted set of others.

Expected n-gram matches are the terms of linear minimum-Bayes-risk decoding. Tuning finds the
weight of each order.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain

from moses_bridge.core.words import Words

ORDER = 4


class Consensus:
    def __init__(self, weights: Mapping[Words, float]) -> None:
        total = sum(weights.values())
        # For (n-gram, k): the weighted share of translations that hold it more than k times.
        self._shares: dict[tuple[Words, int], float] = {}
        for words, weight in weights.items():
            for key in _occurrences(words):
                self._shares[key] = self._shares.get(key, 0.0) + weight / total

    def matches(self, words: Words) -> list[float]:
        """The expected number of clipped matches of each order."""
        expected = [0.0] * ORDER
        for key in _occurrences(words):
            expected[len(key[0]) - 1] += self._shares.get(key, 0.0)
        return expected


def _occurrences(words: Words) -> Iterator[tuple[Words, int]]:
    shifted = [words[start:] for start in range(ORDER)]
    ngrams = chain.from_iterable(zip(*shifted[:n], strict=False) for n in range(1, ORDER + 1))
    for ngram, count in Counter(ngrams).items():
        for occurrence in range(count):
            yield ngram, occurrence
