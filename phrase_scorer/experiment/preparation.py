"""Planning all the stages of an experiment, and rejecting bad inputs before any stage runs."""

import logging
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.context.context_ini import ContextIni
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.flags import parse_switches
from moses_bridge.formats.ini.ini_paths import named_files, system_files, with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_pipeline import PIPELINE
from moses_bridge.tuning.tune_system import read_tuneable_ini
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.model_roles import ModelRoles
from phrase_scorer.experiment.settings import PHRASE_MODEL, Experiment
from phrase_scorer.experiment.steps.inspecting import InspectAttention, InspectPhrases
from phrase_scorer.experiment.steps.keeping import add_keeping
from phrase_scorer.experiment.steps.phrase_based import AdoptSystem, first_table
from phrase_scorer.experiment.steps.preparing import CopyTexts, PrepareCorpus, TakeText
from phrase_scorer.experiment.steps.stage_files import DATA, MODEL, SOURCE, TABLE, TARGET
from phrase_scorer.experiment.steps.teaching import Distill, Teach
from phrase_scorer.experiment.steps.training import (
    AdaptPretrained,
    CopyPretrained,
    TrainOnTable,
    TrainOnText,
    building_step,
)
from phrase_scorer.experiment.steps.translating import RememberPairs
from phrase_scorer.experiment.system_specs import (
    CORPUS,
    DISTILLING,
    MEMORY,
    SYSTEM,
    TEACHING,
    SystemSpecs,
)
from phrase_scorer.experiment.systems import URGENT, SystemPlanner
from phrase_scorer.experiment.texts import DEV, TRAIN, find_texts
from phrase_scorer.pretrained.fetching import fetch
from phrase_scorer.pretrained.naming import PretrainedName
from phrase_scorer.scorers.loader import ScorerOptions

log = logging.getLogger(__name__)

_TRAINING = 1.0  # the base priority of training stages; those with more epochs start first

Translations = dict[str, dict[str, str]]
"""For each text's key, dev first, the stage that translates it with each system."""


def plan_experiment(plan: Plan, settings: Experiment) -> Translations:
    texts = find_texts(settings)
    _add_texts(plan, settings, texts)
    ini = settings.phrase_based.ini
    table = _adopt_system(plan, settings, ini) if ini else _build_system(plan, settings)
    _add_models(plan, settings, table)
    if settings.hybrid.memory:
        plan.add(MEMORY, RememberPairs(plan.output(f"text.{TRAIN}")))
    for request in settings.further_features():
        request.load(ScorerOptions())
    if train := texts[TRAIN]:
        add_keeping(plan, settings, train)
    if table and settings.column.context and (obstacle := _context_obstacle(settings)):
        log.info(f"There is no system with columns in context: {obstacle}")
        settings = replace(settings, column=replace(settings.column, context=False))
    translations = {}
    for key in (key for key in texts if key != TRAIN):
        planner = SystemPlanner(plan, settings, key, table)
        planner.add_systems()
        translations[key] = planner.systems
    if settings.phrase_based.extra_source:
        _add_teaching(plan, settings, translations)
    _add_analyses(plan, settings, table)
    return translations


def _add_teaching(plan: Plan, settings: Experiment, held_out: Iterable[str]) -> None:
    given, specs = settings.phrase_based, SystemSpecs(settings, plan.output)
    teaching = Teach(
        teachers={name: specs.of(name) for name in specs.roles.neural_systems},
        choice=plan.output("choose.neural", DATA),
        metric=settings.metric,
        texts=list(map(Path, given.extra_source)),
        pipeline=None if settings.kind == "tokens" else plan.output(CORPUS, PIPELINE),
        held_out=[plan.output(f"text.{key}", SOURCE) for key in held_out],
        encoding=settings.encoding,
        max_words=settings.max_words,
    )
    plan.add(TEACHING, teaching, _TRAINING)
    table = Path(given.table) if given.table else None
    plan.add(DISTILLING, Distill(plan.output(SYSTEM), table, plan.output(TEACHING), settings.seed))


def _context_obstacle(settings: Experiment) -> str | None:
    if not settings.models[ModelRoles(settings).lead].attends:
        return "no left-to-right model has attention."
    given = settings.phrase_based
    try:
        ini = read_tuneable_ini(given.ini) if given.ini else MosesIni("", ())
        ContextIni.of(with_absolute_paths(ini, Path(given.ini or "").parent))
    except InputError as error:
        return str(error)
    return None


def _add_texts(plan: Plan, settings: Experiment, texts: Mapping[str, PairFiles | None]) -> None:
    """Plan a stage `text.KEY` for each set, and for each text of a language model."""
    given, reading = settings.phrase_based, (settings.encoding, settings.max_words)
    lm_texts = {f"lm{n}": Path(path) for n, path in enumerate(given.lm_text)}
    extra_texts = {f"extra{n}": Path(path) for n, path in enumerate(given.extra_text)}
    sides = {key: files.paths for key, files in texts.items() if files and files.are_sides}
    if settings.kind == "tokens" and len(sides) == len(texts):
        for key, (source, target) in sides.items():
            step = CopyTexts({SOURCE: source, TARGET: target}, *reading, is_decoded=key != TRAIN)
            plan.add(f"text.{key}", step)
        for key, path in (lm_texts | extra_texts).items():
            plan.add(f"text.{key}", CopyTexts({TARGET: path}, *reading, is_decoded=False))
        return
    if given.alignment:
        cure = "Leave it out, or give --train, --dev and --test as prefixes of tokenised files."
        raise InputError("an alignment would not fit the cleaned pairs", given.alignment, cure=cure)
    splitting = settings.languages, settings.kind, settings.held_out, settings.seed
    monolingual, columns = lm_texts | extra_texts, settings.columns
    plan.add(CORPUS, PrepareCorpus(dict(texts), monolingual, *splitting, *reading, columns))
    for key in (*texts, *lm_texts, *extra_texts):
        plan.add(f"text.{key}", TakeText(plan.output(CORPUS, key)))


def _build_system(plan: Plan, settings: Experiment) -> Path | None:
    """Plan to build the baseline. Returns the table to add a neural column to, if one is wanted."""
    given = settings.phrase_based
    if not given.moses:
        DecoderSettings.of(MosesIni("", ()), parse_switches(given.decoder_flags))
    plan.add(SYSTEM, building_step(settings, plan.output, CORPUS in plan.stages), URGENT)
    return plan.output(SYSTEM, TABLE) if settings.column.models else None


def _adopt_system(plan: Plan, settings: Experiment, path: str) -> Path | None:
    """Plan to use the user's own system. Returns the table to add a neural column to, if any."""
    given, ini = settings.phrase_based, read_tuneable_ini(path)
    if ReadOptions(settings.encoding).output_encoding.lower() not in ("utf-8", "utf8"):
        raise InputError("with --ini, the texts and the system must be UTF-8")
    ini = with_absolute_paths(ini, Path(path).parent)
    plan.add(SYSTEM, AdoptSystem(list(ini.lines), list(system_files(ini))), URGENT)
    if not all(Path(file.path).is_absolute() for file in named_files(ini)):
        cure = "Move the system to a folder whose path has neither."
        raise InputError("its files lie under a path with a space or '#'", path, cure=cure)
    if not settings.column.models:
        return None
    return Path(given.table or first_table(ini))


def _add_models(plan: Plan, settings: Experiment, table: Path | None) -> None:
    texts, column = (plan.output(f"text.{TRAIN}"), plan.output(f"text.{DEV}")), settings.column
    earlier: set[str] = set()
    for name, model in settings.models.items():
        # Models with equal settings are meant for an ensemble, so each needs a seed of its own.
        seed = settings.seed + (
            zlib.crc32(name.encode()) >> 2 if fingerprint([], model) in earlier else 0
        )
        earlier.add(fingerprint([], model))
        priority = _TRAINING + model.recipe.training.epochs
        fits, given = settings.fits_corpus(model), settings.phrase_based.alignment
        alignment = Path(given) if given and fits and model.attends else None
        plan.add(f"model.{name}", TrainOnText(model, *texts, seed, fits, alignment), priority)
    for name, spec in settings.pretrained.items():
        parsed = PretrainedName.parse(spec.model)
        files = fetch(parsed).files if parsed.folder else []
        plan.add(f"model.{name}", CopyPretrained(spec.model, files, texts[0]), _TRAINING)
        if name in settings.adapted:
            copy, how = plan.output(f"model.{name}", MODEL), settings.adaptation
            step = AdaptPretrained(copy, how.settings, how.max_minutes, *texts, settings.seed)
            plan.add(f"model.{settings.adapted[name]}", step, URGENT / 2)  # the longest stage
    if table and PHRASE_MODEL in column.models:
        on_table = TrainOnTable(table, column.preset, column.settings, settings.seed)
        plan.add(f"model.{PHRASE_MODEL}", on_table, _TRAINING)


def _add_analyses(plan: Plan, settings: Experiment, table: Path | None) -> None:
    roles = ModelRoles(settings)
    if settings.models[roles.lead].attends:
        model = plan.output(f"model.{roles.lead}", MODEL)
        plan.add("inspect.attention", InspectAttention(model, plan.output(f"text.{DEV}", SOURCE)))
    readers = [name for name in settings.column.models if name != roles.language_model]
    if table and readers:
        model = plan.output(f"model.{readers[0]}", MODEL)
        plan.add("inspect.phrases", InspectPhrases(model, table, settings.seed))
