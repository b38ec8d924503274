"""Sentences or phrases as arrays of word numbers, so that work on a word is done only once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

import numpy as np

from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.core.words import Pair, Words


@dataclass(frozen=True, eq=False)
class EncodedText(Sequence[Words]):
    """A list of sentences or phrases. `ids` holds each one as indices into `words`."""

    words: Sequence[str]
    ids: Ragged

    @classmethod
    def of(cls, sentences: Iterable[Words]) -> Self:
        if isinstance(sentences, cls):
            return sentences
        numbers: defaultdict[str, int] = defaultdict(count().__next__)
        ids = Ragged.of(map(numbers.__getitem__, sentence) for sentence in sentences)
        return cls(list(numbers), ids)

    @property
    def lengths(self) -> Integers:
        return self.ids.lengths

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, row: Any) -> Any:
        return tuple(map(self.words.__getitem__, self.ids[row]))

    def __iter__(self) -> Iterator[Words]:
        return map(self.__getitem__, range(len(self)))

    def counts(self) -> Integers:
        """How often each of `words` occurs."""
        return np.bincount(self.ids.values, minlength=len(self.words))

    def total(self, value: Callable[[str], int]) -> Integers:
        """For each sentence, the sum of its words' values."""
        values = np.fromiter(map(value, self.words), np.int64, len(self.words))
        return np.diff(np.concatenate([[0], np.cumsum(values[self.ids.values])])[self.ids.starts])

    def texts(self) -> list[str]:
        """Each sentence's words, joined by spaces."""
        spelt = np.array([*(f" {word}" for word in self.words), "\n"], object)
        tokens = spelt[np.insert(self.ids.values, self.ids.starts[1:], len(self.words))]
        return [line[1:] for line in "".join(tokens.tolist()).split("\n")[:-1]]

    def respelled(self, spelling: Callable[[str], str]) -> Self:
        """Change each word's spelling but not its number, so `words` may then hold repeats."""
        return replace(self, words=list(map(spelling, self.words)))

    def renumbered(self, words: Iterable[str]) -> Self:
        """The same text, with its words numbered by their first occurrence in `words`."""
        numbers = {word: number for number, word in enumerate(dict.fromkeys(words))}
        new_ids = np.array([numbers[word] for word in self.words], np.int32)
        return type(self)(list(numbers), Ragged(new_ids[self.ids.values], self.lengths))

    def select(self, kept: Mask) -> Self:
        """The sentences that `kept` marks, without the words that only the others hold."""
        ids = self.ids.select(kept)
        occurs = np.zeros(len(self.words), bool)
        occurs[ids.values] = True
        words = [self.words[index] for index in np.flatnonzero(occurs).tolist()]
        new_ids = np.cumsum(occurs, dtype=np.int32) - 1
        return type(self)(words, Ragged(new_ids[ids.values], ids.lengths))


@dataclass(frozen=True, eq=False)
class PairBatch(Sequence[Pair]):
    """A sequence of pairs. A scorer may use the arrays of its two sides, which is faster."""

    sources: EncodedText
    targets: EncodedText

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> "PairBatch":
        if isinstance(pairs, PairBatch):
            return pairs
        return cls(*(EncodedText.of(pair[side] for pair in pairs) for side in (0, 1)))

    def __len__(self) -> int:
        return len(self.sources)

    def __getitem__(self, row: Any) -> Any:
        if isinstance(row, slice):
            return [self[index] for index in range(len(self))[row]]
        return self.sources[row], self.targets[row]

    def __iter__(self) -> Iterator[Pair]:
        return map(self.__getitem__, range(len(self)))

    def select(self, kept: Mask) -> Self:
        return type(self)(self.sources.select(kept), self.targets.select(kept))
