"""The `Scorer` protocol for features of sentence pairs, and the count of unknown words."""

import hashlib
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import Origins
from moses_bridge.core.words import Pair

log = logging.getLogger(__name__)

Scores = NDArray[np.float64]

WORRYING_RATE = 0.2
"""A greater share of unknown words suggests that the model was made for other text."""
_KEPT_EXAMPLES = 5000
_ENOUGH_WORDS = 200
_COMMON_SHARE = 0.02  # of the unknown words; `the` has about 0.06 of an English text


class Scorer(Protocol):
    """Computes features of (source, target) pairs. Several threads may call `score` at once."""

    @property
    def names(self) -> tuple[str, ...]:
        """One label per feature: a letter, then letters or digits, as Moses's tuning requires."""

    def score(self, pairs: Sequence[Pair]) -> Scores:
        """Finite natural-log scores, `[pairs, names]`, in input order. A side may be empty."""


def feature_names(scorers: Sequence[Scorer]) -> list[str]:
    return [name for scorer in scorers for name in scorer.names]


def feature_origins(scorers: Sequence[Scorer]) -> Origins:
    """A scorer that has no `fingerprint` gives its features no origin."""
    return {
        name: hashlib.sha256(fingerprint.encode()).hexdigest()[:12]
        for scorer in scorers
        if isinstance(fingerprint := getattr(scorer, "fingerprint", None), str)
        for name in scorer.names
    }


def score_all(scorers: Sequence[Scorer], pairs: Sequence[Pair]) -> Scores:
    """The columns of every scorer, side by side."""
    return np.hstack([np.empty((len(pairs), 0)), *(scorer.score(pairs) for scorer in scorers)])


class Seen(NamedTuple):
    """The words of some text, and those of them that a model or table does not know."""

    words: int = 0
    unknown: int = 0
    examples: Mapping[str, int] = {}


def usual_cause(tally: "Tally") -> str:
    return "another language, case or tokenisation than it was trained on"


class Tally:
    """A thread-safe count of words and unknown words. Workers send theirs back with `take`.

    Its maker says what the count means. `warning` gives the warning that it deserves, and
    `foreign_cause` the likely reason why most words are unknown to `model`. Either gives "" if
    there is nothing to complain of.
    """

    def __init__(
        self,
        model: StrPath | None = None,
        warning: Callable[["Tally"], str] = lambda tally: "",
        foreign_cause: Callable[["Tally"], str] = lambda tally: "",
    ) -> None:
        self._model, self._warning, self._foreign_cause = model, warning, foreign_cause
        self.words = self.unknown = 0
        self.examples: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def rate(self) -> float:
        return self.unknown / max(self.words, 1)

    def warn(self) -> bool:
        """Warn if many words were unknown, and return whether they were."""
        if warning := self._warning(self):
            log.warning(warning)
        return bool(warning)

    def refuse_foreign_text(self) -> None:
        """Refuse if most words were unknown, and common ones among them.

        Rare words alone show only that the vocabulary is small, not that it is another text's.
        """
        common = self.examples.most_common(3)
        is_common = not common or common[0][1] >= _COMMON_SHARE * self.examples.total()
        is_foreign = self.words >= _ENOUGH_WORDS and self.rate > 0.5 and is_common
        if is_foreign and (reason := self._foreign_cause(self)):
            cause = f"{self.rate:.0%} of the words are unknown to the model"
            if common:
                cause += f" (such as {', '.join(repr(word[:30]) for word, _ in common)})"
            self.take()  # the model may yet be given other text
            raise InputError(cause, self._model, cure=f"Likely cause: {reason}.")

    def add(self, seen: Seen) -> None:
        with self._lock:
            self.words += seen.words
            self.unknown += seen.unknown
            if len(self.examples) < _KEPT_EXAMPLES:
                self.examples.update(seen.examples)

    def take(self) -> Seen:
        """Return the counts so far, and reset them to zero."""
        with self._lock:
            seen = Seen(self.words, self.unknown, self.examples)
            self.words, self.unknown, self.examples = 0, 0, Counter()
        return seen


def tallies_of(scorers: Iterable[object]) -> list[Tally]:
    """Collect the tallies of the scorers that have a `word_tallies` attribute."""
    return [tally for scorer in scorers for tally in getattr(scorer, "word_tallies", ())]


def warn_of_unknown_words(scorers: Iterable[object]) -> None:
    for tally in tallies_of(scorers):
        tally.warn()


def refuse_foreign_text(scorers: Iterable[object]) -> None:
    for tally in tallies_of(scorers):
        tally.refuse_foreign_text()
