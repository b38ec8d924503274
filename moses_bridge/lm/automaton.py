"""A back-off n-gram model as a finite automaton over arrays.

A state stands for the longest suffix of the history that can still change a probability, so two
histories share a state just when KenLM's states are equal (Heafield 2011). State 0 is the empty
history; the others are numbered as the n-grams are in the file.
"""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Record, Records, entry_point, inlined, mix, record
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.lm.arpa import BEGIN, END, UNKNOWN, Arpa, Ngrams

_ARC = record(key=np.int64, log_prob=np.float32, state=np.int32)
_STATE = record(backoff=np.float32, shorter=np.int32)
_FREE = -1


class Automaton(NamedTuple):
    arcs: Records  # a hash table from (state, word) to a probability and the next state
    states: Records  # where to go, and at what cost, if a state has no arc for a word


@inlined
def _slot(arcs: Records, state: int, word: int) -> Record:
    """The arc for a word from a state, or the free slot where it belongs."""
    key = state << 32 | word
    index = mix(0, key) & (len(arcs) - 1)
    while arcs[index].key != key and arcs[index].key != _FREE:
        index = (index + 1) & (len(arcs) - 1)
    return arcs[index]


@inlined
def advance(model: Automaton, state: int, word: int) -> tuple[float, int]:
    """ln p(word | state), and the state after it."""
    penalty = 0.0
    while True:  # state 0 has an arc for every word
        arc = _slot(model.arcs, state, word)
        if arc.key != _FREE:
            return penalty + arc.log_prob, arc.state
        penalty += model.states[state].backoff
        state = model.states[state].shorter


@inlined
def advance_over(model: Automaton, state: int, words: NDArray[np.int32]) -> tuple[float, int]:
    """ln p(words | state), and the state after them."""
    total = 0.0
    for word in words:
        log_prob, state = advance(model, state, word)
        total += log_prob
    return total, state


@entry_point
def _score_runs(
    model: Automaton,
    state: int,
    words: NDArray[np.int32],
    bounds: NDArray[np.int64],
    scores: NDArray[np.float64],
) -> None:
    for run in range(len(scores)):
        scores[run] = advance_over(model, state, words[bounds[run] : bounds[run + 1]])[0]


@entry_point
def _add_ngrams(model: Automaton, ngrams: Ngrams, first: int, extended: NDArray[np.bool_]) -> int:
    """Add n-grams as states from `first` on. Return a row whose context is missing, or -1."""
    for row in range(len(ngrams.words)):
        context, word = 0, ngrams.words[row, -1]
        for position in range(ngrams.words.shape[1] - 1):
            arc = _slot(model.arcs, context, ngrams.words[row, position])
            if arc.key == _FREE:
                return row
            context = arc.state
        extended[context] = True
        arc = _slot(model.arcs, context, word)
        if arc.key != _FREE:  # of two equal n-grams the first counts, as in KenLM
            continue
        arc.key, arc.log_prob, arc.state = context << 32 | word, ngrams.log_probs[row], first + row
        if context:
            _, shorter = advance(model, model.states[context].shorter, word)
            model.states[first + row].shorter = shorter
    return -1


def _build(orders: list[Ngrams], path: StrPath) -> Automaton:
    firsts = np.cumsum([1, *(len(ngrams.words) for ngrams in orders)]).tolist()
    slots = 1 << (firsts[-1] * 3 // 2).bit_length()
    model = Automaton(np.zeros(slots, _ARC), np.zeros(firsts[-1], _STATE))
    model.arcs["key"] = _FREE
    extended = np.zeros(firsts[-1], np.bool_)
    for ngrams, first in zip(orders, firsts, strict=False):
        if ngrams is not orders[-1]:
            model.states["backoff"][first : first + len(ngrams.words)] = ngrams.backoffs
        if (row := _add_ngrams(model, ngrams, first, extended)) >= 0:
            cause = "this n-gram without its last word is not in the model"
            raise InputError(cause, path, int(ngrams.lines[row]))
    _skip_idle_states(model, extended | (model.states["backoff"] != 0), len(orders))
    return model


def _skip_idle_states(model: Automaton, matters: NDArray[np.bool_], order: int) -> None:
    """Redirect arcs so that they skip states with neither arcs nor a back-off weight."""
    successor = np.where(matters, np.arange(len(matters), dtype=np.int32), model.states["shorter"])
    for _ in range(order.bit_length()):
        successor = successor[successor]
    model.arcs["state"] = successor[model.arcs["state"]]
    model.states["shorter"] = successor[model.states["shorter"]]


class NgramModel:
    """An ARPA model in memory. Scores are natural logs; threads may share it."""

    def __init__(self, arpa: Arpa, path: StrPath) -> None:
        self.order = len(arpa.orders)
        self.vocabulary = arpa.vocabulary
        self.automaton = _build(arpa.orders, path)
        self.unknown_word = arpa.vocabulary[UNKNOWN]
        self.end_word = arpa.vocabulary[END]
        arcs = self.automaton.arcs
        self.begin_state = int(arcs["state"][arcs["key"] == arpa.vocabulary[BEGIN]][0])

    @classmethod
    def indifferent(cls) -> Self:
        """A model that gives every text the score 0."""
        zeros = np.zeros(3, np.float32)
        words = np.arange(3, dtype=np.int32).reshape(3, 1)
        unigrams = Ngrams(words, zeros, zeros, np.zeros(3, np.int64))
        return cls(Arpa({BEGIN: 0, END: 1, UNKNOWN: 2}, [unigrams]), "")

    def __contains__(self, word: str) -> bool:
        return self.vocabulary.get(word, self.unknown_word) != self.unknown_word

    def ids(self, words: Iterable[str]) -> NDArray[np.int32]:
        return np.array([self.vocabulary.get(word, self.unknown_word) for word in words], np.int32)

    def score(self, words: Iterable[str]) -> float:
        """ln p(words </s> | <s>), with unknown words scored as `<unk>`."""
        ids = self.ids([*words, END])
        return float(self.score_runs(ids, np.array([0, len(ids)]), self.begin_state)[0])

    def score_runs(
        self, ids: NDArray[np.int32], bounds: NDArray[np.int64], state: int = 0
    ) -> NDArray[np.float64]:
        """The score of each `ids[bounds[i]:bounds[i + 1]]`, by default without any context."""
        scores = np.empty(len(bounds) - 1)
        _score_runs(self.automaton, state, ids, bounds, scores)
        return scores
