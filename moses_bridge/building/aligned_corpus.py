"""A corpus as flat arrays of word ids, which take four bytes a word."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from moses_bridge.formats.alignment import Link

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Ragged:
    """Lists of unequal length, laid end to end."""

    values: Integers
    lengths: Integers

    @cached_property
    def starts(self) -> Integers:
        """Where each list begins in `values`, and last where they all end."""
        return np.concatenate(([0], np.cumsum(self.lengths)))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[Any]]:
        return (self.values[start:end].tolist() for start, end in pairwise(self.starts))

    def select(self, kept: Flags) -> "Ragged":
        return Ragged(self.values[np.repeat(kept, self.lengths)], self.lengths[kept])

    def part(self, first: int, end: int) -> "Ragged":
        return Ragged(self.values[self.starts[first] : self.starts[end]], self.lengths[first:end])


@dataclass(frozen=True)
class EncodedText:
    """Sentences as indices into `words`."""

    words: Sequence[str]
    sentences: Ragged

    @classmethod
    def of(cls, sentences: Iterable[Sequence[str]]) -> Self:
        ids: dict[str, int] = {}
        values, lengths = array("i"), array("i")
        for sentence in sentences:
            values.extend([ids.setdefault(word, len(ids)) for word in sentence])
            lengths.append(len(sentence))
        return cls(list(ids), Ragged(np.asarray(values), np.asarray(lengths)))

    def __len__(self) -> int:
        return len(self.sentences)

    def __iter__(self) -> Iterator[tuple[str, ...]]:
        return (tuple(map(self.words.__getitem__, ids)) for ids in self.sentences)

    def select(self, kept: Flags) -> "EncodedText":
        """The sentences flagged in `kept`, without the words that only the others hold."""
        sentences = self.sentences.select(kept)
        occurs = np.zeros(len(self.words), bool)
        occurs[sentences.values] = True
        words = [self.words[index] for index in np.flatnonzero(occurs).tolist()]
        new_ids = np.cumsum(occurs, dtype=np.int32) - 1
        return EncodedText(words, Ragged(new_ids[sentences.values], sentences.lengths))

    def respelled(self, spellings: Sequence[str], vocabulary: Sequence[str]) -> "EncodedText":
        """The text with each of `words` spelled anew, and numbered as in `vocabulary`."""
        ids = {word: index for index, word in enumerate(vocabulary)}
        new_ids = np.array([ids[word] for word in spellings], np.int32)
        sentences = Ragged(new_ids[self.sentences.values], self.sentences.lengths)
        return EncodedText(vocabulary, sentences)


def encode_links(alignment: Iterable[Iterable[Link]]) -> Ragged:
    """Each sentence pair's distinct links, as rows of (source position, target position)."""
    values, lengths = array("i"), array("i")
    for links in alignment:
        distinct = sorted(set(links))
        values.extend([position for link in distinct for position in link])
        lengths.append(len(distinct))
    return Ragged(np.asarray(values).reshape(-1, 2), np.asarray(lengths))


@dataclass(frozen=True)
class AlignedCorpus:
    """Sentence pairs as word ids, and the links of each."""

    source: Ragged
    target: Ragged
    links: Ragged

    def batches(self, words: int) -> Iterator["AlignedCorpus"]:
        """Consecutive parts of about `words` words, both sides together."""
        ends = self.source.starts + self.target.starts
        bounds = np.searchsorted(ends, np.arange(0, ends[-1], words))
        for first, end in pairwise(sorted({*bounds.tolist(), len(self.source)})):
            yield AlignedCorpus(
                *(part.part(first, end) for part in (self.source, self.target, self.links))
            )

    def flat_links(self) -> tuple[Integers, Integers]:
        """The two ends of each link, as indices into `source.values` and `target.values`."""
        return (
            self.links.values[:, 0] + np.repeat(self.source.starts[:-1], self.links.lengths),
            self.links.values[:, 1] + np.repeat(self.target.starts[:-1], self.links.lengths),
        )
