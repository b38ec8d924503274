"""Dividing pairs into batches that suit the device, and smaller ones if its memory runs out."""

import logging
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray

from moses_bridge.core.errors import RunError
from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.devices import has_fast_int8
from phrase_scorer.inference.cho_engine import ChoEngine
from phrase_scorer.inference.rnnsearch_engine import RnnSearchEngine
from phrase_scorer.inference.trie import Engine
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.sequences import IdSequences, split_by_area

log = logging.getLogger(__name__)

# Batch size as pairs times longest length: small for a CPU's cache, large to keep a GPU busy.
_BATCH_AREA = {"cpu": 12_000, "cuda": 400_000}


class Batcher:
    """Scores pairs in batches. `fast` skips the softmax's normaliser, and may multiply in int8."""

    def __init__(self, network: StepModel, fast: bool, area: int | None = None) -> None:
        self._area = area or _BATCH_AREA[network.device.type]
        self._engine = Engine(network, not fast)
        if type(network) is Cho and network.device.type == "cpu":
            self._engine = ChoEngine(network, not fast, int8=fast and has_fast_int8())
        elif type(network) is RnnSearch and network.word_cell and network.device.type == "cpu":
            self._engine = RnnSearchEngine(network, not fast)

    def score(
        self, sources: IdSequences, targets: IdSequences
    ) -> Iterator[tuple[Integers, NDArray[np.float32]]]:
        """Batches of (row numbers, per-id scores)."""
        widths = np.maximum(sources.lengths, targets.lengths)
        waiting = split_by_area(self._engine.order(sources), widths, self._area)[::-1]
        while waiting:
            rows = waiting.pop()
            try:
                scores = self._engine.score(sources.matrix(rows), targets.matrix(rows))
            except torch.OutOfMemoryError:
                self._shrink(len(rows), int(widths[rows].max()))
                rest = np.concatenate([rows, *waiting[::-1]])
                waiting = split_by_area(rest, widths, self._area)[::-1]
            else:
                yield rows, scores

    def _shrink(self, rows: int, width: int) -> None:
        if rows == 1:
            cure = "Free it, or use --device cpu."
            raise RunError(f"the GPU has too little memory for a single pair. {cure}") from None
        self._area = min(self._area, rows * width // 2)
        log.warning("The GPU ran out of memory, so batches are smaller from here on.")
