"""The forward and backward pass over one batch."""

import numpy as np
import torch

from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.text.sequences import Indices
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.losses import output_loss, target_features
from phrase_scorer.training.precision import WorkingCopy


class Gradients:
    """Leaves on `network` the gradient of a batch's mean loss."""

    def __init__(
        self, network: NetworkModel, config: TrainingConfig, data: Corpus, seed: int
    ) -> None:
        self.network = network
        self._working = WorkingCopy(network, config)
        self._config = config
        self._data = data
        self._seed = seed

    def find(self, update: int, rows: Indices) -> float:
        """Returns the summed loss."""
        return self.find_share(update, rows, 0, 1)

    def find_share(self, update: int, rows: Indices, share: int, shares: int) -> float:
        """The same for every `shares`-th row. The shares' gradients add up to the batch's."""
        own, network = rows[share::shares], self._working.network
        if not len(own):
            return 0.0
        reseed(network.device, self._seed, update, share)
        network.train()
        self._working.take_weights()
        features, words = target_features(network, *self._data.padded(own, network.device))
        loss = output_loss(network.softmax, features, words, self._config)
        per_word = self._config.loss_per == "word"
        (loss / (self._data.words(rows) if per_word else len(rows))).backward()
        self._working.hand_over_gradients()
        return loss.item()


def reseed(device: torch.device, *numbers: int) -> None:
    """Make torch's random numbers depend on these alone."""
    seed = int(np.random.SeedSequence(numbers).generate_state(1)[0])
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(seed)
