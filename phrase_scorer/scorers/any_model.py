"""Opening whatever `--model` names, our own or pretrained, to score or to search with it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Protocol

import torch

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.fingerprint import check_unchanged, fingerprint
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.compute.devices import find_device
from phrase_scorer.inference.neural_search import NeuralSearch, SentenceSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.models.model_folder import model_files
from phrase_scorer.models.storage import StoredModel, load_ensemble
from phrase_scorer.pretrained.copies import find_pretrained
from phrase_scorer.pretrained.naming import PretrainedName, is_hub_name, is_pretrained
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.pretrained.pretrained_model import (
    PretrainedModel,
    PretrainedSearch,
    load_pretrained,
)
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.neural_scorer import ModelScorer, NeuralScorer, PretrainedScorer


class Model(Protocol):
    """A loaded model or ensemble, ours or pretrained."""

    pipeline: TextPipeline
    """From what the network reads to what it predicts."""
    system_pipeline: TextPipeline
    """From the system's source to its target language, which an inverse model swaps."""
    translating_pipeline: TextPipeline
    """What a `Translator` puts around it."""
    is_inverse: bool
    is_language_model: bool
    attends: bool

    def search(self, options: SearchOptions) -> SentenceSearch: ...

    def scorer(self, name: str, options: ScorerOptions) -> ModelScorer: ...


class _Ours:
    def __init__(self, stored: StoredModel) -> None:
        self._stored, self.attends = stored, stored.network.attends
        self.pipeline, self.system_pipeline = stored.pipeline, stored.system_pipeline
        self.translating_pipeline = stored.pipeline
        self.is_inverse, self.is_language_model = stored.is_inverse, stored.is_language_model

    def search(self, options: SearchOptions) -> SentenceSearch:
        _check_translates(self, self._stored.path)
        return NeuralSearch(self._stored, options)

    def scorer(self, name: str, options: ScorerOptions) -> ModelScorer:
        return NeuralScorer(self._stored, name, options.normalize, options.fast)


class _Pretrained:
    is_inverse = attends = False

    def __init__(self, loaded: PretrainedModel) -> None:
        self._loaded, self.is_language_model = loaded, not loaded.text.family.translates
        self.pipeline = self.system_pipeline = loaded.text.pipeline
        self.translating_pipeline = loaded.text.translating_pipeline

    def search(self, options: SearchOptions) -> SentenceSearch:
        _check_translates(self, self._loaded.text.label)
        return PretrainedSearch(self._loaded, options)

    def scorer(self, name: str, options: ScorerOptions) -> ModelScorer:
        return PretrainedScorer(self._loaded, name, options)


def _check_translates(model: Model, path: StrPath) -> None:
    if model.is_language_model:
        cure = "Use it to rescore, or beside a translation model."
        raise InputError("a language model cannot translate on its own", path, cure=cure)


def open_models(
    paths: Sequence[StrPath], device: str, styles: tuple[Style, Style] | None = None
) -> Model:
    """One model or an ensemble. `styles` are those of the system that a pretrained one serves."""
    pretrained = list(filter(is_pretrained, paths))
    if not pretrained:
        return _Ours(load_ensemble(paths, device))
    if len(paths) > 1:
        cause = "a pretrained model cannot join an ensemble, whose members share their subwords"
        raise InputError(cause, pretrained[0], cure="rescore-nbest combines any models.")
    return _Pretrained(load_pretrained(paths[0], device, styles))


def files_of_models(paths: Sequence[StrPath]) -> list[Path]:
    files: list[Path] = []
    for path in paths:
        files += find_pretrained(path)[0].files if is_pretrained(path) else model_files(path)
    return files


def fingerprint_with(paths: Sequence[StrPath], files: Sequence[StrPath], settings: object) -> str:
    """The `fingerprint` of files and settings, and of these models and their languages."""
    languages = [PretrainedName.parse(path).languages for path in paths if is_hub_name(path)]
    settings = [settings, languages] if languages else settings
    return fingerprint([*files, *files_of_models(paths)], settings)


def load_model_scorer(path: StrPath, name: str, options: ScorerOptions) -> ModelScorer:
    resources = options.resources
    if not resources.scheduler:  # with a scheduler, only its workers need the device
        find_device(resources.device)
    model = open_models([path], "cpu" if resources.on_dask else resources.device)
    scorer = model.scorer(name, options)
    scorer.fingerprint = fingerprint_with([path], [], [options.normalize, options.fast])
    anywhere = str(PretrainedName.parse(path)) if is_hub_name(path) else Path(path).absolute()
    in_worker = replace(options, resources=Resources(device=resources.device))
    scorer.reopen = partial(_reopen, anywhere, name, in_worker, scorer.fingerprint)
    return scorer


def _reopen(path: StrPath, name: str, options: ScorerOptions, expected: str) -> ModelScorer:
    torch.set_num_threads(1)  # each of a worker's threads takes a whole batch
    scorer = load_model_scorer(path, name, options)
    check_unchanged(path, scorer.fingerprint, expected)
    return scorer
