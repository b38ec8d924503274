"""Saving and loading models. Their JSON, sentencepiece and safetensors files cannot run code."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, cast

import safetensors.torch
import torch
from torch import Tensor

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.writing import write_bytes
from moses_bridge.text.moses_text import Casing
from moses_bridge.text.reversible_text import Conventions
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import Characters, Prose, Scheme
from phrase_scorer.compute.devices import move_to
from phrase_scorer.models.architectures import ARCHITECTURES, network_class
from phrase_scorer.models.ensemble import Ensemble
from phrase_scorer.models.model_folder import DICTIONARY, MANIFEST, SIDES, WEIGHTS, check_trained
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import ArchitectureConfig, NetworkConfig, Recipe
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.vocabulary import SubwordVocabulary, Vocabulary
from phrase_scorer.upgrades import MODEL_FORMAT, read_upgraded, upgrade_model

MAX_WEIGHTS = 2_000_000_000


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
        return not network_class(self.recipe.model.architecture).reads_source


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
class StoredModel:
    """A network and its vocabularies. `source` is the side it reads, `target` what it predicts."""

    manifest: ModelManifest
    source: ModelSide
    target: ModelSide
    network: StepModel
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


def new_model(manifest: ModelManifest, source: ModelSide, target: ModelSide) -> StoredModel:
    """An untrained model."""
    return StoredModel(manifest, source, target, new_network(manifest, source, target))


def new_network(manifest: ModelManifest, source: ModelSide, target: ModelSide) -> NetworkModel:
    sizes = manifest.recipe.model, len(source.vocabulary), len(target.vocabulary)
    check_size(*sizes)
    return _build(*sizes)


def check_size(config: NetworkConfig, source_words: int, target_words: int) -> None:
    """Refuse a network of too many weights, without allocating them."""
    count = sum(map(math.prod, _shapes(config, source_words, target_words).values()))
    if count > MAX_WEIGHTS:
        cause = f"the network would have {count:,} weights, over the limit of {MAX_WEIGHTS:,}"
        raise InputError(cause, cure="Lower its widths, its layers or its vocabularies.")


def _build(config: NetworkConfig, source_words: int, target_words: int) -> NetworkModel:
    with torch.random.fork_rng(devices=[]):  # leave the caller's random numbers alone
        build: Any = network_class(config.architecture)
        return build(config, source_words, target_words)


def _shapes(config: NetworkConfig, source_words: int, target_words: int) -> dict[str, list[int]]:
    with torch.device("meta"):
        network = _build(config, source_words, target_words)
    return {name: list(weight.shape) for name, weight in network.named_parameters()}


def save_description(model: StoredModel, folder: Path) -> None:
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


def save_tensors(
    tensors: Mapping[str, Tensor], file: Path, metadata: dict[str, str] | None = None
) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(file, safetensors.torch.save(plain, metadata))


def load_tensors(file: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of a safetensors file, and its metadata."""
    with _open_tensors(file) as stored:
        names, metadata = stored.keys(), stored.metadata() or {}
        return {name: stored.get_tensor(name).clone() for name in names}, metadata


@contextmanager
def _open_tensors(file: Path) -> Iterator[Any]:
    try:
        with safetensors.safe_open(file, "pt") as stored:
            yield stored
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"missing or damaged ({error})", file) from None


@torch.no_grad()
def _load_network(file: Path, manifest: ModelManifest, *sides: ModelSide) -> NetworkModel:
    """Compare the file's header with the settings first, since those decide what is allocated."""
    expected = _shapes(manifest.recipe.model, *(len(side.vocabulary) for side in sides))
    with _open_tensors(file) as stored:
        names = stored.keys()
        shapes = {name: stored.get_slice(name).get_shape() for name in names}
        for name in sorted(expected.keys() | shapes.keys()):
            if shapes.get(name) != expected.get(name):
                cause = f"{name} does not fit the settings in {MANIFEST} and the vocabularies"
                raise InputError(cause, file)
        network = new_network(manifest, *sides)
        for name, parameter in network.named_parameters():
            if not parameter.copy_(stored.get_tensor(name)).isfinite().all():
                raise InputError(f"{name} holds values that are not finite", file)
    return network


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
            config = type(network_class(name).default_recipe.model)
    return read_upgraded(file, cast(Any, ModelManifest)[config], upgrade_model)


def load_model(folder: StrPath, device: str = "cpu") -> StoredModel:
    manifest = read_manifest(folder)
    check_trained(Path(folder))
    source, target = (_load_side(Path(folder), name) for name in SIDES)
    network = _load_network(Path(folder, WEIGHTS), manifest, source, target)
    move_to(network.eval().requires_grad_(False), device)
    dictionary = read_json(Path(folder, DICTIONARY), dict[str, str])
    return StoredModel(manifest, source, target, network, dictionary, folder)


def load_ensemble(folders: Sequence[StrPath], device: str = "cpu") -> StoredModel:
    """One model, or several that predict together. Language models may join translation models."""
    if not folders:
        raise InputError("no model was given")
    models = [load_model(folder, device) for folder in folders]
    if len(models) == 1:
        return models[0]
    first = min(models, key=lambda model: model.manifest.is_language_model)
    for folder, model in zip(folders, models, strict=True):
        if difference := _difference(model, first):
            cause = f"cannot join an ensemble with {folders[models.index(first)]}: {difference}"
            raise InputError(cause, folder, cure="Train members on the same text and options.")
    dictionary = next((model.dictionary for model in models if model.dictionary), {})
    network = Ensemble([model.network for model in models])  # type: ignore[misc]
    return StoredModel(first.manifest, first.source, first.target, network, dictionary, folders[0])


def _difference(model: StoredModel, first: StoredModel) -> str:
    if model.manifest.right_to_left != first.manifest.right_to_left:
        return "only one of them is right-to-left"
    if not model.target.vocabulary.matches(first.target.vocabulary):
        return "their target vocabularies differ"
    if model.manifest.is_language_model:
        return ""
    if model.manifest.inverse != first.manifest.inverse:
        return "only one of them is inverse"
    if not model.source.vocabulary.matches(first.source.vocabulary):
        return "their source vocabularies differ"
    return ""


def has_other_sides(folder: Path, model: StoredModel) -> bool:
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
