"""Dividing work into batches that suit the device, and smaller ones if its memory runs out."""

import logging
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from moses_bridge.core.errors import RunError
from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.devices import has_fast_int8
from phrase_scorer.inference.engines import ChoEngine, RnnSearchEngine
from phrase_scorer.inference.trie import Engine
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.sequences import IdSequences, split_by_area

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


class Batcher:
    """Scores pairs in batches. `fast` multiplies in int8 where that is quicker than float32."""

    def __init__(self, network: StepModel, fast: bool, size: BatchSize | None = None) -> None:
        self._size = size or BatchSize(network, cpu_area=12_000, position_bytes=10_000)
        self._engine = Engine(network)
        is_cpu, int8 = network.device.type == "cpu", False
        if is_cpu and type(network) is Cho:
            int8 = fast and has_fast_int8()
            self._engine = ChoEngine(network, int8)
        elif is_cpu and type(network) is RnnSearch and network.word_cell:
            self._engine = RnnSearchEngine(network)
        if fast and not int8:
            log.warning(
                "--fast changes nothing here. Its int8 products need a model of the cho "
                "architecture, on a CPU with AVX-512 VNNI."
            )

    def score(
        self, sources: IdSequences, targets: IdSequences
    ) -> Iterator[tuple[Integers, NDArray[np.float32]]]:
        """Batches of (row numbers, per-id scores)."""

        def score_rows(rows: Integers) -> NDArray[np.float32]:
            return self._engine.score(sources.matrix(rows), targets.matrix(rows))

        widths = np.maximum(sources.lengths, targets.lengths)
        return self._size.map(score_rows, self._engine.order(sources), widths)
