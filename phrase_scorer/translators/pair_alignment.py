"""Aligning the words of one new pair, with no knowledge but a phrase table's.

The table and the words' spellings say which words resemble each other. A hidden Markov model (Vogel
et al. 1996) in each direction then favours short jumps, which places the words that are new.
"""

import math
from collections.abc import Callable, Iterable
from functools import lru_cache

import numpy as np
from rapidfuzz import fuzz, process

from moses_bridge.core.words import Words, canonical
from moses_bridge.decoding.builtin.derivations import PhrasePair
from moses_bridge.decoding.builtin.models import Matrix
from moses_bridge.formats.alignment import Link

Entries = Callable[[Words], Iterable[tuple[PhrasePair, float]]]
"""Gives a phrase's translations with their log probabilities, as `BuiltinDecoder.entries` does."""

_LONGEST_PHRASE = 3
_VARIED = 5  # how many of a word's best translations are also looked for in other forms
_FLOOR, _NEW, _NULL, _JUMP, _THRESHOLD = 1e-4, 3e-3, 1e-4, 0.45, 0.27


class PairAligner:
    def __init__(self, entries: Entries) -> None:
        @lru_cache(maxsize=1 << 14)
        def translations(source: Words) -> dict[Words, tuple[PhrasePair, float]]:
            best_first = sorted(entries(source), key=lambda entry: -entry[1])
            return {pair.target: (pair, score) for pair, score in best_first}

        self.translations = translations

    def links(self, source: Words, target: Words) -> list[Link]:
        likeness = np.maximum(self._listed(source, target), self._spelled(source, target))
        unexplained = np.outer(*(np.exp(-10 * likeness.max(axis)) for axis in (1, 0)))
        likeness += _FLOOR + _NEW * unexplained
        posteriors = (_posteriors(likeness) + _posteriors(likeness.T).T) / 2
        return [(i, j) for i, j in np.argwhere(posteriors > _THRESHOLD).tolist()]

    def _listed(self, source: Words, target: Words) -> Matrix:
        """[source, target]: the probability of the best entry that links the two words."""
        likeness = np.zeros((len(source), len(target)))
        for start, stop in spans(source, _LONGEST_PHRASE):
            listed = self.translations(source[start:stop])
            for first, end in spans(target, _LONGEST_PHRASE) if listed else ():
                if entry := listed.get(target[first:end]):
                    block, (pair, score) = likeness[start:stop, first:end], entry
                    links, share = pair.links(), math.exp(min(score, 0))
                    if not links:  # a table need not have any
                        links, share = list(np.ndindex(block.shape)), share / block.size**2
                    for link in links:
                        block[link] = max(block[link], share)
        return likeness

    def _spelled(self, source: Words, target: Words) -> Matrix:
        """The same for target words that resemble a source word, or one of its translations."""
        likeness, spellings = np.zeros((len(source), len(target))), list(map(folded, target))
        for row, word in zip(likeness, source, strict=True):
            listed = self.translations((word,)) or self.translations((word.lower(),))
            known = [(t[0], math.exp(min(s, 0))) for t, (_, s) in listed.items() if len(t) == 1]
            for form, probability in [(word, 0.5), *known[:_VARIED]]:
                form = folded(form)
                alike = process.cdist([form], spellings, scorer=fuzz.ratio)[0] / 100
                alike = np.where(alike >= (0.65 if len(form) > 3 else 1), alike**4, 0)
                inside = [0.3 * (len(form) > 3 and form[:-1] in other) for other in spellings]
                np.maximum(row, probability * np.maximum(alike, inside), out=row)
        return likeness


def spans(words: Words, longest: int) -> list[tuple[int, int]]:
    return [
        (start, stop)
        for start in range(len(words))
        for stop in range(start + 1, min(start + longest, len(words)) + 1)
    ]


@lru_cache(maxsize=1 << 16)
def folded(word: str) -> str:
    return canonical(word).casefold()


def _posteriors(likeness: Matrix) -> Matrix:
    """[states, words]: how probably each word belongs to each state, by forward-backward."""
    states, words = likeness.shape
    positions = np.arange(states)
    jumps = _JUMP ** np.abs(positions - positions[:, None] - 0.8) + 0.02
    jumps /= jumps.sum(axis=1, keepdims=True)
    forward, backward = np.empty((words, states)), np.ones((words, states))
    linked = np.empty((words, states))
    before = _JUMP**positions / (_JUMP**positions).sum()
    for word in range(words):  # a word without a link leaves the state as it was
        linked[word] = (before @ jumps if word else before) * likeness[:, word]
        forward[word] = linked[word] + before * _NULL
        before = forward[word] / forward[word].sum()
    for word in reversed(range(1, words)):
        after = jumps @ (backward[word] * likeness[:, word]) + backward[word] * _NULL
        backward[word - 1] = after / after.sum()
    return (linked * backward / (forward * backward).sum(axis=1, keepdims=True)).T
