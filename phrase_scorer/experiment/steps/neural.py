"""Training the networks, translating with them, and scoring the table."""

from collections.abc import Mapping
from pathlib import Path

from moses_bridge.formats.table.factors import FIRST_FACTORS
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.io.writing import write_lines
from phrase_scorer.experiment.settings import ModelSettings
from phrase_scorer.experiment.steps.phrase_based import TABLE
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    NBEST,
    SOURCE,
    TARGET,
    lists_of,
    sentences_of,
)
from phrase_scorer.jobs.score_table import score_table
from phrase_scorer.jobs.train import train
from phrase_scorer.jobs.translate import translate
from phrase_scorer.models.presets import phrase_recipe
from phrase_scorer.training.phrase_training import PhraseTraining

MODEL = "model"


def train_on_text(
    folder: Path, model: ModelSettings, text: Path, dev: Path, seed: int, device: str
) -> None:
    train(
        model.architecture,
        folder / MODEL,
        source=text / SOURCE,
        target=text / TARGET,
        dev_source=dev / SOURCE,
        dev_target=dev / TARGET,
        inverse=model.inverse,
        right_to_left=model.right_to_left,
        preset=model.preset,
        settings=model.settings,
        max_minutes=model.max_minutes,
        seed=seed,
        device=device,
        max_words=CHECKED.max_words,
    )


def train_on_table(
    folder: Path, table: Path, preset: str, settings: Mapping[str, object], seed: int, device: str
) -> None:
    recipe = phrase_recipe(preset, settings)
    training = PhraseTraining(table, CHECKED, FIRST_FACTORS, recipe, seed, None, 1, device)
    training.train_all({folder / MODEL: False})


def score_column(folder: Path, table: Path, models: list[Path], source: Path, device: str) -> None:
    """Score the lines that the text can use, and the first, since a table cannot be empty."""
    text = folder / ".filter"
    write_lines(
        text, map(" ".join, [next(read_table(table, CHECKED)).source, *sentences_of(source)])
    )
    limit = CHECKED.max_words
    score_table(
        table, folder / TABLE, models=models, filter_source=text, device=device, max_words=limit
    )
    text.unlink()


def search(folder: Path, models: list[Path], source: Path, beam: int, device: str) -> None:
    limit = CHECKED.max_words
    translate(models, source, folder / NBEST, beam=beam, nbest=beam, device=device, max_words=limit)
    lists = lists_of(folder / NBEST, source)
    write_lines(folder / BEST, (" ".join(found[0].words) for found in lists))
