"""Where a model looks while it translates."""

from collections.abc import Sequence
from typing import Any

from moses_bridge.core.words import Words
from phrase_scorer.inference.neural_search import NeuralSearch, SearchOptions
from phrase_scorer.models.storage import Model

_MAPS, _LEGIBLE_LENGTH = 4, 12


def attention_maps(model: Model, sentences: Sequence[Words]) -> list[dict[str, Any]]:
    """Weights between whole words, for the first sentences of the most legible length."""
    chosen = sorted(filter(None, sentences), key=lambda s: abs(len(s) - _LEGIBLE_LENGTH))[:_MAPS]
    translator = NeuralSearch(model, SearchOptions(), model.dictionary)
    return [
        {
            "source": source,
            "target": best.words,
            "weights": [row.tolist() for row in best.attention],
        }
        for source, (best, *_) in zip(chosen, translator.translate(chosen), strict=True)
        if best.attention
    ]
