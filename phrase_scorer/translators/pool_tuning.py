"""Finding the weights with which the hybrid chooses from its pool."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Vector, Weights
from moses_bridge.core.ragged import Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.tuning.held_out import Gain
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool
from phrase_scorer.translators.pooling import CONSENSUS, FOUND, OWN, PARTNER_CONSENSUS

log = logging.getLogger(__name__)

_DECISIVE_WEIGHT = 1000.0
_SPLITS, _AVERAGED_RUNS = 3, 5


class _Combination(NamedTuple):
    required: tuple[str, ...]  # the features that a candidate must have in order to compete
    frozen: tuple[str, ...]


_COMBINATIONS = {
    "phrase-based candidates": _Combination((FOUND,), ()),
    "merged candidates": _Combination((), CONSENSUS),
    "merged candidates with consensus": _Combination((), ()),
}
_WITHOUT_DECODER = {
    "merged beams": _Combination((), CONSENSUS[1:]),
    "merged beams with consensus": _Combination((), ()),
}


class TunedPool(NamedTuple):
    weights: Weights
    quality: float
    chosen: str
    cross_validated: dict[str, float]


def tune_pool(
    pool: HypothesisPool, method: Method, seed: int, pretrained: Sequence[str] = ()
) -> TunedPool:
    """Choose the combination by cross-validation, since more features always fit dev better.

    The features `pretrained`, and those models' candidates, count only if they clearly help.
    """
    tuner = _CombinationTuner(pool, method, seed)
    objective, names = tuner.candidates.objective, pool.layout.names
    theirs = tuple(name for name in (*pretrained, OWN, PARTNER_CONSENSUS) if name in names)
    own = (OWN,) if OWN in names else ()
    usual = _COMBINATIONS if FOUND in names else _WITHOUT_DECODER
    plain = {n: _Combination(c.required + own, c.frozen + theirs) for n, c in usual.items()}
    joined = {
        f"{name}, and pretrained models": each._replace(
            frozen=each.frozen + (PARTNER_CONSENSUS,) * bool(each.frozen and own)
        )
        for name, each in usual.items()
        if theirs
    }
    held_out = {name: tuner.held_out(each) for name, each in (plain | joined).items()}
    scores = {name: float(objective.score(each.sum(axis=0))) for name, each in held_out.items()}
    chosen = max(plain, key=scores.__getitem__)
    if best := max(joined, key=scores.__getitem__, default=None):
        if (gain := Gain.of(held_out[best], held_out[chosen], objective)).is_clear:
            chosen = best
        else:
            log.warning(
                f"The hybrid does without {' and '.join(pretrained)}: on held-out sentences, "
                f"that adds {gain}."
            )
    weights = tuner.averaged((plain | joined)[chosen])
    quality = tuner.candidates.quality(tuner.candidates.scores(weights))
    return TunedPool(Weights.from_vector(pool.layout, weights), quality, chosen, scores)


class _CombinationTuner:
    def __init__(self, pool: HypothesisPool, method: Method, seed: int) -> None:
        self.candidates, self._layout = pool.candidates()[0], pool.layout
        self._method, self._seed = method, seed
        self._count = count = len(self.candidates.starts) - 1
        random = np.random.default_rng(seed)
        self._halves = [
            random.permutation(count) < count // 2 for _ in range(_SPLITS * (count > 1))
        ]

    def held_out(self, combination: _Combination) -> Statistics:
        """Each sentence's statistics under weights that have not seen it, summed over splits."""
        candidates = self.candidates
        total = np.zeros_like(candidates.statistics[: self._count])
        for seen in (each for half in self._halves for each in (half, ~half)):
            scores = candidates.scores(self._fit(combination, seen, self._seed))
            total[~seen] += candidates.statistics[candidates.best_rows(scores)[~seen]]
        return total

    def averaged(self, combination: _Combination) -> Vector:
        everything, seeds = np.ones(self._count, np.bool_), range(_AVERAGED_RUNS)
        return np.mean([self._fit(combination, everything, self._seed + n) for n in seeds], axis=0)

    def _fit(self, combination: _Combination, seen: Mask, seed: int) -> Vector:
        candidates, layout = self.candidates, self._layout
        required = [layout.columns[name].start for name in combination.required]
        competes = (candidates.dense[:, required] > 0).all(axis=1)
        rows = candidates.selected(seen[candidates.sentences] & competes)
        # Zero weights keep the pool in its rescored order. They are kept unless tuning beats them.
        start, random = np.zeros(layout.width), np.random.default_rng(seed)
        weights = Optimiser(self._method, combination.frozen).optimise(
            rows, np.zeros(len(rows.dense)), layout, start, random
        )
        weights[required] += _DECISIVE_WEIGHT * weights.any()
        return weights
