"""Building the phrase-based system, training the networks, and copying and adapting others."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from moses_bridge.building.align import LONGEST_SENTENCE
from moses_bridge.building.build_language_model import read_lm_text
from moses_bridge.building.build_system import fit_for_building
from moses_bridge.building.system_writer import BuildOptions, write_system
from moses_bridge.core.errors import InputError
from moses_bridge.formats.alignment import link_rows
from moses_bridge.formats.ini.ini_paths import named_files, with_path
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import Factors
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextFiles, TextOptions
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.settings import Experiment, ModelSettings
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    INI,
    MODEL,
    SOURCE,
    TARGET,
    corpus_of,
    pipeline_of,
    sentences_of,
)
from phrase_scorer.experiment.texts import TRAIN
from phrase_scorer.models.architectures import phrase_recipe, phrase_recipes
from phrase_scorer.models.description import ModelManifest
from phrase_scorer.models.presets import adaptation_config
from phrase_scorer.models.storage import check_size
from phrase_scorer.pretrained.copies import styles_of, write_copy
from phrase_scorer.training.adaptation import PretrainedStart
from phrase_scorer.training.phrase_training import PhraseTraining
from phrase_scorer.training.sentence_training import (
    NewNetwork,
    SentenceTraining,
    TrainingFiles,
    as_network_sees,
)
from phrase_scorer.training.training_folder import read_curve
from phrase_scorer.training.training_run import TrainingRun


class TrainingStep(Step, frozen=True):
    def check(self, corpus: ParallelCorpus) -> None:
        """Quickly raise what `run` would raise, given the training corpus or a sample of it."""
        raise NotImplementedError


class BuildSystem(TrainingStep, frozen=True):
    text: Path
    alignment: Path | None
    lm_text: list[Path]
    order: int
    seed: int
    extra_text: list[Path] | None = None
    max_phrase_length: int = 7
    reordering: bool = True
    is_clean: bool = False  # long pairs have been dropped already, by the user's units

    def check(self, corpus: ParallelCorpus) -> None:
        self._fit(corpus)

    def run(self, folder: Path, device: str) -> None:
        corpus, lm_text = self._fit(corpus_of(self.text)), read_lm_text(self.lm_text, CHECKED)
        extras = [read_lm_text([path], CHECKED, corpus.pipeline) for path in self.extra_text or ()]
        ini = MosesIni.read(write_system(corpus, folder, self._options, lm_text, extras))
        for named in list(named_files(ini)):  # relative paths, so that the folder can be moved
            ini = with_path(ini, named, Path(named.path).name)
        ini.write(folder / INI)

    def build_tiny(self, folder: Path) -> Path:
        """The ini of a system of one pair with the same features and order, to try a decoder on."""
        line = " ".join("a" * self.order)
        corpus = ParallelCorpus.of(ParallelText([(line, line)], (SOURCE, TARGET)), TextPipeline())
        corpus = replace(corpus, links=link_rows([[(0, 0)]]))
        extras = [corpus.pairs.targets for _ in self.extra_text or ()]
        return write_system(corpus, folder, self._options, extra_texts=extras)

    @property
    def _options(self) -> BuildOptions:
        return BuildOptions(
            order=self.order,
            max_phrase_length=self.max_phrase_length,
            reordering=self.reordering,
            seed=self.seed,
            overwrite=True,
        )

    def _fit(self, corpus: ParallelCorpus) -> ParallelCorpus:
        max_length = LONGEST_SENTENCE if self.is_clean else None
        return fit_for_building(corpus, max_length, self.alignment, CHECKED)


def building_step(
    settings: Experiment, output: Callable[[str, str], Path], is_clean: bool
) -> BuildSystem:
    """`output` gives the path of a stage's file."""
    given = settings.phrase_based
    return BuildSystem(
        text=output(f"text.{TRAIN}", ""),
        alignment=Path(given.alignment) if given.alignment else None,
        lm_text=[output(f"text.lm{n}", TARGET) for n in range(len(given.lm_text))],
        order=given.order,
        seed=settings.seed,
        extra_text=[output(f"text.extra{n}", TARGET) for n in range(len(given.extra_text))] or None,
        max_phrase_length=given.max_phrase_length,
        reordering=given.reordering,
        is_clean=is_clean,
    )


class _TrainNetwork(TrainingStep, frozen=True):
    def earlier_seconds(self, folder: Path) -> float:
        with suppress(InputError, ValueError, IndexError):  # a missing or damaged curve
            return read_curve(folder / MODEL)[-1].seconds
        return 0.0


class TrainOnText(_TrainNetwork, frozen=True):
    model: ModelSettings
    text: Path
    dev: Path
    seed: int
    fits_corpus: bool = False
    alignment: Path | None = None

    def check(self, corpus: ParallelCorpus) -> None:
        recipe, limits = self.model.recipe, self.model.recipe.vocabulary
        pairs = as_network_sees(corpus, self._manifest, recipe.training.max_length).pairs
        source_words = min(len(pairs.sources.words), limits.subwords or limits.source_words)
        target_words = min(len(pairs.targets.words), limits.subwords or limits.target_words)
        check_size(recipe.model, source_words, target_words)

    def run(self, folder: Path, device: str) -> None:
        run = TrainingRun(self.seed, self.model.max_minutes, Resources(device=device))
        start = NewNetwork(self._manifest, self.model.settings if self.fits_corpus else None)
        files = _training_files(self.text, self.dev)._replace(alignment=self.alignment)
        SentenceTraining(folder / MODEL, start, run, overwrite=True).train_on_files(files)

    @property
    def _manifest(self) -> ModelManifest:
        return ModelManifest(
            recipe=self.model.recipe,
            unit="sentence",
            inverse=self.model.inverse,
            right_to_left=self.model.right_to_left,
            max_minutes=self.model.max_minutes,
        )


class TrainOnTable(_TrainNetwork, frozen=True):
    table: Path
    preset: str
    settings: dict[str, Any]
    seed: int

    def check(self, corpus: ParallelCorpus) -> None:
        check_size(phrase_recipe(self.preset, self.settings).model, 1, 1)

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


class AdaptPretrained(_TrainNetwork, frozen=True):
    copy: Path
    settings: dict[str, Any]
    max_minutes: float | None
    text: Path
    dev: Path
    seed: int

    def check(self, corpus: ParallelCorpus) -> None:
        corpus.cleaned(adaptation_config(self.settings).max_length, max_ratio=None)

    def run(self, folder: Path, device: str) -> None:
        start = PretrainedStart(self.copy, self.settings, self.max_minutes, keeps_styles=True)
        run = TrainingRun(self.seed, self.max_minutes, Resources(device=device))
        training = SentenceTraining(folder / MODEL, start, run, overwrite=True)
        training.train_on_files(_training_files(self.text, self.dev))


def _training_files(*texts: Path) -> TrainingFiles:
    train, dev = (TextFiles((), text / SOURCE, text / TARGET) for text in texts)
    return TrainingFiles(train, dev, TextOptions(CHECKED))
