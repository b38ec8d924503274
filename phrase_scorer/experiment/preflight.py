"""Trying an experiment's inputs as its stages will, so that none is refused after hours of work."""

import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.building.build_language_model import build_language_model
from moses_bridge.building.build_system import DEFAULT_MAX_LENGTH
from moses_bridge.building.cleaning import read_monolingual_text, read_parallel_text
from moses_bridge.building.system_ini import ini_lines
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.decoding.choice import DecoderChoice, open_decoder
from moses_bridge.formats.ini.ini_paths import first_language_model, with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.progress import without_warnings
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.text.extra_text import read_target_text
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.settings import PHRASE_MODEL, Experiment, ModelSettings, PhraseBased
from phrase_scorer.experiment.steps.phrase_based import first_table
from phrase_scorer.experiment.steps.preparing import PrepareCorpus
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    MODEL,
    SOURCE,
    TARGET,
    CopyTexts,
    sentences_of,
)
from phrase_scorer.experiment.system_specs import CORPUS
from phrase_scorer.experiment.texts import DEV, TRAIN, name_of
from phrase_scorer.models.architectures import phrase_recipe
from phrase_scorer.models.storage import check_size
from phrase_scorer.pretrained.pretrained_model import load_text
from phrase_scorer.scorers.loader import ScorerOptions, ScorerRequest
from phrase_scorer.training.aligned_text import AlignedText
from phrase_scorer.translators.components import NGRAMS

_SAMPLE = 2000


class _ReadText(NamedTuple):
    sides: Sequence[Sequence[Words]]
    path: StrPath


def preflight(plan: Plan, settings: Experiment) -> None:
    """Raise the errors that a stage would raise for its input. Warnings are left to the stages."""
    with without_warnings():
        _preflight(plan, settings)


def check_lengths(plan: Plan, settings: Experiment, keys: Collection[str]) -> None:
    """Refuse a sentence that a pretrained model cannot take, once texts and models are in place."""
    for name in settings.partners:
        text = load_text(plan.output(f"model.{name}", MODEL))
        for key in keys:
            for line, words in enumerate(sentences_of(plan.output(f"text.{key}", SOURCE)), 1):
                text.check_length(words, f"the {name_of(key)} set", line, text.family.translates)


def _preflight(plan: Plan, settings: Experiment) -> None:
    corpus = plan.stages[CORPUS].step if CORPUS in plan.stages else None
    if isinstance(corpus, PrepareCorpus):
        train, dev = _read_corpus(corpus)
    else:
        train, dev = _read_copies(plan, settings)
    _check_pairs(dev, settings.max_words, reads_source=True)
    for model in settings.models.values():
        _check_model(model, train)
    if PHRASE_MODEL in settings.column.models:
        check_size(phrase_recipe(settings.column.preset, settings.column.settings).model, 1, 1)
    given, sentence = settings.phrase_based, min(filter(None, dev.sides[0]), key=len)
    if given.ini:
        _check_own_system(settings, Path(given.ini), sentence)
    elif given.moses:  # the sample's system has the same features as the one that will be built
        _decode(_read_ini(Path(str(files(__package__)), "sample", "moses.ini")), given, sentence)
        _check_order(given, sentence)


def _read_copies(plan: Plan, settings: Experiment) -> tuple[_ReadText, _ReadText]:
    copies = {name: step for name, step, _ in plan.stages.values() if isinstance(step, CopyTexts)}
    train, dev = copies.pop(f"text.{TRAIN}"), copies.pop(f"text.{DEV}")
    texts = _ReadText(train.read(), train.files[TARGET]), _ReadText(dev.read(), dev.files[TARGET])
    for other in copies.values():
        other.read()
    if not settings.phrase_based.ini:
        options = ReadOptions(settings.encoding, settings.max_words)
        _check_building(settings.phrase_based, train.files, options)
    return texts


def _read_corpus(corpus: PrepareCorpus) -> tuple[_ReadText, _ReadText]:
    """Tokenising is slow, so a sample stands for the training text."""
    train, others, _ = corpus.read()
    sample = [(p.source, p.target) for p in train.pairs[:: len(train.pairs) // _SAMPLE + 1]]
    pipeline = TextPipeline.learn(corpus.kind, corpus.languages, sample)
    for examples in others.values():
        corpus.sentences(examples, pipeline)
    for path in corpus.monolingual.values():
        next(read_target_text(path, pipeline, corpus.options))

    def prepared(pairs: Iterable[tuple[str, str]], name: str) -> _ReadText:
        return _ReadText(list(zip(*map(pipeline.training_pair, pairs), strict=True)), name)

    dev = [example.pair for example in others[DEV]]
    return prepared(sample, train.name), prepared((pair[:2] for pair in dev), dev[0].path)


def _check_pairs(text: _ReadText, longest: int, reads_source: bool) -> None:
    pairs = [(s if reads_source else (), t) for s, t in zip(*text.sides, strict=True)]
    AlignedText.of(pairs).usable(text.path, longest, reads_source)


def _check_model(model: ModelSettings, text: _ReadText) -> None:
    recipe, limits, sides = model.recipe, model.recipe.vocabulary, text.sides
    _check_pairs(text, recipe.training.max_length, model.reads_source)
    source, target = (len(set().union(*side)) for side in (sides[::-1] if model.inverse else sides))
    source = min(source, limits.subwords or limits.source_words)
    target = min(target, limits.subwords or limits.target_words)
    check_size(recipe.model, source, target)


def _check_building(given: PhraseBased, text: Mapping[str, Path], options: ReadOptions) -> None:
    max_length = None if given.alignment else DEFAULT_MAX_LENGTH
    read_parallel_text(text[SOURCE], text[TARGET], given.alignment or None, max_length, options)
    for paths in filter(None, (given.lm_text, *([path] for path in given.extra_text))):
        read_monolingual_text(paths, options)


def _check_order(given: PhraseBased, sentence: Words) -> None:
    """Moses loads no higher order than it was compiled for."""
    with tempfile.TemporaryDirectory() as folder:
        text, model, table = (Path(folder, name) for name in ("text", "lm", "table"))
        write_lines(text, [" ".join("a" * given.order)])
        write_lines(table, ["a ||| a ||| 1 1 1 1"])
        build_language_model(text, model, order=given.order)
        lines = ini_lines(table.name, None, [(model.name, given.order)])
        write_lines(Path(folder, "moses.ini"), lines)
        _decode(_read_ini(Path(folder, "moses.ini")), given, sentence)


def _check_own_system(settings: Experiment, path: Path, sentence: Words) -> None:
    given, ini = settings.phrase_based, _read_ini(path)
    _decode(ini, given, sentence)
    if ngrams := first_language_model(ini):
        ScorerRequest("lm", NGRAMS, ngrams).load(ScorerOptions())
    if settings.column.models:
        table = Path(given.table) if given.table else first_table(ini)
        declare_columns(ini, table, Path("scored"), count_columns(table, CHECKED), [0.0])
        _check_table(table, settings)


def _check_table(table: Path, settings: Experiment) -> None:
    longest = phrase_recipe(settings.column.preset, settings.column.settings).training.max_length
    has_pair = False
    for rows in read_rows(table, CHECKED):
        shorter, longer = np.sort([rows.pairs.sources.lengths, rows.pairs.targets.lengths], axis=0)
        has_pair |= bool(((shorter > 0) & (longer <= longest)).any())
    if PHRASE_MODEL in settings.column.models and not has_pair:
        raise InputError(f"no pair has 1 to {longest} words on each side to train on", table)


def _decode(ini: MosesIni, given: PhraseBased, sentence: Words) -> None:
    """Translating one sentence makes the decoder read its flags and all of its models."""
    choice = DecoderChoice(given.moses or None, given.decoder_flags)
    with tempfile.TemporaryDirectory() as folder:
        decoder = open_decoder(ini, [sentence], WorkFolder(Path(folder), None), choice, CHECKED)
        list(decoder.decode([sentence], Weights(), 1))


def _read_ini(path: Path) -> MosesIni:
    return with_absolute_paths(MosesIni.read(path), path.parent)
