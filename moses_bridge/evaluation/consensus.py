"""How well a translation agrees with a weighted set of translations.

Expected n-gram matches are the terms of linear minimum-Bayes-risk decoding. Tuning finds the
weight of each order.
"""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from moses_bridge.core.compiling import entry_point, inlined, mix
from moses_bridge.core.ragged import Integers, Reals
from moses_bridge.core.words import Words

ORDER = 4


def expected_matches(texts: Sequence[Words], weights: Mapping[Words, float]) -> Reals:
    """Each text's clipped matches of each order, `[texts, ORDER]`, averaged by `weights`."""
    everything = [*weights, *texts]
    starts = np.cumsum([0, *map(len, everything)])
    words = np.fromiter(map(hash, chain.from_iterable(everything)), np.int64, starts[-1])
    shares = np.fromiter(weights.values(), float) / (sum(weights.values()) or 1)
    size = 1 << int(2 * ORDER * starts[-1]).bit_length()
    matches = np.zeros((len(texts), ORDER))
    _match(words, starts, shares, np.zeros((size, 2), np.int64), np.zeros(size), matches)
    return matches


@entry_point
def _match(
    words: Integers, starts: Integers, shares: Reals, slots: Integers, held: Reals, matches: Reals
) -> None:
    """`held` has, for each occurrence of an n-gram, the weighted share of the texts with it."""
    for text in range(len(starts) - 1):
        for first in range(starts[text], starts[text + 1]):
            key = 1
            for order in range(min(ORDER, starts[text + 1] - first)):
                key = mix(key, words[first + order])
                slot = _claim(slots, key, text + 1)
                if text < len(shares):
                    held[slot] += shares[text]
                else:
                    matches[text - len(shares), order] += held[slot]


@inlined
def _claim(slots: Integers, key: int, text: int) -> int:
    """The first slot of this key that the text has not used. A slot holds its key and last text."""
    slot = key & (len(slots) - 1)
    while slots[slot, 1] and (slots[slot, 0] != key or slots[slot, 1] == text):
        slot = (slot + 1) & (len(slots) - 1)
    slots[slot, 0], slots[slot, 1] = key, text
    return slot
