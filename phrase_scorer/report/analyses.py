"""Attention maps, and Cho's analyses of a model against a table (sections 4.3 and 4.4), as data."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from moses_bridge.core.scoring import warn_of_unknown_words
from moses_bridge.core.words import Words
from phrase_scorer.inference.engines import engine_for
from phrase_scorer.inference.neural_search import NeuralSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.models.storage import StoredModel
from phrase_scorer.report.table_survey import Group, TableSurvey
from phrase_scorer.report.vectors import flat_map, nearest, phrase_vectors, word_vectors
from phrase_scorer.scorers.neural_scorer import NeuralScorer

_SHOWN, _SAMPLES, _MAPPED, _WITH_NEIGHBOURS = 3, 50, 300, 10
_MAPS, _LEGIBLE_LENGTH = 4, 12


def attention_maps(model: StoredModel, sentences: Sequence[Words]) -> list[dict[str, Any]]:
    """Word-level attention weights for the few sentences closest to a legible length."""
    chosen = sorted(filter(None, sentences), key=lambda s: abs(len(s) - _LEGIBLE_LENGTH))[:_MAPS]
    searcher = NeuralSearch(model, SearchOptions())
    return [
        {
            "source": source,
            "target": best.words,
            "weights": [row.tolist() for row in best.attention],
        }
        for source, (best, *_) in zip(chosen, searcher.translate(chosen), strict=True)
        if best.attention
    ]


def analyse(model: StoredModel, survey: TableSurvey, seed: int) -> dict[str, Any]:
    scorer = NeuralScorer(model, engine_for(model.network), "Neural0")
    neural = scorer.score([(pair.source, pair.target) for pair in survey.pairs])[:, 0]
    words, embeddings = word_vectors(model, _MAPPED)
    result = {
        "column": survey.column,
        "inverse": model.manifest.inverse,
        "scatter": {"table": [pair.log_score for pair in survey.pairs], "neural": neural.tolist()},
        "examples": [_example(model, scorer, group, seed) for group in survey.examples],
        "word_map": flat_map(words, embeddings, seed),
        "phrase_map": [],
        "neighbours": [],
    }
    if not model.manifest.is_language_model:
        phrases = frequent_phrases(model, survey)
        labels, vectors = list(map(" ".join, phrases)), phrase_vectors(model, phrases)
        result["phrase_map"] = flat_map(labels[:_MAPPED], vectors[:_MAPPED], seed)
        neighbours = list(zip(labels, nearest(vectors, _SHOWN), strict=True))
        result["neighbours"] = [
            (label, [labels[row] for row, _ in others])
            for label, others in neighbours[:: max(len(neighbours) // _WITH_NEIGHBOURS, 1)]
        ]
    warn_of_unknown_words([scorer])
    return result


def frequent_phrases(model: StoredModel, survey: TableSurvey) -> list[Words]:
    """The frequent sources, or for an inverse model their best targets."""
    return list(dict.fromkeys(_read_by(model, group) for group in survey.frequent))


def _read_by(model: StoredModel, group: Group) -> Words:
    return model.orient((group.source, group.lines[0].target))[0]


def _example(model: StoredModel, scorer: NeuralScorer, group: Group, seed: int) -> dict[str, Any]:
    targets = [" ".join(line.target) for line in group.lines]
    scores = scorer.score([(line.source, line.target) for line in group.lines])[:, 0]
    return {
        "source": " ".join(group.source),
        "seen": group.seen,
        "by_table": targets[:_SHOWN],
        "by_model": [targets[row] for row in np.argsort(-scores, kind="stable")[:_SHOWN]],
        "samples": _samples(model, group, seed),
    }


def _samples(model: StoredModel, group: Group, seed: int) -> list[tuple[str, int]]:
    """The most probable of some samples, each with how often it was drawn."""
    if model.manifest.is_language_model:
        return []
    searcher = NeuralSearch(model, SearchOptions(_SAMPLES, sample=True))
    (drawn,) = searcher.translate([_read_by(model, group)], seed)
    counts = Counter(" ".join(t.words) for t in sorted(drawn, key=lambda t: -t.log_prob))
    return list(counts.items())[:_SHOWN]
