"""A batch of id sequences, as the networks take it."""

from typing import NamedTuple

import torch
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.text.sequences import IdSequences


class Padded(NamedTuple):
    """Each row ends with END, which `lengths` counts, and is then padded with END."""

    ids: Tensor  # [rows, width]
    lengths: Tensor  # [rows]

    @classmethod
    def of(cls, sequences: IdSequences, rows: Integers, device: torch.device) -> "Padded":
        arrays = sequences.matrix(rows), sequences.lengths[rows]
        return cls(*(torch.from_numpy(array).to(device) for array in arrays))

    @property
    def mask(self) -> Tensor:
        """True at real positions, `[rows, width]`."""
        return torch.arange(self.ids.shape[1], device=self.ids.device) < self.lengths[:, None]
