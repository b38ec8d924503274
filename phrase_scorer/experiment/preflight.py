"""Trying an experiment's inputs as its stages will, so that none is refused after hours of work."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.decoding.choice import DecoderChoice, open_decoder
from moses_bridge.distilling.distilled_system import DistilledSystem
from moses_bridge.formats.ini.ini_paths import first_language_model, with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.progress import without_warnings
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.lm.ngram_scorer import LanguageModelScorer
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.text.parallel_corpus import ParallelCorpus
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.settings import Experiment, PhraseBased
from phrase_scorer.experiment.steps.phrase_based import first_table
from phrase_scorer.experiment.steps.preparing import CopyTexts, PrepareCorpus
from phrase_scorer.experiment.steps.stage_files import CHECKED, MODEL, SOURCE, sentences_of
from phrase_scorer.experiment.steps.teaching import Teach
from phrase_scorer.experiment.steps.training import BuildSystem, TrainingStep
from phrase_scorer.experiment.system_specs import SYSTEM
from phrase_scorer.experiment.texts import DEV, TRAIN, name_of
from phrase_scorer.pretrained.pretrained_model import load_text


def preflight(plan: Plan, settings: Experiment) -> None:
    """Raise the errors that a stage would raise for its input. Warnings are left to the stages."""
    given, system = settings.phrase_based, plan.stages[SYSTEM].step
    with without_warnings(), tempfile.TemporaryDirectory() as scratch:
        train, dev = _read_texts(plan)
        dev = dev.cleaned(settings.max_words, max_ratio=None)
        for _, step, _ in plan.stages.values():
            if isinstance(step, TrainingStep | Teach):
                step.check(train)
        sentence = min(dev.pairs.sources, key=len)
        if given.ini:
            ini = _decode(Path(given.ini), given, sentence)
            _check_adopted_system(ini, settings)
        elif given.moses and isinstance(system, BuildSystem):
            _decode(system.build_tiny(Path(scratch)), given, sentence)


def check_lengths(plan: Plan, settings: Experiment, keys: Collection[str]) -> None:
    """Refuse a sentence that a pretrained model cannot take, once texts and models are in place."""
    for name in settings.pretrained:
        text = load_text(plan.output(f"model.{name}", MODEL))
        for key in keys:
            for line, words in enumerate(sentences_of(plan.output(f"text.{key}", SOURCE)), 1):
                text.check_length(words, f"the {name_of(key)} set", line, text.family.translates)


def _read_texts(plan: Plan) -> tuple[ParallelCorpus, ParallelCorpus]:
    """Read every text. Returns the training corpus, or a sample of it, and the dev corpus."""
    copies = {}
    for name, step, _ in plan.stages.values():
        if isinstance(step, PrepareCorpus):
            return step.try_on_sample()
        if isinstance(step, CopyTexts):
            copies[name] = step.read()
    return copies[f"text.{TRAIN}"], copies[f"text.{DEV}"]


def _decode(path: Path, given: PhraseBased, sentence: Words) -> MosesIni:
    """Translating one sentence makes the decoder read its flags and all of its models."""
    ini = with_absolute_paths(MosesIni.read(path), path.parent)
    choice = DecoderChoice(given.moses or None, given.decoder_flags)
    with tempfile.TemporaryDirectory() as folder:
        decoder = open_decoder(ini, [sentence], WorkFolder(Path(folder), None), choice, CHECKED)
        list(decoder.decode([sentence], Weights(), 1))
    return ini


def _check_adopted_system(ini: MosesIni, settings: Experiment) -> None:
    """Moses may accept files that rescoring and the neural column cannot read."""
    if language_model := first_language_model(ini):
        LanguageModelScorer(language_model, "LM0")
    if settings.phrase_based.extra_source:
        table = Path(settings.phrase_based.table or first_table(ini))
        DistilledSystem(table, ini, Path("distilled"), 0.0, CHECKED)
    if settings.column.models:
        table = Path(settings.phrase_based.table or first_table(ini))
        declare_columns(ini, table, Path("scored"), count_columns(table, CHECKED), [0.0])
        for _ in read_rows(table, CHECKED):
            pass
