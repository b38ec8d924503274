"""Neural models for Moses phrase-based translation.

The names in `__all__` are the public API, described in docs/api.md; every module is private.
Each name is imported when first used, so importing this package does not load torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from moses_bridge.errors import InputError, RunError

if TYPE_CHECKING:
    from phrase_scorer.inference.scorer import load_scorer
    from phrase_scorer.jobs.score_table import score_table
    from phrase_scorer.jobs.score_text import score_text
    from phrase_scorer.jobs.train import train
    from phrase_scorer.jobs.translate import translate

_MODULES = {
    "load_scorer": "phrase_scorer.inference.scorer",
    "score_table": "phrase_scorer.jobs.score_table",
    "score_text": "phrase_scorer.jobs.score_text",
    "train": "phrase_scorer.jobs.train",
    "translate": "phrase_scorer.jobs.translate",
}

__all__ = [
    "InputError",
    "RunError",
    "load_scorer",
    "score_table",
    "score_text",
    "train",
    "translate",
]


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
