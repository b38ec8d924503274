"""How well a translation agrees with a weighted set of others.

Expected n-gram matches are the terms of linear minimum-Bayes-risk decoding. Tuning finds the
weight of each order.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping
from functools import lru_cache
from itertools import chain, repeat

from moses_bridge.core.words import Words

ORDER = 4


class Consensus:
    def __init__(self, weights: Mapping[Words, float]) -> None:
        total = sum(weights.values())
        # For each occurrence of an n-gram: the weighted share of translations that have it.
        shares: defaultdict[Hashable, float] = defaultdict(float)
        for words, weight in weights.items():
            share = weight / total
            for key in chain(*_occurrences(words)):
                shares[key] += share
        self._shares = shares

    def matches(self, words: Words) -> list[float]:
        """The expected number of clipped matches of each order."""
        return [sum(map(self._shares.get, keys, repeat(0.0)), 0.0) for keys in _occurrences(words)]


@lru_cache(maxsize=512)  # a sentence's translations are in several lists
def _occurrences(words: Words) -> list[list[Hashable]]:
    """For each order, the n-grams. One that comes again is numbered."""
    orders: list[list[Hashable]] = []
    for order in range(1, ORDER + 1):
        keys: list[Hashable] = list(zip(*(words[start:] for start in range(order)), strict=False))
        if len(set(keys)) < len(keys):
            counts = Counter(keys)
            again = [
                (key, n) for key, count in counts.items() if count > 1 for n in range(1, count)
            ]
            keys = [*counts, *again]
        orders.append(keys)
    return orders
