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
SHORT_WORD = 3  # words up to this length are mostly grammar, and resemble others by chance
_SIMILAR = 0.65  # the least similarity of two spellings that counts
_COPIED, _COMPOUND = 0.5, 0.3  # the likeness of a word to itself, and to a word that holds it
_FLOOR = _NULL = 1e-4  # the likeness of any two words, and of a word to none
_NEW = 3e-3  # that of two words which resemble nothing else
_DECAY = 0.45  # of a jump's probability, for each word of its length
_THRESHOLD = 0.27  # for the mean of a link's two posteriors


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
        is_best = posteriors >= np.minimum.outer(posteriors.max(axis=1), posteriors.max(axis=0))
        return [(i, j) for i, j in np.argwhere(is_best & (posteriors > _THRESHOLD)).tolist()]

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
        lengths = np.array(list(map(len, spellings)))
        for row, word in zip(likeness, source, strict=True):
            listed = self.translations((word,)) or self.translations((word.lower(),))
            known = [(t[0], math.exp(min(s, 0))) for t, (_, s) in listed.items() if len(t) == 1]
            for form, probability in [(word, _COPIED), *known[:_VARIED]]:
                form = folded(form)
                alike = process.cdist([form], spellings, scorer=fuzz.ratio)[0] / 100
                is_long = np.minimum(lengths, len(form)) > SHORT_WORD
                alike = np.where(alike >= np.where(is_long, _SIMILAR, 1), alike**4, 0)
                inside = _COMPOUND * is_long * [form[:-1] in other for other in spellings]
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


def _transitions(states: int) -> tuple[Matrix, Matrix]:
    """The probabilities of the first state, and [from, to] of the next: mostly one step on."""
    positions = np.arange(states)
    jumps = _DECAY ** np.abs(positions - positions[:, None] - 0.8) + 0.02
    return _DECAY**positions / (_DECAY**positions).sum(), jumps / jumps.sum(axis=1, keepdims=True)


def _posteriors(likeness: Matrix) -> Matrix:
    """[states, words]: how probably each word belongs to each state, by forward-backward."""
    states, words = likeness.shape
    before, jumps = _transitions(states)
    forward, backward = np.empty((words, states)), np.ones((words, states))
    linked = np.empty((words, states))
    for word in range(words):  # a word without a link leaves the state as it was
        linked[word] = (before @ jumps if word else before) * likeness[:, word]
        forward[word] = linked[word] + before * _NULL
        before = forward[word] / forward[word].sum()
    for word in reversed(range(1, words)):
        after = jumps @ (backward[word] * likeness[:, word]) + backward[word] * _NULL
        backward[word - 1] = after / after.sum()
    return (linked * backward / (forward * backward).sum(axis=1, keepdims=True)).T
