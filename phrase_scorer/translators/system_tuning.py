"""Tuning the weights of a system's last step, on the n-best list that it writes without them.

A hybrid is tuned in three steps, each with the weights of the one before: the decoder (by
`TuningLoop`), then the rescoring of its lists, then the choice from the pool.
"""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Vector, Weights
from moses_bridge.core.ragged import Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.evaluation.objectives import Objective
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.held_out import Gain
from moses_bridge.tuning.optimiser import Method, Optimiser, PoolTuner
from moses_bridge.tuning.pool import HypothesisPool
from moses_bridge.tuning.tune_lists import ListTuner
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.translators.pooling import (
    NEURAL_CONSENSUS,
    OWN_FOUND,
    PRETRAINED_CONSENSUS,
    SMT_CONSENSUS,
    SMT_FOUND,
)
from phrase_scorer.translators.system_spec import SystemSpec

log = logging.getLogger(__name__)

_DECISIVE_WEIGHT = 1000.0
_SPLITS, _AVERAGED_RUNS = 3, 5


class _Combination(NamedTuple):
    required: tuple[str, ...]  # the features that a candidate must have in order to compete
    frozen: tuple[str, ...]  # those that keep the weight 0


_COMBINATIONS = {
    "phrase-based candidates": _Combination((SMT_FOUND,), ()),
    "merged candidates": _Combination((), (SMT_CONSENSUS, NEURAL_CONSENSUS)),
    "merged candidates with consensus": _Combination((), ()),
}
_WITHOUT_DECODER = {
    "merged beams": _Combination((), (NEURAL_CONSENSUS,)),
    "merged beams with consensus": _Combination((), ()),
}


class TunedReranking(NamedTuple):
    weights: Weights
    before: float  # the dev score of the list's own order
    after: float
    combination: str = ""  # of a pool: the one that was chosen, and each one's held-out score
    cross_validated: Mapping[str, float] = {}


def tune_reranking(
    spec: SystemSpec,
    nbest: Path,
    references: References,
    objective: Objective,
    optimiser: Optimiser,
    seed: int,
    encoding: str = "utf-8",
) -> TunedReranking:
    """Rescoring starts from the decoder's weights, and a pool from zero."""
    options = ReadOptions(encoding, max_words=1_000_000, warn=False)
    if not spec.pool:
        start = (
            read_weights(spec.decoder.weights) if spec.decoder and spec.decoder.weights else None
        )
        tuned = ListTuner([nbest], references, objective, optimiser, None, options).tune(
            start, seed
        )
        return TunedReranking(tuned.weights, tuned.before, tuned.after)
    pool = HypothesisPool(references, objective)
    before = pool.add(nbest, None, options).quality
    pretrained = [f.name for f in spec.pool.features if f.path and is_pretrained(f.path)]
    tuner = _CombinationTuner(pool, optimiser.method, seed)
    name, combination, scores = _choose_combination(tuner, pool.layout.names, pretrained)
    weights = tuner.averaged(combination)
    after = tuner.candidates.quality(tuner.candidates.scores(weights))
    if after < before:  # a mean of weights can be worse than each of them
        weights, after = np.zeros_like(weights), before
    return TunedReranking(Weights.from_vector(pool.layout, weights), before, after, name, scores)


def _choose_combination(
    tuner: "_CombinationTuner", features: Sequence[str], pretrained: Sequence[str]
) -> tuple[str, _Combination, dict[str, float]]:
    """Choose by cross-validation, since more features always fit dev better.

    The features `pretrained`, and those models' candidates, count only if they clearly help.
    """
    required = (OWN_FOUND,) if OWN_FOUND in features else ()
    optional = tuple(n for n in (*pretrained, OWN_FOUND, PRETRAINED_CONSENSUS) if n in features)
    plain, with_pretrained = {}, {}
    for name, usual in (_COMBINATIONS if SMT_FOUND in features else _WITHOUT_DECODER).items():
        plain[name] = _Combination(usual.required + required, usual.frozen + optional)
        if usual.frozen and PRETRAINED_CONSENSUS in features:
            usual = usual._replace(frozen=(*usual.frozen, PRETRAINED_CONSENSUS))
        if optional:
            with_pretrained[f"{name}, and pretrained models"] = usual
    combinations, objective = plain | with_pretrained, tuner.candidates.objective
    held_out = {name: tuner.held_out(combination) for name, combination in combinations.items()}
    scores = {name: float(objective.score(rows.sum(axis=0))) for name, rows in held_out.items()}
    chosen = max(plain, key=scores.__getitem__)
    if best := max(with_pretrained, key=scores.__getitem__, default=None):
        if (gain := Gain.of(held_out[best], held_out[chosen], objective)).is_clear:
            chosen = best
        else:
            log.warning(
                f"The hybrid does without {' and '.join(pretrained)}: on held-out sentences, "
                f"that adds {gain}."
            )
    return chosen, combinations[chosen], scores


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
        for seen in (part for half in self._halves for part in (half, ~half)):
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
        optimiser, hidden = Optimiser(self._method, combination.frozen), np.zeros(len(rows.dense))
        weights = PoolTuner(optimiser, rows, hidden, layout).optimise(start, random)
        weights[required] += _DECISIVE_WEIGHT * weights.any()
        return weights
