"""Many integer sequences of unequal length in one array."""

from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer[Any]]
Reals = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]


def spread(starts: Integers, stops: Integers) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The ranges from each start up to its stop, end to end, and their bounds in that array."""
    lengths = stops - starts
    bounds = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=bounds[1:])
    return np.arange(bounds[-1]) + (starts - bounds[:-1]).repeat(lengths), bounds


def stretches(starts: Integers, size: int) -> Iterator[tuple[int, int]]:
    """Cut the rows that have these `Ragged.starts` into (first, end) of about `size` values."""
    bounds = np.searchsorted(starts, np.arange(0, starts[-1], size))
    return pairwise(sorted({0, *bounds.tolist(), len(starts) - 1}))


@dataclass(frozen=True, eq=False)
class Ragged:
    """`values` holds the sequences end to end, and `lengths` says how long each one is."""

    values: Integers
    lengths: Integers

    @classmethod
    def of(cls, sequences: Iterable[Iterable[int]]) -> Self:
        """Collect a stream of sequences, in four bytes for each value."""
        values, ends = array("i"), array("q", [0])
        for sequence in sequences:
            values.extend(sequence)
            ends.append(len(values))
        return cls(np.asarray(values), np.diff(ends))

    @cached_property
    def starts(self) -> Integers:
        """Where each sequence begins in `values`, followed by where the last one ends."""
        return np.concatenate(([0], np.cumsum(self.lengths)))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, row: int) -> list[Any]:
        return self.values[self.starts[:-1][row] : self.starts[1:][row]].tolist()

    def __iter__(self) -> Iterator[list[Any]]:
        return (self.values[start:end].tolist() for start, end in pairwise(self.starts))

    def select(self, kept: Mask) -> "Ragged":
        return Ragged(self.values[np.repeat(kept, self.lengths)], self.lengths[kept])

    def joined(self, other: "Ragged") -> Self:
        values = np.concatenate([self.values, other.values])
        return type(self)(values, np.concatenate([self.lengths, other.lengths]))

    def part(self, first: int, end: int) -> "Ragged":
        return Ragged(self.values[self.starts[first] : self.starts[end]], self.lengths[first:end])

    def parts(self, size: int) -> Iterator["Ragged"]:
        """Consecutive parts of about `size` values."""
        return starmap(self.part, stretches(self.starts, size))
