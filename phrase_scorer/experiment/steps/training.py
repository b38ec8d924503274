"""Building the phrase-based system, training the networks, and copying pretrained ones."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from moses_bridge.building.align import LONGEST_SENTENCE
from moses_bridge.building.build_system import build_system
from moses_bridge.core.errors import InputError
from moses_bridge.formats.ini.ini_paths import named_files, with_path
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors
from moses_bridge.sharding.placement import Resources
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.settings import ModelSettings
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    INI,
    MODEL,
    SOURCE,
    TARGET,
    pipeline_of,
    reading_copies,
    sentences_of,
)
from phrase_scorer.models.architectures import phrase_recipes
from phrase_scorer.pretrained.copies import styles_of, write_copy
from phrase_scorer.training.checkpoint import read_curve
from phrase_scorer.training.phrase_training import PhraseTraining
from phrase_scorer.training.train import train
from phrase_scorer.training.trainer import TrainingRun


class BuildSystem(Step, frozen=True):
    text: Path
    alignment: Path | None
    lm_text: list[Path]
    order: int
    seed: int
    extra_text: list[Path] | None = None
    max_phrase_length: int = 7
    reordering: bool = True
    is_clean: bool = False  # long pairs have been dropped already, by the user's units

    @reading_copies()
    def run(self, folder: Path, device: str) -> None:
        built = build_system(
            self.text / SOURCE,
            self.text / TARGET,
            folder,
            alignment=self.alignment,
            lm_text=self.lm_text,
            extra_text=self.extra_text or (),
            order=self.order,
            max_phrase_length=self.max_phrase_length,
            max_length=LONGEST_SENTENCE if self.is_clean else None,
            reordering=self.reordering,
            seed=self.seed,
            max_words=CHECKED.max_words,
            overwrite=True,
        )
        ini = MosesIni.read(built)
        for named in list(named_files(ini)):  # relative paths, so that the folder can be moved
            ini = with_path(ini, named, Path(named.path).name)
        ini.write(folder / INI)


class _Training(Step, frozen=True):
    def earlier_seconds(self, folder: Path) -> float:
        with suppress(InputError, ValueError, IndexError):  # a missing or damaged curve
            return read_curve(folder / MODEL)[-1].seconds
        return 0.0


class TrainOnText(_Training, frozen=True):
    model: ModelSettings
    text: Path
    dev: Path
    seed: int

    @reading_copies()
    def run(self, folder: Path, device: str) -> None:
        train(
            output=folder / MODEL,
            source=self.text / SOURCE,
            target=self.text / TARGET,
            dev_source=self.dev / SOURCE,
            dev_target=self.dev / TARGET,
            seed=self.seed,
            overwrite=True,
            device=device,
            max_words=CHECKED.max_words,
            architecture=self.model.architecture,
            preset=self.model.recipe,  # the user's part of its settings has been checked
            inverse=self.model.inverse,
            right_to_left=self.model.right_to_left,
            max_minutes=self.model.max_minutes,
        )


class TrainOnTable(_Training, frozen=True):
    table: Path
    preset: str
    settings: dict[str, Any]
    seed: int

    def run(self, folder: Path, device: str) -> None:
        recipes = phrase_recipes(self.preset, self.settings)
        run = TrainingRun(self.seed, resources=Resources(1, device))
        training = PhraseTraining(self.table, CHECKED, Factors(), recipes, run, overwrite=True)
        training.train_all({folder / MODEL: False})


class CopyPretrained(Step, frozen=True):
    """The copy fixes the revision, and learns from `text` how the system writes its tokens."""

    model: str
    files: list[Path]  # of a model in the user's own folder, which may change
    text: Path

    def run(self, folder: Path, device: str) -> None:
        styles = styles_of(pipeline_of(self.text), sentences_of(self.text / TARGET))
        write_copy(self.model, folder / MODEL, styles)
