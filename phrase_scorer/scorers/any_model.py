"""Opening whatever `--model` names, our own or pretrained, to score or to search with it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.fingerprint import check_unchanged, fingerprint
from moses_bridge.sharding.placement import Resources
from phrase_scorer.compute.devices import find_device
from phrase_scorer.inference.neural_search import NeuralSearch, SearchOptions, SentenceSearch
from phrase_scorer.models.storage import Model, load_ensemble, model_files
from phrase_scorer.pretrained.copies import find_pretrained
from phrase_scorer.pretrained.naming import PretrainedName, is_hub_name, is_pretrained
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.pretrained.pretrained_model import PretrainedModel, load_pretrained
from phrase_scorer.pretrained.pretrained_search import PretrainedSearch
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.model_scorer import ModelScorer
from phrase_scorer.scorers.neural_scorer import NeuralScorer
from phrase_scorer.scorers.pretrained_scorer import PretrainedScorer

AnyModel = Model | PretrainedModel


def open_models(
    paths: Sequence[StrPath], device: str, styles: tuple[Style, Style] | None = None
) -> AnyModel:
    """One model or an ensemble. `styles` are those of the system that a pretrained one serves."""
    pretrained = list(filter(is_pretrained, paths))
    if not pretrained:
        return load_ensemble(paths, device)
    if len(paths) > 1:
        cause = "a pretrained model cannot join an ensemble, whose members share their subwords"
        raise InputError(cause, pretrained[0], cure="rescore-nbest combines any models.")
    return load_pretrained(paths[0], device, styles)


def files_of_models(paths: Sequence[StrPath]) -> list[Path]:
    found = (find_pretrained(p)[0].files if is_pretrained(p) else model_files(p) for p in paths)
    return [file for own in found for file in own]


def fingerprint_with(paths: Sequence[StrPath], files: Sequence[StrPath], settings: object) -> str:
    """The `fingerprint` of files and settings, and of these models and their languages."""
    languages = [PretrainedName.parse(path).languages for path in paths if is_hub_name(path)]
    settings = [settings, languages] if languages else settings
    return fingerprint([*files, *files_of_models(paths)], settings)


def scorer_for(model: AnyModel, name: str, origin: StrPath, options: ScorerOptions) -> ModelScorer:
    if isinstance(model, PretrainedModel):
        return PretrainedScorer(model, name, options)
    return NeuralScorer(model, name, options.normalize, origin, options.fast)


def search_for(
    model: AnyModel, origin: StrPath, options: SearchOptions, dictionary: Mapping[str, str] = {}
) -> SentenceSearch:
    if model.is_language_model:
        cure = "Use it to rescore, or beside a translation model."
        raise InputError("a language model cannot translate on its own", origin, cure=cure)
    if isinstance(model, PretrainedModel):
        if dictionary:
            raise InputError(
                "a pretrained model writes no <unk> for --dictionary to replace", origin
            )
        return PretrainedSearch(model, options)
    return NeuralSearch(model, options, dictionary)


def load_model_scorer(path: StrPath, name: str, options: ScorerOptions) -> ModelScorer:
    resources = options.resources
    if not resources.scheduler:  # with a scheduler, only its workers need the device
        find_device(resources.device)
    model = open_models([path], "cpu" if resources.on_dask else resources.device)
    scorer = scorer_for(model, name, path, options)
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
