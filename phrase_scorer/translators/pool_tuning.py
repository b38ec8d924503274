"""Finding the weights with which the hybrid chooses from its pool."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Vector, Weights
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool
from phrase_scorer.translators.pooling import CONSENSUS, FOUND

_DECISIVE_WEIGHT = 1000.0
_SPLITS, _AVERAGED_RUNS = 3, 5


class _Combination(NamedTuple):
    is_merged: bool
    frozen: tuple[str, ...]


_COMBINATIONS = {
    "phrase-based candidates": _Combination(False, ()),
    "merged candidates": _Combination(True, CONSENSUS),
    "merged candidates with consensus": _Combination(True, ()),
}


class TunedPool(NamedTuple):
    weights: Weights
    quality: float
    chosen: str
    cross_validated: dict[str, float]


def tune_pool(pool: HypothesisPool, method: Method, seed: int) -> TunedPool:
    """Choose the combination by cross-validation, since more features always fit dev better."""
    candidates, layout = pool.candidates()[0], pool.layout
    # Zero weights keep the pool in its rescored order. They are kept unless tuning beats them.
    start = np.zeros(layout.width)
    is_found = candidates.dense[:, layout.columns[FOUND].start] > 0

    def fit(combination: _Combination, seen: np.ndarray, seed: int) -> Vector:
        rows = candidates.selected(seen[candidates.sentences] & (is_found | combination.is_merged))
        weights = Optimiser(method, combination.frozen).optimise(
            rows, np.zeros(len(rows.dense)), layout, start, np.random.default_rng(seed)
        )
        if not combination.is_merged:
            weights = weights + Weights({FOUND: [_DECISIVE_WEIGHT]}).vector(layout)
        return weights

    count = len(candidates.starts) - 1
    random = np.random.default_rng(seed)
    halves = [random.permutation(count) < count // 2 for _ in range(_SPLITS if count > 1 else 0)]
    held_out = {
        name: _held_out_quality(
            candidates, [(s, fit(combination, s, seed)) for half in halves for s in (half, ~half)]
        )
        for name, combination in _COMBINATIONS.items()
    }
    chosen = max(held_out, key=held_out.__getitem__)
    everything = np.ones(count, dtype=np.bool_)
    runs = [fit(_COMBINATIONS[chosen], everything, seed + run) for run in range(_AVERAGED_RUNS)]
    weights = np.mean(runs, axis=0)
    score = candidates.quality(candidates.scores(weights))
    return TunedPool(Weights.from_vector(layout, weights), score, chosen, held_out)


def _held_out_quality(candidates: Candidates, folds: Sequence[tuple[np.ndarray, Vector]]) -> float:
    """The objective's score of the sentences that each fold's weights have not seen."""
    total = np.zeros(candidates.statistics.shape[1])
    for seen, weights in folds:
        winners = candidates.best_rows(candidates.scores(weights))
        total += candidates.statistics[winners[~seen]].sum(axis=0)
    return float(candidates.objective.score(total))
