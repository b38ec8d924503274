"""Taking a list's totals apart: the decoder's weights, and the term that it does not print.

Moses's total is `weights . printed features + hidden`, where `hidden` is -100 for each unknown word
and whatever else the ini makes untuneable. New weights must replace the first term only.

Other decoders' totals are no such sum: they may be divided by the length, or be costs. No weights
of the printed features then give the list's order, so the total itself serves as one more feature.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from moses_bridge.core.errors import StrPath
from moses_bridge.core.features import UNKNOWN_WORD_SCORE, Vector, Weights
from moses_bridge.formats.ini.ini_weights import hides_features, list_weights, unknown_word_cost
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, NbestLine, read_nbest
from moses_bridge.io.reading import ReadOptions

SAMPLE_LINES = 2000
"""How many lines suffice to recover a list's weights."""

LIST_SCORE = "ListScore0"
"""The name under which weights refer to `Totals.own_scores`."""


def read_sample(path: StrPath, options: ReadOptions) -> list[NbestLine]:
    return list(islice(read_nbest(path, options.silent()), SAMPLE_LINES))


def are_costs(sample: Sequence[Hypothesis]) -> bool:
    """Whether lower totals are better: they are not negative, and rise within sentences."""
    totals = np.array([h.total for h in sample])
    changes = np.diff(totals)[np.diff([h.sentence for h in sample]) == 0]
    return bool((totals >= 0).all() and (changes > 0).sum() > 4 * (changes < 0).sum())


def weighted_sums(hypotheses: Sequence[Hypothesis], weights: Weights) -> Vector:
    """`weights . printed features` for some lines of one list."""
    if not hypotheses:
        return np.empty(0)
    dense = np.array([h.dense for h in hypotheses]) @ weights.vector(hypotheses[0].layout)
    return dense + [weights.sparse_score(h.sparse) if h.sparse else 0.0 for h in hypotheses]


@dataclass(frozen=True)
class Totals:
    """How a list's totals arose.

    `step` is the cost of an unknown word: 0 if more is hidden, and infinite if nothing is.
    `is_sum` tells whether `weights` and the hidden term give the totals, up to rounding.
    """

    weights: Weights
    step: float
    is_sum: bool = True
    are_costs: bool = False

    @classmethod
    def explain(cls, sample: Sequence[Hypothesis], ini: MosesIni | None) -> Self:
        """Recover the weights from the first lines of a list.

        The ini is only a first guess, because it may have been tuned since the list was made.
        If it hides further features, the list cannot tell their part, and the ini is trusted.
        """
        layout = sample[0].layout
        guess = list_weights(ini, layout) if ini else Weights()
        step = abs(unknown_word_cost(ini) if ini else UNKNOWN_WORD_SCORE)
        if ini and hides_features(ini):
            return cls(guess, 0.0)
        costs = not ini and are_costs(sample)
        step = np.inf if costs or not step else step
        totals = np.array([-h.total if costs else h.total for h in sample])
        residuals = np.diff(totals - weighted_sums(sample, guess))
        # Neighbours with one source and equally many unknown words have equal hidden terms.
        alike = (np.diff([h.sentence for h in sample]) == 0) & (np.abs(residuals) < step / 2)
        differences = np.diff([h.dense for h in sample], axis=0)[alike]
        correction = np.linalg.lstsq(differences, residuals[alike], rcond=1e-5)[0]
        unexplained = np.abs(residuals[alike] - differences @ correction)
        rounding = 0.002 + 2e-5 * np.abs(totals).mean()
        is_sum = bool(unexplained.sum() <= rounding * unexplained.size)
        corrected = Weights.from_vector(layout, guess.vector(layout) + correction)
        return cls(guess.updated(corrected), step, is_sum, costs)

    def own_scores(self, group: Sequence[Hypothesis], hidden: Vector) -> Vector:
        """The decoder's scores of one sentence's lines, less `hidden`. Higher is better."""
        return np.array([-h.total if self.are_costs else h.total for h in group]) - hidden

    def hidden(self, group: Sequence[Hypothesis]) -> Vector:
        """The part of each total that new weights must leave alone, for one sentence's lines."""
        residuals = [h.total for h in group] - weighted_sums(group, self.weights)
        if not self.step or not group:
            return residuals
        if np.isinf(self.step):
            return np.zeros(len(group))
        # Counting from the first line keeps a residual near half a step from splitting the group.
        more_words = np.round((residuals - residuals[0]) / self.step)
        return (np.round(residuals[0] / self.step) + more_words) * self.step
