"""Counting the words that a model has seen and those that it did not know."""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

_KEPT_EXAMPLES = 5000


class Seen(NamedTuple):
    words: int
    unknown: int
    examples: Mapping[str, int]


class Tally:
    """May be added to from any thread, and handed from one process to another."""

    def __init__(self) -> None:
        self.words = self.unknown = 0
        self.examples: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def rate(self) -> float:
        return self.unknown / max(self.words, 1)

    def add(self, seen: Seen) -> None:
        with self._lock:
            self.words += seen.words
            self.unknown += seen.unknown
            if len(self.examples) < _KEPT_EXAMPLES:
                self.examples.update(seen.examples)

    def take(self) -> Seen:
        """What was added since the last call."""
        with self._lock:
            seen = Seen(self.words, self.unknown, self.examples)
            self.words, self.unknown, self.examples = 0, 0, Counter()
        return seen


def tallies_of(scorers: Iterable[object]) -> list[Tally]:
    """Those of every scorer that keeps some, as `word_tallies`."""
    return [tally for scorer in scorers for tally in getattr(scorer, "word_tallies", ())]
