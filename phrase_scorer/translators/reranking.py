"""The two steps of reranking: adding features to another source's lists, and sorting by weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from moses_bridge.core.scoring import Scorer, Scores, feature_names
from moses_bridge.core.words import Pair
from moses_bridge.scoring.rerank import Reranker, score_translations
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput


class ScoredSource(CandidateSource):
    """The first `depth` candidates of a source, in its order, with the scorers' features."""

    def __init__(self, source: CandidateSource, depth: int, scorers: Sequence[Scorer]) -> None:
        self.inputs, self._depth, self.scorers = [source], depth, scorers

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        lists = self.inputs[0].candidates(sentences, self._depth, seed)
        return with_features(self.scorers, sentences, lists)

    def unscored(self) -> "ScoredSource":
        return ScoredSource(self.inputs[0], self._depth, ())


class RankedSource(CandidateSource):
    """A source's candidates, sorted by new weights."""

    def __init__(self, source: CandidateSource, reranker: Reranker) -> None:
        self.inputs, self._reranker = [source], reranker

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        lists = self.inputs[0].candidates(sentences, size, seed)
        return [reranked(self._reranker, nbest) for nbest in lists]


class ScoreMemory:
    """For one batch, so that the features which both steps use are computed only once.

    Within a system, a feature's name stands for one scorer.
    """

    def __init__(self) -> None:
        self._known: dict[tuple[str, ...], dict[Pair, list[float]]] = {}

    def around(self, scorers: Sequence[Scorer], later: Sequence[Pair] = ()) -> list[Scorer]:
        """The pairs `later` are scored with the others, whose sources and prefixes they share."""
        return [
            _Remembering(s, s.names, self._known.setdefault(s.names, {}), later) for s in scorers
        ]


@dataclass(frozen=True)
class _Remembering:
    scorer: Scorer
    names: tuple[str, ...]
    known: dict[Pair, list[float]]
    later: Sequence[Pair]

    def score(self, pairs: Sequence[Pair]) -> Scores:
        if new := [pair for pair in dict.fromkeys([*pairs, *self.later]) if pair not in self.known]:
            self.known.update(zip(new, self.scorer.score(new).tolist(), strict=True))
        return np.array([self.known[pair] for pair in pairs])


def with_features(
    scorers: Sequence[Scorer], sentences: Sequence[SearchInput], lists: Sequence[NbestList]
) -> list[NbestList]:
    if not scorers:
        return list(lists)
    texts = [[hypothesis.words for hypothesis in nbest.hypotheses] for nbest in lists]
    scores = score_translations(scorers, [sentence.words for sentence in sentences], texts)
    scored = []
    for nbest, rows in zip(lists, scores, strict=True):
        if nbest.hypotheses:
            layout = nbest.hypotheses[0].layout.extended(feature_names(scorers))
            hypotheses = [
                hypothesis._replace(layout=layout, dense=(*hypothesis.dense, *row))
                for hypothesis, row in zip(nbest.hypotheses, rows.tolist(), strict=True)
            ]
            nbest = replace(nbest, hypotheses=hypotheses)
        scored.append(nbest)
    return scored


def reranked(reranker: Reranker, nbest: NbestList) -> NbestList:
    """Hypotheses with equal totals keep their order."""
    if not (old := nbest.hypotheses):
        return nbest
    totals = reranker.totals_of(old).tolist()
    new = [hypothesis._replace(total=total) for hypothesis, total in zip(old, totals, strict=True)]
    new.sort(key=lambda hypothesis: -hypothesis.total)
    return replace(nbest, hypotheses=new, weights=reranker.effective_weights(old[0].layout))
