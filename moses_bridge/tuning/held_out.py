"""Asking held-out parts of the development set how much of a change of weights to keep.

Tuning always gains on the sentences that it sees, even with a feature that is pure noise. So
it is repeated on three quarters of them, four times, and judged on the quarter that was left out.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.ragged import Mask
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.evaluation.metrics import ERROR_RATES
from moses_bridge.evaluation.objectives import FOR_BLEU, Objective
from moses_bridge.tuning.optimiser import PoolTuner

log = logging.getLogger(__name__)

_FEWEST_SENTENCES = 50
_FOLDS = 4
_SHARES: Sequence[float] = (1.0, 0.5, 0.25, 0.0)
_CLEAR = 1.645  # standard errors, which chance exceeds one time in twenty


class Gain(NamedTuple):
    """A gain in a metric, with its standard error by the jackknife over sentences."""

    points: float
    error: float
    metric: str

    @classmethod
    def of(
        cls, statistics: Statistics, baseline: Statistics, objective: Objective = FOR_BLEU
    ) -> "Gain":
        score = objective.score
        name = f"less {objective.name}" if objective.key in ERROR_RATES else objective.name
        totals, baseline_totals = statistics.sum(axis=0), baseline.sum(axis=0)
        without_each = score(totals - statistics) - score(baseline_totals - baseline)
        error = np.sqrt((len(statistics) - 1) * without_each.var())
        return cls(float(score(totals) - score(baseline_totals)), float(error), name)

    @property
    def is_clear(self) -> bool:
        return self.points > _CLEAR * self.error

    def __str__(self) -> str:
        return f"{self.points:+.2f} {self.metric} (standard error {self.error:.2f})"


class _Folds:
    """One split of the sentences. Its methods take and give a vector of weights for each fold."""

    def __init__(self, tuner: PoolTuner, seed: int) -> None:
        self._tuner, self._random = tuner, np.random.default_rng(seed)
        self._folds = self._random.permutation(len(tuner.candidates.starts) - 1) % _FOLDS

    def tuned(self, start: Vector, frozen: Mask) -> list[Vector]:
        optimiser = self._tuner.optimiser
        optimiser = replace(optimiser, restarts=optimiser.restarts // _FOLDS)
        tuner = replace(self._tuner, optimiser=optimiser, frozen=frozen)
        parts = (tuner.on_sentences(self._folds != fold) for fold in range(_FOLDS))
        return [part.optimise(start, self._random) for part in parts]

    def held_out(self, weights: Sequence[Vector]) -> Statistics:
        """Each sentence's statistics under the weights that were tuned without it."""
        by_fold = np.stack([self._tuner.statistics(vector) for vector in weights])
        return by_fold[self._folds, np.arange(len(self._folds))]


def can_judge(tuner: PoolTuner) -> bool:
    return len(tuner.candidates.starts) > _FEWEST_SENTENCES


def beats_plain_system(tuner: PoolTuner, tuned: Vector, plain: Vector, addition: str) -> bool:
    """Both were tuned on these sentences, so neither has an advantage there. Warn if not."""
    gain = Gain.of(tuner.statistics(tuned), tuner.statistics(plain), tuner.candidates.objective)
    if not gain.is_clear:
        log.warning(
            f"{addition} has not earned its weight: it adds {gain} to the system without it. "
            "The tuned ini therefore translates as that system does."
        )
    return gain.is_clear


def supported_weights(tuner: PoolTuner, start: Vector, tuned: Vector, seed: int) -> Vector:
    """Move `tuned` back towards `start`, as far as the held-out sentences ask.

    The whole change is kept unless a part of it does clearly better. But if there are new features
    and they add nothing, the start is kept without them, unless a change does clearly better.
    """
    new = new_columns(tuner, start)
    origin = np.where(new, 0.0, start)
    if not can_judge(tuner) or not origin.any():
        return tuned
    folds = _Folds(tuner, seed)
    fits = folds.tuned(origin, np.zeros_like(new))
    shares, expected = _SHARES, 1.0
    if new.any() and _have_earned_their_weights(tuner, folds, origin, new, fits):
        shares = _SHARES[:2]  # smaller shares look too good if `start` was tuned on this text
    elif new.any():
        expected = 0.0
    results = {s: folds.held_out([tuner.between(origin, fit, s) for fit in fits]) for s in shares}
    gain_of = partial(Gain.of, objective=tuner.candidates.objective)
    gains = {share: gain_of(result, results[expected]) for share, result in results.items()}
    clear = [share for share, gain in gains.items() if gain.is_clear]
    share = max(clear, key=lambda share: gains[share].points, default=expected)
    if share < 1:
        log.info(f"Held-out sentences support {share:.0%} of the change of weights.")
    return tuner.between(origin, tuned, share)


def new_columns(tuner: PoolTuner, start: Vector) -> Mask:
    """The free columns that start at 0, or at a small round weight such as `phrase-score` gives."""
    is_round = np.abs(start - start.round(3)) < 1e-5
    new = tuner.free & is_round & (np.abs(start) < 0.0101)
    return new if (tuner.free & ~new).any() or start[~tuner.free].any() else np.zeros_like(new)


def _have_earned_their_weights(
    tuner: PoolTuner, folds: _Folds, origin: Vector, new: Mask, fits: Sequence[Vector]
) -> bool:
    """Whether tuning with the new columns beats tuning without. Warn of each one that does not."""
    with_all, groups = folds.held_out(fits), dict(_named_groups(tuner, new))
    gain_of = partial(Gain.of, objective=tuner.candidates.objective)
    together = gain_of(with_all, folds.held_out(folds.tuned(origin, new)))
    gains = {_all_of(list(groups)): together}
    if together.is_clear and len(groups) > 1:
        log.info(f"On held-out sentences, the new features add {together}.")
        gains = {
            name: gain_of(with_all, folds.held_out([np.where(group, 0.0, fit) for fit in fits]))
            for name, group in groups.items()
        }
    for name, gain in gains.items():
        if gain.is_clear:
            log.info(f"On held-out sentences, {name} adds {gain}.")
        else:
            log.warning(
                f"{name} has not earned its weight: on held-out sentences it adds {gain}. "
                "It is useless here, or the development set is too small to show its use."
            )
    return together.is_clear


def _all_of(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"the group of {', '.join(names)}"


def _named_groups(tuner: PoolTuner, new: Mask) -> Iterator[tuple[str, Mask]]:
    """The new columns of each dense feature, named as `--freeze` would, and all sparse ones."""
    positions, dense_width = np.arange(len(new)), tuner.candidates.dense.shape[1]
    for name, columns in tuner.layout.columns.items():
        if columns.start < dense_width and new[columns].any():
            numbers = ",".join(map(str, np.flatnonzero(new[columns])))
            group = new & (positions >= columns.start) & (positions < columns.stop)
            yield (name if new[columns].all() else f"{name}:{numbers}"), group
    if new[dense_width:].any():
        yield "the set of sparse features", new & (positions >= dense_width)
