"""Training Cho's model on the distinct pairs of a phrase table."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder, partial_folder
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.models.storage import (
    ModelManifest,
    ModelSide,
    new_model,
    read_manifest,
)
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.table_sample import MAX_PAIRS, PairSample
from phrase_scorer.training.trainer import TrainingRun, fit, text_version_for
from phrase_scorer.training.training_folder import (
    check_model_folder,
    discard_aside,
    holds_run,
    is_trained,
    run_aside,
    train_aside,
)

log = logging.getLogger(__name__)


@dataclass
class PhraseTraining:
    """Trains models of either direction on one table, which it reads at most once."""

    table: StrPath
    reading: ReadOptions
    factors: Factors
    recipes: Sequence[Recipe]
    """New runs follow the first. A run that was begun with another is kept, and finished."""
    run: TrainingRun
    overwrite: bool = False
    _fingerprints: dict[Recipe, str] = field(default_factory=dict)
    _lines: int | None = None
    _data: tuple[list[ModelSide], list[IdSequences]] | None = None

    def check(self, folders: Mapping[Path, bool]) -> bool:
        """Refuse a folder that holds other work. Returns whether any model needs training."""
        manifests = self._manifests(folders)
        for folder, manifest in manifests.items():
            check_model_folder(folder, manifest, self.overwrite)
        return not all(is_trained(folder, manifest) for folder, manifest in manifests.items())

    def train_all(self, folders: Mapping[Path, bool]) -> int | None:
        """Train a model in each folder; True means inverse. Returns the table's lines, if read."""
        for folder, manifest in self._manifests(folders).items():
            check_model_folder(folder, manifest, self.overwrite)
            if is_trained(folder, manifest):
                log.info(f"Reusing {folder}, which was trained on this table with these settings.")
                discard_aside(partial_folder(folder))
            else:
                train_aside(folder, manifest, partial(self._fit, manifest), partial_folder(folder))
        self._data = None  # free the pairs before scoring begins
        return self._lines

    def _manifests(self, folders: Mapping[Path, bool]) -> dict[Path, ModelManifest]:
        return {folder: self._manifest_for(folder, inverse) for folder, inverse in folders.items()}

    def _manifest_for(self, folder: Path, inverse: bool) -> ModelManifest:
        for place, recipe in product((run_aside(partial_folder(folder)), folder), self.recipes[1:]):
            with suppress(InputError):  # no model is there
                is_alike = read_manifest(place).recipe == recipe
                if is_alike and holds_run(place, manifest := self._manifest(recipe, inverse)):
                    return manifest
        return self._manifest(self.recipes[0], inverse)

    def _manifest(self, recipe: Recipe, inverse: bool) -> ModelManifest:
        if recipe not in self._fingerprints:
            settings = [recipe, self.factors, self.reading.encoding, self.run.seed]
            self._fingerprints[recipe] = fingerprint([self.table], settings)
        return ModelManifest(
            recipe=recipe,
            unit="phrase",
            inverse=inverse,
            fingerprint=fingerprint([], [self._fingerprints[recipe], inverse]),
            max_minutes=self.run.max_minutes,
        )

    def _read(self, first_version: bool) -> tuple[list[ModelSide], list[IdSequences]]:
        """The vocabularies and the encoded pairs, source side first. All the recipes share them."""
        longest, vocabulary = self.recipes[0].training.max_length, self.recipes[0].vocabulary
        sample = PairSample(self._batches(), self.run.seed, longest)
        self._lines = sample.lines
        if not len(sample):
            cause = f"no pair has 1 to {longest} words on each side to train on"
            raise InputError(cause, self.table, cure="Give --model, or --set max_length=N.")
        which = "a sample of " if len(sample) == MAX_PAIRS else ""
        log.info(f"Training on {which}{len(sample):,} distinct pairs from {sample.lines:,} lines.")
        sides = EncodedText.of(sample.side(0)), EncodedText.of(sample.side(1))
        vocabularies = learn_vocabularies(*sides, vocabulary, not first_version)
        encoded = list(map(IdSequences.encoding, sides, vocabularies))
        return [ModelSide(vocabulary) for vocabulary in vocabularies], encoded

    def _batches(self) -> Iterator[PairBatch]:
        with progress("Reading", "lines") as bar:
            for rows in read_rows(self.table, self.reading):
                yield self.factors.pairs(rows.pairs, rows.lines, self.table)
                bar.update(len(rows.lines))

    def _fit(self, manifest: ModelManifest, work: WorkFolder) -> None:
        self._data = self._data or self._read(text_version_for(work.path, manifest) == 1)
        sides, encoded = self._data
        if manifest.inverse:
            sides, encoded = sides[::-1], encoded[::-1]
        fit(new_model(manifest, *sides), Corpus(*encoded), None, self.run, work)
