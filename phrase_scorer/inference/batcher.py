"""Dividing work into batches that suit the device, and smaller ones if its memory runs out."""

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch

from moses_bridge.core.errors import RunError
from moses_bridge.core.ragged import Integers
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.sequences import split_by_area

log = logging.getLogger(__name__)

Result = TypeVar("Result")

_MEMORY_SHARE = 0.25  # two threads feed a GPU, and each needs room to spare


class BatchSize:
    """A limit on a batch's area: its rows times its longest length.

    A CPU gets `cpu_area`. A GPU gets what fits beside the weights, at `position_bytes` a position.
    """

    def __init__(self, network: StepModel, cpu_area: int, position_bytes: int) -> None:
        self.area = cpu_area
        if network.device.type == "cuda":
            memory = torch.cuda.get_device_properties(network.device).total_memory
            memory -= sum(weight.nbytes for weight in network.parameters())
            self.area = int(memory * _MEMORY_SHARE / position_bytes)

    def map(
        self, work: Callable[[Integers], Result], order: Integers, widths: Integers
    ) -> Iterator[tuple[Integers, Result]]:
        """Each batch's rows and result. Running out of memory halves the limit for good."""
        waiting = split_by_area(order, widths, self.area)[::-1]
        while waiting:
            rows = waiting.pop()
            try:
                result = work(rows)
            except torch.OutOfMemoryError:
                self._halve(len(rows), int(widths[rows].max()))
                rest = np.concatenate([rows, *waiting[::-1]])
                waiting = split_by_area(rest, widths, self.area)[::-1]
            else:
                yield rows, result

    def _halve(self, rows: int, width: int) -> None:
        if rows == 1:
            cure = "Free it, or use --device cpu."
            raise RunError(f"the GPU has too little memory for a single line. {cure}") from None
        self.area = min(self.area, rows * width // 2)
        log.warning("The GPU ran out of memory, so batches are smaller from here on.")
