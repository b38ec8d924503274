"""The files of a model, read without torch. JSON, sentencepiece and safetensors run no code."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, cast

import numpy as np
import safetensors
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.writing import write_bytes
from moses_bridge.text.moses_text import Casing
from moses_bridge.text.reversible_text import Conventions
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters, Prose, Scheme
from phrase_scorer.models.architectures import ARCHITECTURES, config_class
from phrase_scorer.models.model_folder import DICTIONARY, MANIFEST, SIDES, WEIGHTS, check_trained
from phrase_scorer.models.recipes import ArchitectureConfig, NetworkConfig, Recipe
from phrase_scorer.text.vocabulary import SubwordVocabulary, Vocabulary
from phrase_scorer.upgrades import MODEL_FORMAT, read_upgraded, upgrade_model


class ModelManifest(Config, Generic[ArchitectureConfig], frozen=True, kw_only=True):
    format: int = MODEL_FORMAT
    recipe: Recipe[ArchitectureConfig]
    unit: Literal["phrase", "sentence"]
    inverse: bool = False
    """The network reads the system's target language and predicts its source language."""
    right_to_left: bool = False
    escaped: bool = True
    """Whether translations spell Moses's special characters as entities."""
    fingerprint: str = ""
    """A hash of the training data and settings."""
    fingerprinted_recipe: dict[str, Any] | None = None
    """The recipe as it went into the fingerprint, if an earlier format spelt it."""
    max_minutes: float | None = None

    @property
    def is_language_model(self) -> bool:
        return not self.recipe.model.reads_source


class _SideFile(Config, frozen=True, omit_defaults=True):
    words: list[str]
    subwords: bool
    positional_unknowns: bool
    casing: Casing | None
    conventions: Conventions | None = None
    stand_ins: bool = False
    scheme: Prose | Characters | None = None


@dataclass(frozen=True)
class ModelSide:
    """One language of a model. `scheme` is set unless the model takes tokens."""

    vocabulary: Vocabulary
    scheme: Scheme = None


@dataclass(frozen=True)
class ModelDescription:
    """All but the network. `source` is the side that it reads, `target` what it predicts."""

    manifest: ModelManifest
    source: ModelSide
    target: ModelSide
    _: KW_ONLY
    dictionary: Mapping[str, str] = field(default_factory=dict)
    """The usual translation of each source word, in canonical spelling."""
    path: StrPath = "the model"
    """Its folder, or that of an ensemble's first member, for messages."""

    @property
    def is_language_model(self) -> bool:
        return self.manifest.is_language_model

    @property
    def is_inverse(self) -> bool:
        return self.manifest.inverse

    @property
    def pipeline(self) -> TextPipeline:
        """From what the network reads to what it predicts."""
        return TextPipeline(self.source.scheme, self.target.scheme)

    @property
    def system_pipeline(self) -> TextPipeline:
        """From the system's source to its target language, which an inverse model swaps."""
        schemes = self.source.scheme, self.target.scheme
        return TextPipeline(*(reversed(schemes) if self.manifest.inverse else schemes))

    def orient(self, pair: Pair) -> Pair:
        """Turn a (source, target) pair into (what the network reads, what it predicts)."""
        source, target = pair[::-1] if self.manifest.inverse else pair
        return () if self.manifest.is_language_model else source, target


def save_description(model: ModelDescription, folder: Path) -> None:
    """Write all but the weights, beginning with the manifest, which marks a model's folder."""
    write_json(folder / MANIFEST, model.manifest)
    for name, side in zip(SIDES, (model.source, model.target), strict=True):
        vocabulary = side.vocabulary
        if vocabulary.pieces:
            write_bytes(folder / f"{name}.spm", vocabulary.pieces)
        stored = _SideFile(
            vocabulary.words,
            bool(vocabulary.pieces),
            vocabulary.positional_unknowns,
            side.scheme if isinstance(side.scheme, Casing) else None,
            side.scheme if isinstance(side.scheme, Conventions) else None,
            vocabulary.stand_ins,
            side.scheme if isinstance(side.scheme, Prose | Characters) else None,
        )
        write_json(folder / f"{name}.json", stored)
    write_json(folder / DICTIONARY, dict(model.dictionary))


def read_manifest(folder: StrPath) -> ModelManifest:
    file = Path(folder, MANIFEST)
    if not file.is_file():
        cure = "Give a folder written by phrase-score or hybrid-mt train."
        if Path(folder, "config.json").exists():
            cure = "For a Transformers model, put hf: before the folder."
        raise InputError(f"not a model: there is no {MANIFEST} in it", folder, cure=cure)
    check_format(file, MODEL_FORMAT)
    config = NetworkConfig
    match read_json(file, dict[str, Any]):
        case {"recipe": {"model": {"architecture": str(name)}}}:
            if name not in ARCHITECTURES:
                raise InputError(f"this release has no architecture {name!r}", file)
            config = config_class(name)
    return read_upgraded(file, cast(Any, ModelManifest)[config], upgrade_model)


def load_description(folder: StrPath) -> ModelDescription:
    manifest = read_manifest(folder)
    check_trained(Path(folder))
    source, target = (_load_side(Path(folder), name) for name in SIDES)
    dictionary = read_json(Path(folder, DICTIONARY), dict[str, str])
    return ModelDescription(manifest, source, target, dictionary=dictionary, path=folder)


@contextmanager
def open_tensors(file: Path, framework: str) -> Iterator[Any]:
    try:
        with safetensors.safe_open(file, framework) as stored:
            yield stored
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"missing or damaged ({error})", file) from None


@contextmanager
def checked_weights(
    folder: StrPath, expected: Mapping[str, list[int]]
) -> Iterator[Callable[[str], NDArray[np.float32]]]:
    """Gives a reader of weights by name. The shapes are checked first, before anything is made."""

    def read(name: str) -> NDArray[np.float32]:
        if not np.isfinite(weight := stored.get_tensor(name)).all():
            raise InputError(f"{name} holds values that are not finite", file)
        return weight

    with open_tensors(file := Path(folder, WEIGHTS), "numpy") as stored:
        names = stored.keys()
        found = {name: stored.get_slice(name) for name in names}
        shapes = {name: w.get_shape() for name, w in found.items() if w.get_dtype() == "F32"}
        for name in sorted(expected.keys() | found.keys()):
            if name not in shapes or shapes[name] != expected.get(name):
                cause = f"{name} does not fit the settings in {MANIFEST} and the vocabularies"
                raise InputError(cause, file)
        yield read


def has_other_sides(folder: Path, model: ModelDescription) -> bool:
    """Whether the folder describes a model that turns text into other ids than `model` does."""
    for name, side in zip(SIDES, (model.source, model.target), strict=True):
        with suppress(InputError):  # a missing or damaged file tells nothing
            stored = _load_side(folder, name)
            if stored.scheme != side.scheme or not stored.vocabulary.matches(side.vocabulary):
                return True
    return False


def _load_side(folder: Path, name: str) -> ModelSide:
    stored = read_json(folder / f"{name}.json", _SideFile)
    scheme = stored.scheme or stored.conventions or stored.casing
    if not stored.subwords:
        return ModelSide(Vocabulary(stored.words, stored.positional_unknowns), scheme)
    file = folder / f"{name}.spm"
    try:
        pieces = file.read_bytes()
        return ModelSide(SubwordVocabulary(stored.words, pieces, stored.stand_ins), scheme)
    except (OSError, RuntimeError):
        raise InputError("missing or damaged", file) from None
