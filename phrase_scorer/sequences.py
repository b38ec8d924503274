"""Id sequences of uneven length: stored flat, and padded into batches."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phrase_scorer.vocabulary import END

Indices = NDArray[np.int64]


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

    def __len__(self) -> int:
        return len(self.lengths)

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
    cuts, rows, widest = [], 0, 0
    for position, width in enumerate(widths[order].tolist()):
        rows, widest = rows + 1, max(widest, width)
        if rows > 1 and rows * widest > area:
            cuts.append(position)
            rows, widest = 1, width
    return np.split(order, cuts) if len(order) else []
