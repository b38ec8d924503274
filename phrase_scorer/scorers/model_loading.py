"""The files and the scorer of whatever `--model` names. A phrase model on a CPU needs no torch."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from moses_bridge.core.errors import StrPath
from moses_bridge.io.fingerprint import check_unchanged, fingerprint
from moses_bridge.sharding.placement import Resources
from phrase_scorer.inference.cho_engine import ChoEngine
from phrase_scorer.inference.layers import Layers
from phrase_scorer.models.description import checked_weights, load_description, read_manifest
from phrase_scorer.models.model_folder import model_files
from phrase_scorer.models.phrase_model import ChoConfig
from phrase_scorer.pretrained.copies import find_pretrained
from phrase_scorer.pretrained.naming import PretrainedName, is_hub_name, is_pretrained
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.neural_scorer import ModelScorer, NeuralScorer

log = logging.getLogger(__name__)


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
    scorer = _phrase_scorer(path, name, options) or _scorer_with_torch(path, name, options)
    scorer.fingerprint = fingerprint_with([path], [], [options.normalize, options.fast])
    anywhere = str(PretrainedName.parse(path)) if is_hub_name(path) else Path(path).absolute()
    in_worker = replace(options, resources=Resources(device=resources.device))
    scorer.reopen = partial(_reopen, anywhere, name, in_worker, scorer.fingerprint)
    return scorer


def _phrase_scorer(path: StrPath, name: str, options: ScorerOptions) -> ModelScorer | None:
    if options.resources.device != "cpu" or is_pretrained(path):
        return None
    if not isinstance(config := read_manifest(path).recipe.model, ChoConfig):
        return None
    model = load_description(path)
    shapes = config.shapes(len(model.source.vocabulary), len(model.target.vocabulary))
    with checked_weights(path, shapes) as read:
        layers = Layers(config, {weight: read(weight) for weight in shapes}, options.fast)
    return NeuralScorer(model, ChoEngine(layers), name, options.normalize)


def _scorer_with_torch(path: StrPath, name: str, options: ScorerOptions) -> ModelScorer:
    from phrase_scorer.compute.devices import find_device
    from phrase_scorer.inference.engines import StepEngine
    from phrase_scorer.scorers.any_model import open_models

    resources = options.resources
    if not resources.scheduler:  # with a scheduler, only its workers need the device
        find_device(resources.device)
    model = open_models([path], "cpu" if resources.on_dask else resources.device)
    scorer = model.scorer(name, options)
    if options.fast and (resources.device != "cpu" or isinstance(scorer.engine, StepEngine)):
        log.warning("--fast changes nothing here. It needs a cho or rnnsearch model, on a CPU.")
    return scorer


def _reopen(path: StrPath, name: str, options: ScorerOptions, expected: str) -> ModelScorer:
    scorer = load_model_scorer(path, name, options)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)  # each of a worker's threads takes a whole batch
    check_unchanged(path, scorer.fingerprint, expected)
    return scorer
