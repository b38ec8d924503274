"""Neural models for Moses phrase-based translation.

The names in `__all__` are the public API, described in docs/api.md; every module is private.
Each name is imported when first used, so importing this package does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from moses_bridge.building.build_language_model import (
        build_language_model as build_language_model,
    )
    from moses_bridge.building.build_system import build_from_pairs as build_from_pairs
    from moses_bridge.building.build_system import build_system as build_system
    from moses_bridge.checks.check_file import check_file as check_file
    from moses_bridge.core.errors import InputError as InputError
    from moses_bridge.core.errors import RunError as RunError
    from moses_bridge.core.features import Weights as Weights
    from moses_bridge.core.scoring import Scorer as Scorer
    from moses_bridge.decoding.builtin.decoder import BuiltinDecoder as BuiltinDecoder
    from moses_bridge.lm.ngram_scorer import LanguageModelScorer as LanguageModelScorer
    from moses_bridge.text.tokenise import tokenise as tokenise
    from moses_bridge.tuning.tune_lists import tune_lists as tune_lists
    from moses_bridge.tuning.tune_system import tune_system as tune_system
    from phrase_scorer.experiment.run_experiment import run_experiment as run_experiment
    from phrase_scorer.report.evaluate import evaluate as evaluate
    from phrase_scorer.report.inspect_model import inspect_model as inspect_model
    from phrase_scorer.scorers.loader import load_scorer as load_scorer
    from phrase_scorer.scorers.rescore_nbest import rescore_nbest as rescore_nbest
    from phrase_scorer.scorers.score_text import score_text as score_text
    from phrase_scorer.shipping.export import export as export
    from phrase_scorer.shipping.loading import load as load
    from phrase_scorer.shipping.loading import translate as translate
    from phrase_scorer.tables.score_table import score_table as score_table
    from phrase_scorer.training.train import train as train
    from phrase_scorer.translators.requests import Candidate as Candidate
    from phrase_scorer.translators.requests import Request as Request
    from phrase_scorer.translators.requests import Translation as Translation
    from phrase_scorer.translators.translator import Translator as Translator

_MODULES = {
    "BuiltinDecoder": "moses_bridge.decoding.builtin.decoder",
    "Candidate": "phrase_scorer.translators.requests",
    "InputError": "moses_bridge.core.errors",
    "LanguageModelScorer": "moses_bridge.lm.ngram_scorer",
    "Request": "phrase_scorer.translators.requests",
    "RunError": "moses_bridge.core.errors",
    "Scorer": "moses_bridge.core.scoring",
    "Translation": "phrase_scorer.translators.requests",
    "Translator": "phrase_scorer.translators.translator",
    "Weights": "moses_bridge.core.features",
    "build_from_pairs": "moses_bridge.building.build_system",
    "build_language_model": "moses_bridge.building.build_language_model",
    "build_system": "moses_bridge.building.build_system",
    "check_file": "moses_bridge.checks.check_file",
    "evaluate": "phrase_scorer.report.evaluate",
    "export": "phrase_scorer.shipping.export",
    "inspect_model": "phrase_scorer.report.inspect_model",
    "load": "phrase_scorer.shipping.loading",
    "load_scorer": "phrase_scorer.scorers.loader",
    "rescore_nbest": "phrase_scorer.scorers.rescore_nbest",
    "run_experiment": "phrase_scorer.experiment.run_experiment",
    "score_table": "phrase_scorer.tables.score_table",
    "score_text": "phrase_scorer.scorers.score_text",
    "tokenise": "moses_bridge.text.tokenise",
    "train": "phrase_scorer.training.train",
    "translate": "phrase_scorer.shipping.loading",
    "tune_lists": "moses_bridge.tuning.tune_lists",
    "tune_system": "moses_bridge.tuning.tune_system",
}

__all__ = list(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES})
