"""Subsets of a test set: by source length, by word frequency, and without unknown words."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Pair, Words, canonical

Subsets = dict[str, Mask]


def by_length(sources: Sequence[Words], step: int, units: str = "words") -> Subsets:
    """Sentences of 1 to `step` words, and so on. Empty sentences join the first group."""
    groups = np.array([max(len(words) - 1, 0) // step for words in sources])
    return {
        f"{group * step + 1}-{(group + 1) * step} {units}": groups == group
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


def word_counts(sentences: Iterable[Words]) -> Counter[str]:
    return Counter(map(canonical, chain.from_iterable(sentences)))


def known_from(counts: Sequence[Mapping[str, int]]) -> Callable[[Pair], bool]:
    """A predicate: are all of a pair's words in `counts` (the source's, then any target's)?"""
    return lambda pair: all(
        canonical(word) in seen for words, seen in zip(pair, counts, strict=False) for word in words
    )


def without_unknown_words(
    sources: Sequence[Words], references: Sequence[Words], is_known: Callable[[Pair], bool]
) -> Subsets:
    """The (source, reference) pairs whose words are all known, if there are any."""
    known = np.array([is_known(pair) for pair in zip(sources, references, strict=True)])
    return {"no unknown words": known} if known.any() else {}
