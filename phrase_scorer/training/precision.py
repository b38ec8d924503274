"""Forward and backward passes in bfloat16, on processors that multiply it natively."""

import copy
import os

import torch

from phrase_scorer.compute.devices import has_fast_bfloat16
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig


class WorkingCopy:
    """The network that gradients are taken from: the master itself, or a rounded copy of it.

    The master and the optimiser stay in float32, since single updates are too small for bfloat16.
    """

    def __init__(self, master: NetworkModel, config: TrainingConfig) -> None:
        is_reduced = config.precision == "bfloat16" or (
            config.precision == "auto" and has_fast_bfloat16(master.device)
        )
        if is_reduced:
            # oneDNN compiles a kernel for each shape. Few recur beyond their batch, and keeping
            # its default of 1,024 fragments the heap.
            os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
        self.network = copy.deepcopy(master).bfloat16() if is_reduced else master
        pairs = zip(master.parameters(), self.network.parameters(), strict=True)
        self._pairs = list(pairs) if is_reduced else []

    @torch.no_grad()
    def take_weights(self) -> None:
        for master, rounded in self._pairs:
            rounded.copy_(master)

    def hand_over_gradients(self) -> None:
        for master, rounded in self._pairs:
            if rounded.grad is not None:
                master.grad, rounded.grad = rounded.grad.float(), None
