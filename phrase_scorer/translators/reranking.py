"""The two steps of reranking: adding features to another source's lists, and sorting by weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moses_bridge.core.scoring import Scorer, feature_names
from moses_bridge.scoring.rerank import Reranker, score_translations
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput


class ScoredSource(CandidateSource):
    """The first `depth` candidates of a source, in its order, with the scorers' features."""

    def __init__(self, source: CandidateSource, depth: int, scorers: Sequence[Scorer]) -> None:
        self.inputs, self._depth, self._scorers = [source], depth, scorers

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        lists = self.inputs[0].candidates(sentences, self._depth, seed)
        return with_features(self._scorers, sentences, lists)


class RankedSource(CandidateSource):
    """A source's candidates, sorted by new weights."""

    def __init__(self, source: CandidateSource, reranker: Reranker) -> None:
        self.inputs, self._reranker = [source], reranker

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        lists = self.inputs[0].candidates(sentences, size, seed)
        return [reranked(self._reranker, nbest) for nbest in lists]


def with_features(
    scorers: Sequence[Scorer], sentences: Sequence[SearchInput], lists: Sequence[NbestList]
) -> list[NbestList]:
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
    totals = reranker.new_totals(old, np.empty((len(old), 0))).tolist()
    new = [hypothesis._replace(total=total) for hypothesis, total in zip(old, totals, strict=True)]
    new.sort(key=lambda hypothesis: -hypothesis.total)
    return replace(nbest, hypotheses=new, weights=reranker.effective_weights(old[0].layout))
