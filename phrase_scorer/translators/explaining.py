"""`--explain`: who proposed a sentence's translation, its phrase pairs, and why it won."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from moses_bridge.core.features import Weights
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from phrase_scorer.translators.candidate_source import NbestList, Proposal, SearchInput
from phrase_scorer.translators.memory import MEMORY

_NEGLIGIBLE = 5e-5  # prints as 0


def explanation(sentence: SearchInput, masks: Mapping[str, str], nbest: NbestList) -> Iterator[str]:
    """The lines that explain one sentence, in the system's own tokens."""
    yield _row("source", " ".join(sentence.words))
    if masks:
        yield _row("kept as is", "  ".join(f"{mask} {text}" for mask, text in masks.items()))
    if not nbest.hypotheses:
        yield _row("winner", "none: the search found no translation")
        return
    winner, *others = nbest.hypotheses
    yield _row("winner", " ".join(winner.words))
    yield from _origin(sentence, nbest.proposals.get(winner.words, ()))
    if others:
        yield _row("runner-up", " ".join(others[0].words))
        yield from _contributions(winner, others[0], nbest.weights)
    else:
        yield _row("runner-up", "none")


def unsearched(source: str, match: str | None) -> Iterator[str]:
    """The lines for a text that the memory has, or else that is copied."""
    yield _row("source", source)
    yield _row("winner", source if match is None else match)
    yield _row("proposed by", "none: it has no words" if match is None else MEMORY)


def _origin(sentence: SearchInput, proposals: Sequence[Proposal]) -> Iterator[str]:
    """The searches that found the winner, each with its rank there, and the decoder's phrases."""
    ranks = (f"{proposal.search} (rank {proposal.rank})" for proposal in proposals)
    yield _row("proposed by", ", ".join(ranks))
    phrases = [pair for proposal in proposals for pair in proposal.phrases]
    if sentence.words and not phrases:
        yield _row("phrases", "none: the decoder did not find this translation")
    for number, pair in enumerate(phrases):
        is_term = any(0 <= term.start - pair.start < len(pair.source) for term in sentence.terms)
        notes = {"glossary": is_term, "correction": pair.offer, "unknown word": pair.is_unknown}
        note = next((f"  ({name})" for name, applies in notes.items() if applies), "")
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
