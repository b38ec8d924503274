"""Models with their networks: making, saving and loading them, alone or as an ensemble."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.writing import write_bytes
from phrase_scorer.compute.devices import move_to
from phrase_scorer.models.architectures import network_class
from phrase_scorer.models.description import (
    ModelDescription,
    ModelManifest,
    ModelSide,
    checked_weights,
    load_description,
    open_tensors,
)
from phrase_scorer.models.ensemble import Ensemble
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import NetworkConfig
from phrase_scorer.models.step_model import StepModel

MAX_WEIGHTS = 2_000_000_000


@dataclass(frozen=True)
class StoredModel(ModelDescription):
    network: StepModel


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


def save_tensors(
    tensors: Mapping[str, Tensor], file: Path, metadata: dict[str, str] | None = None
) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    write_bytes(file, safetensors.torch.save(plain, metadata))


def load_tensors(file: Path) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The tensors of a safetensors file, and its metadata."""
    with open_tensors(file, "pt") as stored:
        names, metadata = stored.keys(), stored.metadata() or {}
        return {name: stored.get_tensor(name).clone() for name in names}, metadata


@torch.no_grad()
def load_model(folder: StrPath, device: str = "cpu") -> StoredModel:
    described = load_description(folder)
    manifest, *sides = described.manifest, described.source, described.target
    shapes = _shapes(manifest.recipe.model, *(len(side.vocabulary) for side in sides))
    with checked_weights(folder, shapes) as read:
        network = new_network(manifest, *sides)
        for name, parameter in network.named_parameters():
            parameter.copy_(torch.from_numpy(read(name)))
    move_to(network.eval().requires_grad_(False), device)
    return StoredModel(**vars(described), network=network)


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
    return replace(first, network=network, dictionary=dictionary, path=folders[0])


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
