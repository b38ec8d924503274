"""The forward and backward pass over one batch."""

import copy
import os

import numpy as np
import torch

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.devices import has_fast_bfloat16
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.losses import output_loss, target_features


class Gradients:
    """Computes the gradient of a batch's mean loss, and leaves it in the weights' `grad`."""

    def __init__(
        self, network: NetworkModel, config: TrainingConfig, data: Corpus, seed: int
    ) -> None:
        self.network = network
        self._working = _WorkingCopy(network, config)
        self.config = config
        self.data = data
        self._seed = seed

    def find(self, update: int, rows: Integers) -> float:
        """Backpropagate the batch `rows` of update number `update`, and return its summed loss."""
        return self.find_share(update, rows, 0, 1)

    def find_share(self, update: int, rows: Integers, share: int, shares: int) -> float:
        """Like `find`, on every `shares`-th row. The shares' gradients add up to the batch's."""
        own, network = rows[share::shares], self._working.network
        if not len(own):
            return 0.0
        reseed(network.device, self._seed, update, share)
        network.train()
        self._working.take_weights()
        own = np.tile(own, 2) if self.config.r_drop else own
        features, words = target_features(network, *self.data.padded(own, network.device))
        loss = output_loss(network.softmax, features, words, self.config)
        per_word = self.config.loss_per == "word"
        (loss / (self.data.words(rows) if per_word else len(rows))).backward()
        self._working.hand_over_gradients()
        return loss.item()


def reseed(device: torch.device, *numbers: int) -> None:
    """Seed torch's random generators from `numbers` alone."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)


class _WorkingCopy:
    """The network that gradients are taken from: the master itself, or its bfloat16 copy.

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
