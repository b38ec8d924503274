"""The whole of an experiment: its inputs, its models, and the comparison of its systems."""

import zlib
from collections.abc import Mapping
from pathlib import Path

from moses_bridge.building.align import require_aligner
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.builtin.switches import DecoderSettings, parse_switches
from moses_bridge.decoding.moses import find_moses
from moses_bridge.formats.ini.ini_paths import named_files, with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions
from moses_bridge.tuning.tune_system import read_tuneable_ini
from moses_bridge.tuning.tuning_folder import model_files
from phrase_scorer.experiment.engine.stage import Stage
from phrase_scorer.experiment.settings import PHRASE_MODEL, Experiment
from phrase_scorer.experiment.steps import analysis, neural, phrase_based
from phrase_scorer.experiment.steps import comparing as scores
from phrase_scorer.experiment.steps import stage_files as text
from phrase_scorer.experiment.steps.stage_files import BEST, NBEST, SOURCE, TARGET
from phrase_scorer.experiment.systems import URGENT, Plan, model_of, text_of
from phrase_scorer.experiment.texts import DEV, TRAIN, find_texts
from phrase_scorer.models.presets import sentence_recipe

_TRAINING = 1.0  # the priority of models, of which the longest to train go first


def find_decoder(settings: Experiment) -> Path | None:
    moses = settings.phrase_based.moses
    return Path(find_moses(moses)) if moses else None


def plan_comparison(settings: Experiment, device: str) -> tuple[Plan, list[str]]:
    """The plan, and the keys of the texts that it evaluates on, dev first."""
    plan, texts = Plan(settings, device, find_decoder(settings)), find_texts(settings)
    for key, (source, target) in texts.items():
        _add_text(plan, key, {SOURCE: source, TARGET: target}, is_decoded=key != TRAIN)
    _add_system(plan)
    _add_models(plan)
    keys = [key for key in texts if key != TRAIN]
    for key in keys:
        _add_evaluation(plan, key)
    _add_analyses(plan)
    return plan, keys


def _add_text(plan: Plan, key: str, files: Mapping[str, Path], is_decoded: bool = False) -> Stage:
    reading = {"encoding": plan.settings.encoding, "max_words": plan.settings.max_words}
    name = text_of(key).stage
    return plan.add(name, text.copy_texts, files=files, **reading, is_decoded=is_decoded)


def _add_system(plan: Plan) -> None:
    given = plan.settings.phrase_based
    if given.ini:
        _adopt(plan, given.ini)
        return
    if not plan.moses:
        DecoderSettings.of(MosesIni("", ()), parse_switches(given.decoder_flags))
    if not given.alignment:
        require_aligner()
    lm_text = [_add_text(plan, f"lm{n}", {TARGET: Path(p)}) for n, p in enumerate(given.lm_text)]
    system = plan.add(
        "system",
        phrase_based.build,
        URGENT,
        text=text_of(TRAIN),
        alignment=given.alignment and Path(given.alignment),
        lm_text=[copy / TARGET for copy in lm_text],
        order=given.order,
        seed=plan.settings.seed,
    )
    plan.table = system / phrase_based.TABLE


def _adopt(plan: Plan, path: str) -> None:
    """Whatever would stop the user's own system is refused now."""
    given, ini = plan.settings.phrase_based, read_tuneable_ini(path)
    if ReadOptions(plan.settings.encoding).output_encoding.lower() not in ("utf-8", "utf8"):
        raise InputError("with --ini, the texts and the system must be UTF-8")
    ini = with_absolute_paths(ini, Path(path).parent)
    models = list(model_files(ini))
    if not all(Path(file.path).is_absolute() for file in named_files(ini)):
        cure = "Move the system to a folder whose path has neither."
        raise InputError("its files lie under a path with a space or '#'", path, cure=cure)
    if not plan.moses:
        BuiltinDecoder(ini, flags=given.decoder_flags)
    if plan.settings.column.models:
        plan.table = Path(given.table) if given.table else phrase_based.first_table(ini)
        count_columns(plan.table)
    plan.add("system", phrase_based.adopt, URGENT, lines=list(ini.lines), models=models)


def _add_models(plan: Plan) -> None:
    settings = plan.settings
    common: Mapping[str, object] = {"seed": settings.seed, "device": plan.device}
    twins: set[str] = set()
    for name, model in settings.models.items():
        # Models with equal settings are meant for an ensemble, so each needs a seed of its own.
        identity = fingerprint([], model)
        seed = settings.seed + (zlib.crc32(name.encode()) >> 2 if identity in twins else 0)
        twins.add(identity)
        epochs = sentence_recipe(model.architecture, model.preset, model.settings).training.epochs
        inputs = {
            **common,
            "model": model,
            "text": text_of(TRAIN),
            "dev": text_of(DEV),
            "seed": seed,
        }
        plan.add(model_of(name).stage, neural.train_on_text, _TRAINING + epochs, **inputs)
    if PHRASE_MODEL in settings.column.models:
        recipe = {"preset": settings.column.preset, "settings": settings.column.settings}
        name = model_of(PHRASE_MODEL).stage
        plan.add(name, neural.train_on_table, _TRAINING, table=plan.table, **recipe, **common)


def _add_evaluation(plan: Plan, key: str) -> None:
    systems = plan.systems(key)
    runs = range(1 if key == DEV else plan.settings.tuning.runs)
    plan.add(
        f"compare.{key}",
        scores.compare,
        text=text_of(key),
        train=text_of(TRAIN),
        systems={name: stage / BEST for name, stage in systems.items()},
        runs={
            name: [plan.decode(name, key, run) / BEST for run in runs]
            for name in ("smt", "smt+rnn")
            if name in systems
        },
        lists={"smt": systems["smt"] / NBEST, "hybrid": plan.candidates(key) / NBEST},
        seed=plan.settings.seed,
    )


def _add_analyses(plan: Plan) -> None:
    settings, device = plan.settings, plan.device
    if settings.models[plan.lead].attends:
        inputs = {"model": model_of(plan.lead), "source": text_of(DEV, SOURCE), "device": device}
        plan.add("inspect.attention", analysis.inspect_attention, **inputs)
    readers = [name for name in settings.column.models if name != plan.cslm]
    if readers:
        inputs = {"model": model_of(readers[0]), "table": plan.table, "device": device}
        plan.add("inspect.phrases", analysis.inspect_phrases, **inputs, seed=settings.seed)
