"""Features that tell whether the training text holds a whole line's translation.

Phrases and networks forget a rare line that they have seen. In lists of words, most lines recur.
"""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import SEPARATOR, Pair, Words, canonical_words, split_words
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import read_lines, without_blank_lines
from phrase_scorer.scorers.loader import ScorerOptions


class MemoryScorer:
    """`path` has lines of `source ||| target`. `Memory0` gives `MemoryShare0` and so on."""

    def __init__(self, path: StrPath, name: str, options: ScorerOptions) -> None:
        stem = name.rstrip("0123456789")
        self.names = tuple(stem + part + name[len(stem) :] for part in ("Share", "Count", "Target"))
        self.fingerprint = fingerprint([path], options.reading.encoding)
        self._pairs, self._sources, self._targets = Counter[Pair](), Counter[Words](), set()
        lines = without_blank_lines(read_lines(path, options.reading), path, options.reading)
        for number, line in lines:
            if len(sides := line.split(SEPARATOR)) != 2:
                raise InputError(f"expected 'source {SEPARATOR} target'", path, number)
            source, target = (canonical_words(split_words(side)) for side in sides)
            self._pairs[source, target] += 1
            self._sources[source] += 1
            self._targets.add(target)

    def score(self, pairs: Sequence[Pair]) -> Scores:
        """The pair's share of its source's lines; log(1 + its count); whether its target occurs."""
        rows = []
        for source, target in (map(canonical_words, pair) for pair in pairs):
            count = self._pairs[source, target]
            share = count and count / self._sources[source]
            rows.append((share, math.log1p(count), target in self._targets))
        return np.array(rows, dtype=np.float64).reshape(-1, len(self.names))
