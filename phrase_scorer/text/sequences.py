"""Id sequences of uneven length: stored flat, and padded into batches."""

from array import array
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moses_bridge.core.encoded_text import Phrases
from phrase_scorer.text.vocabulary import END, Vocabulary

Indices = NDArray[np.int64]

_SORTED_IDS = 8


class Padded(NamedTuple):
    """A batch. Each row ends with END, which `lengths` counts, and is then padded with END."""

    ids: Tensor  # [rows, width]
    lengths: Tensor  # [rows]

    @property
    def mask(self) -> Tensor:
        """True at real positions, `[rows, width]`."""
        return torch.arange(self.ids.shape[1], device=self.ids.device) < self.lengths[:, None]


class Ragged:
    """Many sequences in one array of four bytes an id. END is appended to each."""

    def __init__(self, ids: NDArray[np.int32], lengths: Indices) -> None:
        self._ids = ids
        self._starts = np.cumsum(lengths) - lengths
        self.lengths = lengths

    @classmethod
    def of(cls, sequences: Iterable[Sequence[int]]) -> Self:
        ids, lengths = array("i"), array("q")
        for sequence in sequences:
            ids.extend(sequence)
            ids.append(END)
            lengths.append(len(sequence) + 1)
        return cls(np.array(ids, np.int32), np.array(lengths, np.int64))

    @classmethod
    def encoding(cls, phrases: Phrases, vocabulary: Vocabulary, backwards: bool = False) -> Self:
        """`of(map(vocabulary.encode, phrases))`, with one look-up for each distinct word."""
        spelt = list(map(vocabulary.word_ids, phrases.words))
        sizes = np.fromiter(map(len, spelt), np.int64, len(spelt))
        pieces = np.fromiter(chain.from_iterable(spelt), np.int32)
        counts = sizes[phrases.ids]
        bounds = np.concatenate([[0], np.cumsum(counts)])
        shifts = (np.cumsum(sizes) - sizes)[phrases.ids] - bounds[:-1]
        ids = pieces[np.repeat(shifts, counts) + np.arange(bounds[-1])]
        ends = bounds[np.cumsum(phrases.lengths)]
        lengths = np.diff(ends, prepend=0)
        if backwards:
            ids = ids[np.repeat(2 * ends - lengths - 1, lengths) - np.arange(len(ids))]
        return cls(np.insert(ids, ends, END), lengths + 1)

    def __len__(self) -> int:
        return len(self.lengths)

    def alphabetical(self) -> Indices:
        """The rows in a stable order of their first few ids."""
        last = self._starts + self.lengths - 1
        places = reversed(range(_SORTED_IDS))
        return np.lexsort([self._ids[np.minimum(self._starts + place, last)] for place in places])

    def matrix(self, rows: Indices) -> Indices:
        """The chosen sequences, `[rows, longest]`. Repeating each one's END pads it."""
        lengths = self.lengths[rows, None]
        positions = np.minimum(np.arange(lengths.max()), lengths - 1)
        return self._ids[self._starts[rows, None] + positions].astype(np.int64)

    def padded(self, rows: Indices, device: torch.device) -> Padded:
        ids, lengths = torch.from_numpy(self.matrix(rows)), torch.from_numpy(self.lengths[rows])
        return Padded(ids.to(device), lengths.to(device))


def pad(sequences: Sequence[Sequence[int]], device: torch.device) -> Padded:
    return Ragged.of(sequences).padded(np.arange(len(sequences)), device)


def split_by_area(order: Indices, widths: Indices, area: int) -> list[Indices]:
    """Cut `order` into runs whose rows times greatest width stay within `area`, or hold one row."""
    ordered, runs, start = widths[order], [], 0
    while start < len(order):
        widest = np.maximum.accumulate(ordered[start : start + area // max(ordered[start], 1)])
        rows = max(int((widest * np.arange(1, len(widest) + 1) <= area).sum()), 1)
        runs.append(order[start : start + rows])
        start += rows
    return runs
