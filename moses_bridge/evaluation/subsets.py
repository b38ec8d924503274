"""Subsets of a test set: by source length, by word frequency, and without unknown words."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.words import Pair, Words, canonical

Subsets = dict[str, NDArray[np.bool_]]


def by_length(sources: Sequence[Words], step: int) -> Subsets:
    """Sentences of 1 to `step` words, and so on. Empty sentences join the first group."""
    groups = np.array([max(len(words) - 1, 0) // step for words in sources])
    return {
        f"{group * step + 1}-{(group + 1) * step} words": groups == group
        for group in np.unique(groups)
    }


def by_word_frequency(sources: Sequence[Words], counts: Mapping[str, int]) -> Subsets:
    """Sentences by the training count of their rarest word: 0, 1 to 9, 10 to 99, and so on."""
    rarest = (min((counts.get(canonical(w), 0) for w in words), default=0) for words in sources)
    digits = np.array([len(str(count)) if count else 0 for count in rarest])
    return {
        f"{10 ** (size - 1):,}-{10**size - 1:,}" if size else "0": digits == size
        for size in np.unique(digits).tolist()
    }


def without_unknown_words(pairs: Sequence[Pair], is_known: Callable[[Pair], bool]) -> Subsets:
    """The (source, reference) pairs whose words are all known, if there are any."""
    known = np.array([is_known(pair) for pair in pairs])
    return {"no unknown words": known} if known.any() else {}
