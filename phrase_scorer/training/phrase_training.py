"""Training Cho's model on the distinct pairs of a phrase table."""

import logging
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from moses_bridge.core.encoded_text import PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.sharding.ledger import work_folder
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.models.storage import (
    MANIFEST,
    Model,
    ModelManifest,
    ModelSide,
    new_network,
    read_manifest,
    save_description,
)
from phrase_scorer.text.sequences import Ragged
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.table_sample import MAX_PAIRS, PairSample
from phrase_scorer.training.trainer import Trainer
from phrase_scorer.training.training_folder import (
    check_model_folder,
    clear,
    foreign_files,
    holds_same_run,
    is_finished,
)

log = logging.getLogger(__name__)


@dataclass
class PhraseTraining:
    """Trains models of either direction on one table, which it reads at most once."""

    table: StrPath
    reading: ReadOptions
    factors: Factors
    recipe: Recipe
    seed: int
    max_minutes: float | None
    threads: int | None
    device: str
    _lines: int | None = None

    def train_all(self, folders: Mapping[Path, bool]) -> int | None:
        """Train a model in each folder, inverse if so marked. Returns the lines read, if any."""
        for folder, inverse in folders.items():
            self._check(folder, inverse)
        for folder, inverse in folders.items():
            self._train(folder, inverse)
        vars(self).pop("_data", None)  # scoring needs the memory more
        return self._lines

    def _check(self, folder: Path, inverse: bool) -> None:
        """Refuse, before any work, a folder whose contents a new model must not replace."""
        check_model_folder(folder)
        if not (folder / MANIFEST).exists() or holds_same_run(folder, self._manifest(inverse)):
            return
        if read_manifest(folder).unit != "phrase" or foreign_files(folder):
            cause = "this folder holds something other than an earlier model of phrase-score"
            raise InputError(cause, folder, cure="Give --save-model another folder.")

    def _train(self, folder: Path, inverse: bool) -> None:
        """Leave a trained model in `folder`. An earlier one stays until the new one is whole."""
        manifest = self._manifest(inverse)
        if holds_same_run(folder, manifest):
            log.info(f"Reusing {folder}, which was trained on this table with these settings.")
            return
        with work_folder(folder) as work:
            new, old = work / "model", work / "replaced"
            new.mkdir(exist_ok=True)
            if not holds_same_run(new, manifest):
                clear(new)
            if not is_finished(new):
                self._fit(new, manifest)
            if folder.exists():
                shutil.rmtree(old, ignore_errors=True)
                folder.resolve().rename(old)
            new.rename(folder.resolve())

    def _manifest(self, inverse: bool) -> ModelManifest:
        return ModelManifest(
            recipe=self.recipe,
            unit="phrase",
            inverse=inverse,
            fingerprint=fingerprint([], [self._fingerprint, inverse]),
            max_minutes=self.max_minutes,
        )

    @cached_property
    def _fingerprint(self) -> str:
        settings = [self.recipe, self.factors, self.reading.encoding, self.seed]
        return fingerprint([self.table], settings)

    @cached_property
    def _data(self) -> tuple[list[ModelSide], list[Ragged]]:
        """The vocabularies and the encoded pairs, source side first."""
        sample = PairSample(self._batches(), self.seed, self.recipe.training.max_length)
        self._lines = sample.lines
        if not len(sample):
            cause = (
                f"no pair has 1 to {self.recipe.training.max_length} words on each side to train on"
            )
            raise InputError(cause, self.table, cure="Give --model, or --set max_length=N.")
        which = "a sample of " if len(sample) == MAX_PAIRS else ""
        log.info(f"Training on {which}{len(sample):,} distinct pairs from {sample.lines:,} lines.")
        vocabularies = learn_vocabularies(sample.side(0), sample.side(1), self.recipe.vocabulary)
        encoded = [Ragged.of(map(v.encode, sample.side(i))) for i, v in enumerate(vocabularies)]
        return [ModelSide(vocabulary) for vocabulary in vocabularies], encoded

    def _batches(self) -> Iterator[PairBatch]:
        with progress("Reading", "lines") as bar:
            for rows in read_rows(self.table, self.reading):
                yield self.factors.pairs(rows.pairs, rows.lines, self.table)
                bar.update(len(rows.lines))

    def _fit(self, folder: Path, manifest: ModelManifest) -> None:
        sides, encoded = self._data
        if manifest.inverse:
            sides, encoded = sides[::-1], encoded[::-1]
        network = new_network(manifest, *sides).to(find_device(self.device))
        save_description(Model(manifest, sides[0], sides[1], network), folder)
        seconds = None if self.max_minutes is None else 60 * self.max_minutes
        data = Corpus(encoded[0], encoded[1])
        with torch_threads(self.threads):
            Trainer(network, self.recipe.training, data, None, folder, self.seed, seconds).run()
