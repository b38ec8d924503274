"""The training loop: updates, validation, early stopping and checkpoints."""

import logging
import math
import time
from typing import cast

import torch

from moses_bridge.core.ragged import Integers
from moses_bridge.io.progress import progress
from moses_bridge.io.work_folder import WorkFolder
from phrase_scorer.compute.devices import flushed_denormals, move_to
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.description import has_other_sides, save_description
from phrase_scorer.models.model_folder import CHECKPOINT, WEIGHTS
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.step_model import TrainableModel
from phrase_scorer.models.storage import StoredModel, save_tensors
from phrase_scorer.text.sequences import split_by_area
from phrase_scorer.training.batching import Corpus, epoch_batches
from phrase_scorer.training.gradients import Gradients, GradientThreads, gradient_threads, reseed
from phrase_scorer.training.initialisation import initialise
from phrase_scorer.training.lexical_start import start_from_counts
from phrase_scorer.training.losses import target_features
from phrase_scorer.training.training_folder import (
    CURVE,
    Point,
    Position,
    load_checkpoint,
    save_checkpoint,
    write_curve,
)
from phrase_scorer.training.training_run import TrainingRun
from phrase_scorer.training.updater import Updater, rate_factor

log = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 60.0
_MAX_VALIDATION_GAP = 1000


def fit(
    model: StoredModel,
    data: Corpus,
    dev: Corpus | None,
    run: TrainingRun,
    work: WorkFolder,
    gradients: type[Gradients] = Gradients,
) -> None:
    """Write the description of one of our own models into `work`, and train it there."""
    if (work.path / CHECKPOINT).exists() and has_other_sides(work.path, model):
        log.warning("Training begins again, as this release prepares the text in another way.")
        work.restart([CHECKPOINT, CURVE, WEIGHTS])
    save_description(model, work.path)
    network, config = cast(NetworkModel, model.network), model.manifest.recipe.training
    fit_network(network, config, data, dev, run, work, gradients)


def fit_network(
    network: TrainableModel,
    config: TrainingConfig,
    data: Corpus,
    dev: Corpus | None,
    run: TrainingRun,
    work: WorkFolder,
    gradients: type[Gradients],
) -> None:
    """Train in `work`, which holds the best weights so far and a checkpoint."""
    move_to(network, run.resources.device)
    # A pretrained network's dropout draws from torch's own generator, which threads cannot share.
    is_ours = isinstance(network, NetworkModel)
    shared = is_ours and gradients.uses_threads and network.device.type == "cpu"
    with gradient_threads(run.resources.threads, shared) as threads:
        _Trainer(gradients(network, config, data, run.seed), dev, run, work, threads).train()


class _Trainer:
    """Runs the updates of one training run.

    Batches and dropout depend only on the seed, the update's number and the number of threads, so a
    resumed run equals an uninterrupted one. With `max_minutes` the schedule also follows the clock,
    which varies.
    """

    def __init__(
        self,
        gradients: Gradients,
        dev: Corpus | None,
        run: TrainingRun,
        work: WorkFolder,
        threads: GradientThreads,
    ) -> None:
        self._threads = threads
        self._gradients = gradients
        self._network = gradients.network
        self._config = config = gradients.config
        self._data = data = gradients.data
        self._dev = dev
        self._work = work
        self._seed = seed = run.seed
        self._max_seconds = 60 * (run.max_minutes or math.inf)
        per_epoch = len(epoch_batches(data, config, seed, 0))
        self._budget = min(math.ceil(config.epochs * per_epoch), config.updates or 1 << 62)
        self._validation_gap = min(per_epoch, _MAX_VALIDATION_GAP)
        self._per_epoch = per_epoch
        self._position = Position()
        self._closing_seconds = 0.0  # the time to reserve for the last validation

    def train(self) -> None:
        device = self._network.device
        gpus = [device] if device.type == "cuda" else []
        with torch.random.fork_rng(devices=gpus), flushed_denormals():
            self._loop(self._start())
        position = self._position
        log.info(
            f"Trained for {position.update:,} updates ({position.update / self._per_epoch:.1f} "
            f"epochs) in {position.seconds:,.0f} s, {position.words / position.seconds:,.0f} "
            "target ids a second."
        )

    def _start(self) -> Updater:
        reseed(self._network.device, self._seed)
        if isinstance(self._network, NetworkModel):
            initialise(self._network, self._config)
        has_best = self._work.has(WEIGHTS) or not (self._work.path / CURVE).exists()
        resumes = self._work.has(CHECKPOINT) and has_best
        is_lexical = self._config.initialisation == "lexical"
        if isinstance(self._network, Cho) and is_lexical and not resumes:
            start_from_counts(self._network, self._data, self._seed)
        updater = Updater(self._network, self._config)
        if resumes:
            tensors, self._position = load_checkpoint(self._work.path)
            updater.restore(tensors)
            log.info(f"Resuming training at update {self._position.update:,}.")
        else:
            save_checkpoint(self._work, updater.state(), self._position)
        return updater

    def _loop(self, updater: Updater) -> None:
        position = self._position
        began = time.monotonic() - position.seconds
        saved_at = position.seconds
        batches = epoch_batches(self._data, self._config, self._seed, position.epoch)
        with progress("Training", "updates", self._budget, position.update) as bar:
            while True:
                if position.batch == len(batches):
                    position.epoch, position.batch = position.epoch + 1, 0
                    batches = epoch_batches(self._data, self._config, self._seed, position.epoch)
                self._update(updater, batches[position.batch])
                position.batch += 1
                position.seconds = time.monotonic() - began
                bar.total = round(position.update / min(self._spent(), 1))
                bar.update()
                is_last = self._spent() >= 1
                is_due = position.update % self._validation_gap == 0
                if is_last or is_due:
                    self._validate(updater)
                    self._closing_seconds = 2 * (time.monotonic() - began - position.seconds)
                if is_last or self._has_stalled():
                    return
                if position.seconds - saved_at >= CHECKPOINT_SECONDS:
                    save_checkpoint(self._work, updater.state(), position)
                    saved_at = position.seconds

    def _spent(self) -> float:
        """The share of the budget that is used, in updates or in time, whichever is more."""
        seconds = self._position.seconds + self._closing_seconds
        return max(self._position.update / self._budget, seconds / self._max_seconds)

    def _has_stalled(self) -> bool:
        best, curve = self._position.best, self._position.curve
        if best is None or len(curve) - 1 - curve.index(best) < self._config.patience:
            return False
        log.info(f"Stopping early: the best dev loss was at update {best.update:,}.")
        return True

    def _update(self, updater: Updater, rows: Integers) -> None:
        position = self._position
        epoch = position.update / self._per_epoch
        factor = rate_factor(self._config, self._spent(), epoch, position.update + 1)
        position.update += 1
        position.recent_loss += self._gradients.compute(position.update, rows, self._threads)
        updater.update(position.update, factor, self._threads)
        words = self._data.words(rows)
        position.words += words
        position.recent_words += words

    def _validate(self, updater: Updater) -> None:
        position = self._position
        dev_loss = None
        if self._dev is not None:
            with updater.using_average():
                dev_loss = self._loss(self._dev)
        train_loss = position.recent_loss / position.recent_words
        epoch = position.update / self._per_epoch
        point = Point(position.update, epoch, position.seconds, train_loss, dev_loss)
        position.curve.append(point)
        position.recent_loss, position.recent_words = 0.0, 0
        if position.best is point:
            with self._work.making(WEIGHTS) as file, updater.using_average():
                save_tensors(self._network.stored_weights(), file)
        write_curve(self._work.path, position.curve)
        if dev_loss is not None:
            log.info(
                f"Epoch {epoch:.1f}, {position.seconds:,.0f} s: training loss {train_loss:.3f}, "
                f"dev loss {dev_loss:.3f}{' (best)' if position.best is point else ''}"
            )

    def _loss(self, corpus: Corpus) -> float:
        @torch.no_grad()
        def of_batch(rows: Integers) -> float:
            batch = corpus.padded(rows, self._network.device)
            features, words = target_features(self._network, *batch)
            every_row = torch.arange(len(words), device=words.device)
            return -self._network.pick(features, every_row, words).sum().item()

        self._network.eval()
        batches = split_by_area(corpus.widths.argsort(kind="stable"), corpus.widths, 3000)
        return sum(self._threads.map(of_batch, batches)) / int(corpus.target.lengths.sum())
