"""Subsets of a test set: by source length, and without unknown words (Cho et al. 2014b)."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from moses_bridge.text import Pair, Words

Subsets = dict[str, NDArray[np.bool_]]


def by_length(sources: Sequence[Words], step: int) -> Subsets:
    """Sentences of 1 to `step` words, and so on. Empty sentences join the first group."""
    groups = np.array([max(len(words) - 1, 0) // step for words in sources])
    return {
        f"{group * step + 1}-{(group + 1) * step} words": groups == group
        for group in np.unique(groups)
    }


def without_unknown_words(pairs: Sequence[Pair], is_known: Callable[[Pair], bool]) -> Subsets:
    """The (source, reference) pairs whose words are all known, if there are any."""
    known = np.array([is_known(pair) for pair in pairs])
    return {"no unknown words": known} if known.any() else {}
