"""Opening whatever `--model` names, our own or pretrained, to score or to search with it."""

from collections.abc import Sequence
from typing import Protocol

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.inference.engines import engine_for
from phrase_scorer.inference.neural_search import NeuralSearch, SentenceSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.models.storage import StoredModel, load_ensemble
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.pretrained.pretrained_model import (
    PretrainedModel,
    PretrainedSearch,
    load_pretrained,
)
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.neural_scorer import ModelScorer, NeuralScorer
from phrase_scorer.scorers.pretrained_scorer import PretrainedScorer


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

    def search(self, options: SearchOptions, fast: bool = False) -> SentenceSearch: ...

    def scorer(self, name: str, options: ScorerOptions) -> ModelScorer: ...


class _Ours:
    def __init__(self, stored: StoredModel) -> None:
        self._stored, self.attends = stored, stored.network.attends
        self.pipeline, self.system_pipeline = stored.pipeline, stored.system_pipeline
        self.translating_pipeline = stored.pipeline
        self.is_inverse, self.is_language_model = stored.is_inverse, stored.is_language_model

    def search(self, options: SearchOptions, fast: bool = False) -> SentenceSearch:
        _check_translates(self, self._stored.path)
        return NeuralSearch(self._stored, options, fast)

    def scorer(self, name: str, options: ScorerOptions) -> ModelScorer:
        engine = engine_for(self._stored.network, options.fast)
        return NeuralScorer(self._stored, engine, name, options.normalize)


class _Pretrained:
    is_inverse = attends = False

    def __init__(self, loaded: PretrainedModel) -> None:
        self._loaded, self.is_language_model = loaded, not loaded.text.family.translates
        self.pipeline = self.system_pipeline = loaded.text.pipeline
        self.translating_pipeline = loaded.text.translating_pipeline

    def search(self, options: SearchOptions, fast: bool = False) -> SentenceSearch:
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
