"""The settings of an experiment: a preset, overridden by a TOML file, then by the command line."""

import os
import re
import tomllib
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from moses_bridge.core.arguments import check_choice, split_flags
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import TUNEABLE_LABEL
from moses_bridge.evaluation.metrics import METRICS, TuningMetric
from moses_bridge.io.json_files import Config, Positive, Size
from moses_bridge.io.reading import read_lines
from moses_bridge.lm.kneser_ney import HIGHEST_ORDER
from moses_bridge.text.text_kind import TextKind, Units, text_kind
from phrase_scorer.experiment.pretrained_specs import PretrainedSpec, find_pretrained_specs
from phrase_scorer.models.architectures import (
    ARCHITECTURES,
    ON_A_TABLE,
    config_class,
    network_class,
    phrase_recipe,
    sentence_recipe,
)
from phrase_scorer.models.presets import FOR_CHARACTERS, adaptation_config
from phrase_scorer.models.recipes import MAX_BEAM, Recipe
from phrase_scorer.pretrained.naming import PREFIX, PretrainedName, is_hub_name, is_pretrained
from phrase_scorer.scorers.loader import ScorerRequest, parse_requests
from phrase_scorer.translators.system_spec import ListSize

EXPERIMENT_PRESETS = ("demo", "quick", "standard", "best")
PHRASE_MODEL = "phrase"
"""The name of the model that is trained on the table's pairs."""

_MODEL_NAME = re.compile(r"[a-z][a-z0-9-]{0,39}")
_RESERVED = ("smt", "rescored", "rescored-average", "neural", "ensemble", "hybrid", PHRASE_MODEL)
_BUILT_IN_LABELS = (
    *("PhrasePenalty0", "Distortion0", "TranslationModel0", "LexicalReordering0"),
    *("WordPenalty0", "SmtFound0", "SmtScore0", "SmtConsensus0", "NeuralConsensus0", "Rescored0"),
    *("OwnFound0", "PretrainedConsensus0", "Copied0", "Ngram0", "UnknownCount0"),
    *("Memory0", "MemoryShare0", "MemoryCount0", "MemoryTarget0"),
)
_REQUIRED = ("train", "source_lang", "target_lang")
_PATHS = {"train", "dev", "test", "ini", "table", "alignment", "moses", "features"}
_PATHS |= {"lm_text", "extra_text", "extra_source", "pretrained"}
_LISTS = {"test", "metrics", "pretrained", "column.models", "hybrid.features"}
_LISTS |= {"phrase_based.lm_text", "phrase_based.extra_text", "phrase_based.extra_source"}

Tree = dict[str, Any]


class PhraseBased(Config, frozen=True, kw_only=True):
    ini: str | None = None
    table: str | None = None
    moses: str | None = None
    alignment: str | None = None
    lm_text: list[str] = []
    extra_text: list[str] = []
    extra_source: list[str] = []
    order: Annotated[int, Meta(ge=2, le=HIGHEST_ORDER)] = 5
    max_phrase_length: Annotated[int, Meta(ge=1, le=20)] = 7
    reordering: bool = True
    decoder_flags: list[str] = []
    nbest: ListSize = 100


class Tuning(Config, frozen=True, kw_only=True):
    method: Literal["mira", "mert", "pro"] = "mira"
    rounds: Annotated[int, Meta(ge=1, le=1000)] = 6
    runs: Annotated[int, Meta(ge=1, le=100)] = 1
    nbest: ListSize = 100


class ColumnSettings(Config, frozen=True, kw_only=True):
    models: list[str] = msgspec.field(default_factory=lambda: [PHRASE_MODEL])
    preset: str = "default"
    settings: dict[str, Any] = {}
    context: bool = True


class ModelSettings(Config, frozen=True, kw_only=True):
    architecture: str
    inverse: bool = False
    right_to_left: bool = False
    preset: str = "default"
    settings: dict[str, Any] = {}
    max_minutes: Positive | None = None

    @property
    def translates(self) -> bool:
        return self.reads_source and not self.inverse

    @property
    def attends(self) -> bool:
        return network_class(self.architecture).attends

    @property
    def reads_source(self) -> bool:
        return config_class(self.architecture).reads_source

    @property
    def recipe(self) -> Recipe:
        return sentence_recipe(self.architecture, self.preset, self.settings)


class Adaptation(Config, frozen=True, kw_only=True):
    enabled: bool = True
    settings: dict[str, Any] = {}
    max_minutes: Positive | None = None


class Hybrid(Config, frozen=True, kw_only=True):
    beam: Annotated[int, Meta(ge=1, le=MAX_BEAM)] = 5
    candidates: ListSize = 10
    features: list[str] = []
    memory: bool = False
    translate_copied: bool = True
    rescore_beams: bool = False  # also build the pool without the decoder, as a neural system


class Experiment(Config, frozen=True, kw_only=True):
    train: str | Annotated[list[str], Meta(min_length=1)]
    dev: str | list[str] = []
    test: list[str] = []
    held_out: Size | None = None  # the size of each set that is split off
    columns: str | list[str | int] | None = None
    raw: bool = False
    units: Units = "words"
    metric: TuningMetric = "bleu"
    source_lang: str
    target_lang: str
    preset: str
    has_old_preset: bool = False  # its folder was begun by a release with other presets
    seed: Annotated[int, Meta(ge=0, lt=2**31)] = 1
    encoding: str = "utf-8"
    max_words: Size = 1000
    phrase_based: PhraseBased
    tuning: Tuning
    column: ColumnSettings
    models: dict[str, ModelSettings]
    pretrained: dict[str, PretrainedSpec] = {}
    adaptation: Adaptation = Adaptation()
    hybrid: Hybrid
    metrics: list[str] = []

    @property
    def kind(self) -> TextKind:
        return text_kind(self.raw, self.units)

    @property
    def languages(self) -> list[str]:
        return [self.source_lang, self.target_lang]

    @property
    def adapted(self) -> dict[str, str]:
        """The name of the adapted model, for each pretrained one that gets one."""
        if not self.adaptation.enabled:
            return {}
        return {
            name: f"{name}-adapted" for name, spec in self.pretrained.items() if spec.translates
        }

    @property
    def networks(self) -> list[str]:
        """The names of the models that score the hybrid's pool."""
        return [*self.models, *(self.adapted.get(name, name) for name in self.pretrained)]

    @property
    def extra_labels(self) -> list[str]:
        """The names in the hybrid's pool of the language models of the extra texts."""
        return [f"ExtraText{n + 1}" for n in range(len(self.phrase_based.extra_text))]

    def fits_corpus(self, model: ModelSettings) -> bool:
        """Whether the settings that the model leaves open follow the size of the corpus."""
        return model.preset == "default" and self.units == "words" and not self.has_old_preset

    def further_features(self) -> list[ScorerRequest]:
        taken = (*_BUILT_IN_LABELS, *map(label_of, self.networks), *self.extra_labels)
        requests = parse_requests(features=self.hybrid.features, taken=taken)
        names = [*taken, *(request.name for request in requests)]
        for name in names[len(taken) :]:
            if not TUNEABLE_LABEL.fullmatch(name) or names.count(name) > 1:
                cure = "Use a letter, then letters or digits, and a name that no other feature has."
                raise InputError(f"{name!r} cannot name one of hybrid.features", cure=cure)
        return requests


def read_settings(
    config: StrPath | None,
    given: Mapping[str, Any],
    architectures: Sequence[str] = (),
    earlier: Experiment | None = None,
) -> Experiment:
    """`given` overrules the file. `architectures` replaces the preset's translation models.

    `earlier` holds the settings with which the output folder was last run, if it was.
    """
    stated = _absolute(_listed(_read_toml(config)), Path(config).parent) if config else {}
    stated = merged(stated, _absolute(_listed(given), Path()))
    preset = stated.setdefault("preset", "standard")
    check_choice("preset", preset, EXPERIMENT_PRESETS)
    tree = _read_preset(preset, stated.get("units"), architectures, stated.get("models"))
    if earlier and earlier.has_old_preset and earlier.preset == preset:
        tree |= _old_preset(
            earlier, tree["models"] if architectures else None, stated.get("models")
        )
    tree = merged(tree, stated)
    if isinstance(tree["models"], dict):
        tree["models"] = {
            name: {"architecture": name, **model} if isinstance(model, dict) else model
            for name, model in tree["models"].items()
            if model is not False
        }
    if missing := [name for name in _REQUIRED if name not in tree]:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in missing)
        raise InputError(f"an experiment needs {flags}", cure="Give them, or a --config that does.")
    try:
        pretrained = msgspec.convert(tree.pop("pretrained", []), list[str])
        experiment = msgspec.convert(tree, Experiment)
    except msgspec.ValidationError as error:
        raise InputError(f"bad setting: {error}", config) from None
    _check(experiment)
    _check_effects(experiment, stated, earlier)
    taken, known = (*_RESERVED, *experiment.models), earlier.pretrained if earlier else {}
    specs = find_pretrained_specs(pretrained, experiment.languages, taken, known)
    experiment = msgspec.structs.replace(experiment, pretrained=specs)
    names = [*experiment.models, *specs, *experiment.adapted.values()]
    labels = [*_BUILT_IN_LABELS, *map(label_of, names)]
    if len(set(labels)) < len(labels):
        cause = "a pretrained model's name is too like another's"
        raise InputError(cause, cure="Rename its folder.")
    return experiment


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Tree:
    """Nested tables are merged; any other value is replaced."""
    result = dict(base)
    for key, value in changes.items():
        is_table = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        result[key] = merged(base[key], value) if is_table else value
    return result


def _read_preset(
    preset: str, units: object, architectures: Sequence[str], stated_models: object
) -> Tree:
    """`architectures` replaces the translation models, except those that the user also names."""
    name = "characters" if units == "characters" else preset
    tree = tomllib.loads(files(__package__).joinpath(f"presets/{name}.toml").read_text())
    changes = tree.pop("presets", {}).get(preset, {})
    tree = merged(tree, changes)
    budget = tree.pop("architectures")
    if units == "characters":
        budget["settings"] = FOR_CHARACTERS | budget["settings"]
    for name in budget.get("companions", ()):
        if architectures and not (isinstance(stated_models, Mapping) and name in stated_models):
            del tree["models"][name]

    def budgeted(architecture: str) -> Tree:
        check_choice("architecture", architecture, ARCHITECTURES)
        settings = merged(budget["settings"], budget.get(architecture, {}))
        return {"architecture": architecture, "settings": settings}

    for name, model in tree["models"].items():
        if model and "like" in model:
            tree["models"][name] = merged(budgeted(model.pop("like")), model)
    tree["models"] |= {name: budgeted(name) for name in architectures or budget["chosen"]}
    return tree


def _old_preset(earlier: Experiment, named: Tree | None, stated: object) -> Tree:
    """The stored settings, which stand in for the preset that the folder was begun with.

    `named` holds the models that today's preset gives for `--arch`, if that was given.
    """
    stored = msgspec.to_builtins(earlier)
    models, kept = stored["models"], ("has_old_preset", "column", "hybrid", "adaptation")
    if named:
        wanted = {*named, *(stated if isinstance(stated, Mapping) else ())}
        models = named | {name: model for name, model in models.items() if name in wanted}
    return {"models": models, **{name: stored[name] for name in kept}}


def _read_toml(path: StrPath) -> Tree:
    text = "\n".join(line for _, line in read_lines(path))
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not TOML: {error}", path) from None


def _listed(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """Turn a single value into a list, for each setting that takes one."""
    result = dict(tree)
    for key, value in tree.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and not prefix:
            result[key] = _listed(value, f"{key}.")
        elif name == "phrase_based.decoder_flags" and isinstance(value, str):
            result[key] = split_flags(value, "decoder_flags")
        elif name in _LISTS and isinstance(value, str | Path):
            result[key] = [value]
    return result


def _absolute(tree: Mapping[str, Any], base: Path) -> Tree:
    def resolved(key: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [resolved(key, item) for item in value]
        if not isinstance(value, str | Path) or (key == "moses" and "/" not in str(value)):
            return value  # a wrong type, which validation reports later, or a program on PATH
        if key == "pretrained":
            is_copy = not is_hub_name(value) and is_pretrained(base / value)
            return str(PretrainedName.parse(f"{PREFIX}{value}" if is_copy else value, base))
        kind, colon, path = str(value).partition(":") if key == "features" else ("", "", str(value))
        path = path and str((base / os.path.expanduser(path)).absolute())  # noqa: PTH111 (never raises)
        return kind + colon + path

    result = dict(tree)
    for key, value in tree.items():
        if key in ("phrase_based", "hybrid") and isinstance(value, Mapping):
            result[key] = _absolute(value, base)
        elif key in _PATHS:
            result[key] = resolved(key, value)
    return result


def label_of(model: str) -> str:
    """A model's name as a feature: `deep-att` gives `DeepAtt0`."""
    return f"{model.title().replace('-', '')}0"


def _check_effects(experiment: Experiment, stated: Tree, earlier: Experiment | None) -> None:
    """Check the settings that the user stated, unless the folder already has them."""
    for name, model in experiment.models.items():
        if not earlier or earlier.models.get(name) != model:
            model.recipe.check_effects(stated.get("models", {}).get(name, {}).get("settings", ()))
    column = experiment.column
    if not earlier or earlier.column != column:
        names = stated.get("column", {}).get("settings", ())
        phrase_recipe(column.preset, column.settings).check_effects(names, ON_A_TABLE)


def _check(experiment: Experiment) -> None:
    labels = set(_BUILT_IN_LABELS)
    for name, model in experiment.models.items():
        if not _MODEL_NAME.fullmatch(name) or name in _RESERVED:
            cure = f"Use lower-case letters, digits and '-', and none of {', '.join(_RESERVED)}."
            raise InputError(f"{name!r} cannot name a model", cure=cure)
        if label_of(name) in labels:
            raise InputError(f"{name!r} cannot name a model: {label_of(name)} is another feature")
        labels.add(label_of(name))
        if model.recipe.vocabulary.posunk:
            raise InputError(f"{name}: PosUnk is for hybrid-mt train alone")
        if model.inverse and not model.reads_source:
            raise InputError(f"{name}: a language model has no inverse")
    if not any(m.translates and not m.right_to_left for m in experiment.models.values()):
        raise InputError("an experiment needs a left-to-right translation model")
    phrase_recipe(experiment.column.preset, experiment.column.settings)
    adaptation_config(experiment.adaptation.settings)
    if strangers := set(experiment.column.models) - {PHRASE_MODEL, *experiment.models}:
        raise InputError(f"column.models names no model: {', '.join(sorted(strangers))}")
    for metric in experiment.metrics:
        check_choice("metric", metric, METRICS)
    system = experiment.phrase_based
    if system.nbest < 2:
        raise InputError("phrase_based.nbest must be at least 2, or there is nothing to rerank")
    if system.ini and (system.alignment or system.lm_text or system.extra_text):
        raise InputError("alignment, lm_text and extra_text build a system, so not with an ini")
    if system.ini and experiment.kind != "tokens":
        cure = "Give texts that are tokenised like its training text."
        raise InputError(
            "your own system has its own tokens, so not --raw or characters", cure=cure
        )
    if system.table and not system.ini:
        raise InputError("phrase_based.table is the text of an ini's binarised table: give --ini")
