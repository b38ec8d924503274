"""Training the networks, translating with them, and scoring the table."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from moses_bridge.core.errors import InputError
from moses_bridge.formats.table.factors import Factors
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.io.writing import write_lines
from moses_bridge.sharding.placement import Resources
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.settings import ModelSettings
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    MODEL,
    NBEST,
    SOURCE,
    TABLE,
    TARGET,
    lists_of,
    pipeline_of,
    reading_copies,
    sentences_of,
)
from phrase_scorer.models.architectures import phrase_recipes
from phrase_scorer.pretrained.copies import styles_of, write_copy
from phrase_scorer.tables.score_table import score_table
from phrase_scorer.training.checkpoint import read_curve
from phrase_scorer.training.phrase_training import PhraseTraining
from phrase_scorer.training.train import train
from phrase_scorer.training.trainer import TrainingRun
from phrase_scorer.translators.translate import translate

_LIMIT = CHECKED.max_words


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
            max_words=_LIMIT,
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


class ScoreColumn(Step, frozen=True):
    """Score the table lines that the text can use, and the first, so the result is never empty."""

    table: Path
    models: list[Path]
    source: Path

    def run(self, folder: Path, device: str) -> None:
        text, first = folder / ".filter", next(read_table(self.table, CHECKED)).source
        write_lines(text, map(" ".join, [first, *sentences_of(self.source)]))
        score = partial(score_table, models=self.models, device=device, max_words=_LIMIT)
        score(self.table, folder / TABLE, filter_source=text)
        text.unlink()


class SearchBeams(Step, frozen=True):
    models: list[Path]
    source: Path
    beam: int

    def run(self, folder: Path, device: str) -> None:
        search = partial(translate, device=device, max_words=_LIMIT)
        search(self.models, self.source, folder / NBEST, beam=self.beam, nbest=self.beam)
        lists = lists_of(folder / NBEST, self.source)
        write_lines(folder / BEST, (" ".join(found[0].words) for found in lists))
