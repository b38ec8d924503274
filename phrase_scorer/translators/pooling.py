"""The hybrid's pool: the translations of the decoder and of the networks, with common features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.words import Words
from moses_bridge.evaluation.consensus import ORDER, Consensus
from moses_bridge.formats.nbest.nbest_lines import Hypothesis

FOUND, CONSENSUS = "SmtFound0", ("SmtConsensus0", "NeuralConsensus0")
OWN, PARTNER_CONSENSUS = "OwnFound0", "PretrainedConsensus0"
RESCORED = "Rescored0"
_LAYOUT = FeatureLayout(
    (("WordPenalty0", 1), (FOUND, 1), ("SmtScore0", 1), *((name, ORDER) for name in CONSENSUS))
)
_OF_RESCORING = ((RESCORED, 1),)
_OF_PARTNERS = ((OWN, 1), (PARTNER_CONSENSUS, ORDER))
_OF_BEAMS = FeatureLayout((("WordPenalty0", 1), (CONSENSUS[1], ORDER)))
POOL_FEATURES = FeatureLayout((*_LAYOUT.features, *_OF_RESCORING, *_OF_PARTNERS)).names

_Lists = Sequence[Sequence[Hypothesis]]


class Pooling(NamedTuple):
    candidates: int  # how many of the rescored list join the pool
    rescored_score: bool  # whether that list's scores are a feature; older weights lack it

    def pooled(
        self,
        decoded: Sequence[Hypothesis],
        rescored: Sequence[Hypothesis],
        searched: _Lists,
        pretrained: _Lists = (),
    ) -> list[Hypothesis]:
        """One sentence's pool: the best of `rescored`, the decoder's own choice, and every beam.

        Pretrained models' beams have features of their own, so that tuning can leave them out.
        """
        own = list(chain(rescored[: self.candidates], decoded[:1], *searched))
        proposed = list(chain(own, *pretrained))
        texts = list(dict.fromkeys(hypothesis.words for hypothesis in proposed))
        features, rows = _LAYOUT.features, _features(texts, decoded, searched)
        if self.rescored_score:
            gaps = ((gap,) for _, gap in _standings(texts, rescored))
            features, rows = features + _OF_RESCORING, map(tuple.__add__, rows, gaps)
        if pretrained:
            known, theirs = {each.words for each in own}, Consensus(_by_rank(pretrained))
            added = ((float(words in known), *theirs.matches(words)) for words in texts)
            features, rows = features + _OF_PARTNERS, map(tuple.__add__, rows, added)
        layout = FeatureLayout(features)
        return [
            Hypothesis(proposed[0].sentence, words, layout, values, 0.0)
            for words, values in zip(texts, rows, strict=True)
        ]


def pooled_beams(searched: _Lists) -> list[Hypothesis]:
    """One sentence's pool for a system that has no decoder."""
    proposed, consensus = list(chain(*searched)), Consensus(_by_rank(searched))
    return [
        Hypothesis(proposed[0].sentence, w, _OF_BEAMS, (-len(w), *consensus.matches(w)), 0.0)
        for w in dict.fromkeys(hypothesis.words for hypothesis in proposed)
    ]


def _features(
    texts: Sequence[Words], decoded: Sequence[Hypothesis], searched: _Lists
) -> Iterator[tuple[float, ...]]:
    smt, neural = Consensus(_by_rank([decoded])), Consensus(_by_rank(searched))
    for words, standing in zip(texts, _standings(texts, decoded), strict=True):
        yield (-len(words), *standing, *smt.matches(words), *neural.matches(words))


def _standings(texts: Sequence[Words], ranked: Sequence[Hypothesis]) -> list[tuple[float, float]]:
    """Whether the list has each text, and its score less the best, or else the list's worst."""
    best = ranked[0].total if ranked else 0.0
    # A gap of 50 or more means an extra unknown word, whose penalty would swamp other differences.
    gaps = {h.words: h.total - best for h in reversed(ranked) if h.total - best > -50}
    worst = min(gaps.values(), default=0.0)
    return [(float(words in gaps), gaps.get(words, worst)) for words in texts]


def _by_rank(lists: _Lists) -> dict[Words, float]:
    """Weight each text by 1/rank, which unlike a posterior needs no scale for systems' scores."""
    weights: defaultdict[Words, float] = defaultdict(float)
    for found in lists:
        for rank, hypothesis in enumerate(found, 1):
            weights[hypothesis.words] += 1 / rank
    return weights
