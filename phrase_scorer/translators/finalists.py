"""Sparing the networks those of the decoder's translations that have no chance.

Scoring a deep list takes most of a hybrid's time. But the beams already show what the networks
prefer, so a translation's agreement with them foretells its score.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from moses_bridge.evaluation.consensus import ORDER
from moses_bridge.scoring.rerank import Reranker
from phrase_scorer.translators.candidate_source import NbestList, consensus

_COST_OF_MISS = 0.5  # in log-probability, of each n-gram that the beams lack


class Finalists(NamedTuple):
    size: int
    weight: float
    """That of all the networks together, in the rescoring."""

    def of(self, decoded: NbestList, beams: Sequence[NbestList], reranker: Reranker) -> NbestList:
        """The most promising translations, in their order, and the least promising one.

        That one is needed because a candidate outside the list gets the list's worst score.
        """
        hypotheses = decoded.hypotheses
        if len(hypotheses) <= self.size + 1:
            return decoded
        texts = [hypothesis.words for hypothesis in hypotheses]
        misses = ORDER * np.array(list(map(len, texts))) - consensus(texts, beams).sum(axis=1)
        known = reranker.totals_of(hypotheses)
        order = np.argsort(self.weight * _COST_OF_MISS * misses - known, kind="stable")
        kept = sorted([*order[: self.size], order[-1]])
        return replace(decoded, hypotheses=[hypotheses[row] for row in kept])
