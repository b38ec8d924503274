"""Many phrases as arrays over their distinct words, so that work on a word is done once."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.words import Pair, Words

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Phrases:
    """`ids` holds all phrases end to end, as positions in `words`."""

    words: Sequence[str]
    ids: Integers
    lengths: Integers

    @classmethod
    def of(cls, phrases: Iterable[Words]) -> Self:
        listed = list(phrases)
        tokens = list(chain.from_iterable(listed))
        numbers = {word: number for number, word in enumerate(dict.fromkeys(tokens))}
        ids = np.fromiter(map(numbers.__getitem__, tokens), np.int64, len(tokens))
        return cls(list(numbers), ids, np.fromiter(map(len, listed), np.int64, len(listed)))

    @cached_property
    def _bounds(self) -> Integers:
        return np.concatenate([[0], np.cumsum(self.lengths)])

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> Words:
        start, end = self._bounds[:-1][row], self._bounds[1:][row]
        return tuple(map(self.words.__getitem__, self.ids[start:end].tolist()))

    def counts(self) -> list[int]:
        """How often each of `words` occurs."""
        return np.bincount(self.ids, minlength=len(self.words)).tolist()

    def total(self, value: Callable[[str], int]) -> Integers:
        """For each phrase, the sum of its words' values."""
        values = np.fromiter(map(value, self.words), np.int64, len(self.words))
        return np.diff(np.concatenate([[0], np.cumsum(values[self.ids])])[self._bounds])

    def respelled(self, spelling: Callable[[str], str]) -> Self:
        return replace(self, words=list(map(spelling, self.words)))

    def texts(self) -> list[str]:
        """Each phrase's words, joined by spaces."""
        spelt = np.array([*(f" {word}" for word in self.words), "\n"], object)
        tokens = spelt[np.insert(self.ids, self._bounds[1:], len(self.words))]
        return [line[1:] for line in "".join(tokens.tolist()).split("\n")[:-1]]

    def select(self, kept: Mask) -> Self:
        used, ids = np.unique(self.ids[np.repeat(kept, self.lengths)], return_inverse=True)
        return type(self)([self.words[i] for i in used.tolist()], ids, self.lengths[kept])


@dataclass(frozen=True, eq=False)
class PairBatch(Sequence[Pair]):
    """A sequence of pairs to any scorer, and two `Phrases` to one that knows of them."""

    sources: Phrases
    targets: Phrases

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "PairBatch":
        if isinstance(pairs, PairBatch):
            return pairs
        return cls(Phrases.of(pair[0] for pair in pairs), Phrases.of(pair[1] for pair in pairs))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[each] for each in range(len(self))[row]]
        return self.sources[row], self.targets[row]

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, range(len(self)))

    def select(self, kept: Mask) -> Self:
        return type(self)(self.sources.select(kept), self.targets.select(kept))
