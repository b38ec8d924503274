"""`--explain`: who proposed a sentence's translation, its phrase pairs, and why it won."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from phrase_scorer.translators.listers import (
    BuiltinLister,
    HybridLister,
    Lister,
    Request,
    RescoredLister,
    beams_of,
    first_pass,
)

_NEGLIGIBLE = 5e-5  # prints as 0


class _Ranking(NamedTuple):
    """The list that decided. A beam has no weights."""

    ranked: Sequence[Hypothesis]
    weights: Weights | None


def explanation(lister: Lister, request: Request) -> Iterator[str]:
    """The lines that explain one sentence, in the system's own tokens."""
    yield _row("source", " ".join(request.words))
    if masks := request.sentence.placeholders.texts:
        yield _row("kept as is", "  ".join(f"{mask} {text}" for mask, text in masks.items()))
    ranked, weights = _ranking(lister, request)
    if not ranked:
        yield _row("winner", "none: the search found no translation")
        return
    winner, *others = ranked
    yield _row("winner", " ".join(winner.words))
    yield from _origin(lister, request, winner.words)
    if others:
        yield _row("runner-up", " ".join(others[0].words))
        yield from _contributions(winner, others[0], weights)
    else:
        yield _row("runner-up", "none")


def _ranking(lister: Lister, request: Request) -> _Ranking:
    [ranked] = lister.lists([request], 2)
    if isinstance(lister, HybridLister):
        if len(ranked) > 1 and ranked[0].total == ranked[1].total:  # ties keep the rescored order
            rescored = _ranking(lister.rescoring, request)
            if rescored.ranked and rescored.ranked[0].words == ranked[0].words:
                return rescored
        reranker = lister.chooser.reranker
    elif isinstance(lister, RescoredLister):
        reranker = lister.rescorer.reranker
    else:
        return _Ranking(ranked, lister.weights if isinstance(lister, BuiltinLister) else None)
    return _Ranking(
        ranked, reranker.effective_weights(ranked[0].layout) if reranker and ranked else None
    )


def _origin(lister: Lister, request: Request, winner: Words) -> Iterator[str]:
    """The systems that found the winner, each with its rank there, and the decoder's phrases."""
    decoder, derivations, lists = first_pass(lister), [], {}
    if isinstance(decoder, BuiltinLister):
        rescoring = lister.rescoring if isinstance(lister, HybridLister) else lister
        depth = rescoring.depth if isinstance(rescoring, RescoredLister) else 2
        derivations = decoder.derive(request, depth)
        lists["the decoder"] = decoder.decoder.hypotheses(derivations)
    for beam in beams_of(lister):
        [lists[f"the beam of {beam.name}"]] = beam.lists([request], 1)
    ranks = {
        name: texts.index(winner)
        for name, found in lists.items()
        if winner in (texts := [each.words for each in found])
    }
    yield _row("proposed by", ", ".join(f"{name} (rank {at + 1})" for name, at in ranks.items()))
    if "the decoder" not in ranks:
        yield _row("phrases", "none: only a network found this translation")
        return
    for number, pair in enumerate(derivations[ranks["the decoder"]].pairs):
        is_term = any(0 <= term.start - pair.start < len(pair.source) for term in request.terms)
        note = "  (glossary)" if is_term else "  (unknown word)" if pair.is_unknown else ""
        text = f"{' '.join(pair.source)}  =>  {' '.join(pair.target)}{note}"
        yield _row("" if number else "phrases", text)


def _contributions(winner: Hypothesis, other: Hypothesis, weights: Weights | None) -> Iterator[str]:
    """Each feature's weighted value for both, the winner's greatest advantage first."""
    totals = np.array([winner.total, other.total])
    if weights is None:
        parts = {"log-probability per word": totals}
    else:
        weighted = np.array([winner.dense, other.dense]) * weights.vector(winner.layout)
        parts = {name: weighted[:, at].sum(axis=1) for name, at in winner.layout.columns.items()}
        if abs(rest := totals - weighted.sum(axis=1)).max() > _NEGLIGIBLE:
            parts["untuned, unknown words"] = rest
    yield f"{'weighted feature':26}{'winner':>12}{'runner-up':>12}{'difference':>12}"
    ordered = sorted(parts.items(), key=lambda item: item[1][1] - item[1][0])
    for name, (ours, theirs) in [*ordered, ("total", totals)]:
        yield f"  {name:24}{ours + 0.0:12.4f}{theirs + 0.0:12.4f}{ours - theirs:+12.4f}"


def _row(label: str, text: str) -> str:
    return f"{label:13}{text}".rstrip(" ")
