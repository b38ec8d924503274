"""The line between Moses's files and whatever scores their contents."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.words import Pair

Scores = NDArray[np.float64]


class Scorer(Protocol):
    """Computes features of (source, target) pairs. Several threads may call `score` at once."""

    @property
    def names(self) -> tuple[str, ...]:
        """One label per feature: a letter, then letters or digits, as Moses's tuning requires."""

    def score(self, pairs: Sequence[Pair]) -> Scores:
        """Finite natural-log scores, `[pairs, names]`, in input order. A side may be empty."""


def score_all(scorers: Sequence[Scorer], pairs: Sequence[Pair]) -> Scores:
    """The columns of every scorer, side by side."""
    return np.hstack([np.empty((len(pairs), 0)), *(scorer.score(pairs) for scorer in scorers)])
