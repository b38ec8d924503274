"""Taking a list's totals apart: the decoder's weights, and the term that it does not print.

Moses's total is `weights . printed features + hidden`, where `hidden` is -100 for each unknown word
and whatever else the ini makes untuneable. New weights must replace the first term only.
"""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from moses_bridge.core.errors import StrPath, display_name
from moses_bridge.core.features import UNKNOWN_WORD_SCORE, Vector, Weights
from moses_bridge.formats.ini.ini_weights import hides_features, list_weights, unknown_word_cost
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis

log = logging.getLogger(__name__)

SAMPLE_LINES = 2000
"""How many lines suffice to recover a list's weights."""


def weighted_sums(hypotheses: Sequence[Hypothesis], weights: Weights) -> Vector:
    """`weights . printed features` for some lines of one list."""
    if not hypotheses:
        return np.empty(0)
    dense = np.array([h.dense for h in hypotheses]) @ weights.vector(hypotheses[0].layout)
    return dense + [weights.sparse_score(h.sparse) if h.sparse else 0.0 for h in hypotheses]


@dataclass(frozen=True)
class Totals:
    """How a list's totals arose. `step` is the cost of an unknown word, or 0 if more is hidden."""

    weights: Weights
    step: float

    @classmethod
    def explain(cls, sample: Sequence[Hypothesis], ini: MosesIni | None, path: StrPath) -> Self:
        """Recover the weights from the first lines of the list at `path`.

        The ini is only a first guess, because it may have been tuned since the list was made.
        If it hides further features, the list cannot tell their part, and the ini is trusted.
        """
        layout = sample[0].layout
        guess = list_weights(ini, layout) if ini else Weights()
        step = abs(unknown_word_cost(ini) if ini else UNKNOWN_WORD_SCORE)
        if ini and hides_features(ini):
            return cls(guess, 0.0)
        step = step or np.inf
        residuals = np.diff([h.total for h in sample] - weighted_sums(sample, guess))
        # Neighbours with one source and equally many unknown words have equal hidden terms.
        alike = (np.diff([h.sentence for h in sample]) == 0) & (np.abs(residuals) < step / 2)
        differences = np.diff([h.dense for h in sample], axis=0)[alike]
        correction = np.linalg.lstsq(differences, residuals[alike], rcond=1e-5)[0]
        unexplained = np.abs(residuals[alike] - differences @ correction)
        if unexplained.size and unexplained.mean() > 0.02 and not any(h.sparse for h in sample):
            log.warning(
                f"{display_name(path)}: the totals are not a weighted sum of the printed features. "
                "If the decoder had features with tuneable=false, --ini keeps their part."
            )
        corrected = Weights.from_vector(layout, guess.vector(layout) + correction)
        return cls(guess.updated(corrected), step)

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
