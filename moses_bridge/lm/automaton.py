"""A back-off n-gram model as a finite automaton over arrays, built while an ARPA file is read.

A state stands for the longest suffix of the history that can still change a probability, so two
histories share a state just when KenLM's states are equal (Heafield 2011). State 0 is the empty
history; the others are numbered as the n-grams are read, shortest first.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from moses_bridge.core.compiling import Record, Records, entry_point, inlined, mix, record
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Mask
from moses_bridge.io.index_files import NewFile, Packing, Parts
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions
from moses_bridge.lm.arpa import IMPOSSIBLE, LN_10
from moses_bridge.lm.arpa_reader import ArpaReader, Ngrams

ARC = record(key=np.int64, log_prob=np.float32, state=np.int32)
STATE = record(backoff=np.float32, shorter=np.int32)
FREE = 0


_MOST_NGRAMS = 1 << 30
_LEAST_ROOM, _GROWTH = 1 << 20, 8


class Automaton(NamedTuple):
    arcs: Records  # a hash table from (state, word) to a probability and the next state
    states: Records  # where to go, and at what cost, if a state has no arc for a word


@inlined
def arc_key(state: int, word: int) -> int:
    return state << 32 | (word + 1)


@inlined
def arc_slot(arcs: Records, key: int) -> Record:
    """The arc with this key, or the free slot where it belongs."""
    index = (mix(0, key) & 0x7FFFFFFF) * len(arcs) >> 31
    for _ in range(len(arcs)):
        if arcs[index].key == key or arcs[index].key == FREE:
            break
        index = index + 1 if index + 1 < len(arcs) else 0
    return arcs[index]


@inlined
def advance(model: Automaton, state: int, word: int) -> tuple[float, int]:
    """ln p(word | state), and the state after it."""
    penalty = 0.0
    while True:
        arc = arc_slot(model.arcs, arc_key(state, word))
        if arc.key != FREE:
            return penalty + arc.log_prob, arc.state
        if not 0 < state < len(model.states) or model.states[state].shorter >= state:
            return IMPOSSIBLE * LN_10, 0  # only in a damaged index: state 0 has every word's arc
        penalty += model.states[state].backoff
        state = model.states[state].shorter


def arpa_packing(path: StrPath, options: ReadOptions, order: int | None = None) -> Packing:
    """With `order`, longer n-grams are checked but left out."""
    settings = f"ARPA model of order {order or 'any'}, {options.encoding}"
    variant = f".order{order}" if order else ""
    return Packing(path, settings, partial(_pack, path, options, order), variant)


def _pack(path: StrPath, options: ReadOptions, order: int | None, _: NewFile) -> Parts:
    reader = ArpaReader(path, options)
    counts = reader.counts[:order]
    builder = _AutomatonBuilder(counts, path)
    with progress(f"Reading {path}", "n-grams", sum(reader.counts)) as counter:
        for ngrams in reader:
            if ngrams.words.shape[1] <= len(counts):
                builder.add(ngrams)
            counter.update(len(ngrams.words))
    _skip_needless_states(builder.model, builder.matters)
    return {"vocabulary": reader.vocabulary, **builder.model._asdict()}


class _AutomatonBuilder:
    """The arrays grow to the size that the header promises only as the n-grams really arrive."""

    def __init__(self, counts: list[int], path: StrPath) -> None:
        self._path, self._order = path, len(counts)
        self._promised = sum(counts) + 1  # <unk> may be supplied
        self._most_states = sum(counts[:-1]) + 2
        self._added = self._room = 0
        self.model = Automaton(np.zeros(0, ARC), np.zeros(1, STATE))
        self.matters = np.ones(1, np.bool_)  # whether each state has arcs or a back-off weight

    def add(self, ngrams: Ngrams) -> None:
        first, self._added = self._added + 1, self._added + len(ngrams.words)
        if self._added > _MOST_NGRAMS:
            cause = f"the model has over {_MOST_NGRAMS:,} n-grams"
            raise InputError(cause, self._path, cure="Convert it with KenLM's build_binary.")
        if self._added > self._room:
            self._grow()
        are_states = ngrams.words.shape[1] < self._order
        if (row := _add_ngrams(self.model, ngrams, first if are_states else 0, self.matters)) >= 0:
            cause = "this n-gram without its last word is not in the model"
            raise InputError(cause, self._path, int(ngrams.lines[row]))

    def _grow(self) -> None:
        room = self._promised
        while room > _LEAST_ROOM and room // _GROWTH >= self._added:
            room //= _GROWTH
        self._room = min(room, _MOST_NGRAMS)
        arcs = np.zeros(2 * self._room, ARC)
        states = np.zeros(min(self._room + 1, self._most_states), STATE)
        _move_arcs(self.model.arcs, arcs)
        states[: len(self.model.states)] = self.model.states
        self.model = Automaton(arcs, states)
        self.matters = np.pad(self.matters, (0, len(states) - len(self.matters)))


@entry_point
def _add_ngrams(model: Automaton, ngrams: Ngrams, first: int, matters: Mask) -> int:
    """Add arcs, and states from `first` on unless that is 0. Return a row without context or -1."""
    for row in range(len(ngrams.words)):
        context, word = 0, ngrams.words[row, -1]
        for position in range(ngrams.words.shape[1] - 1):
            arc = arc_slot(model.arcs, arc_key(context, ngrams.words[row, position]))
            if arc.key == FREE:
                return row
            context = arc.state
        matters[context] = True
        arc = arc_slot(model.arcs, arc_key(context, word))
        if arc.key != FREE:  # of two equal n-grams the first counts, as in KenLM
            continue
        shorter = advance(model, model.states[context].shorter, word)[1] if context else 0
        arc.key, arc.log_prob, arc.state = arc_key(context, word), ngrams.log_probs[row], shorter
        if first:
            arc.state = first + row
            model.states[arc.state].shorter = shorter
            model.states[arc.state].backoff = ngrams.backoffs[row]
            matters[arc.state] = ngrams.backoffs[row] != 0
    return -1


@entry_point
def _move_arcs(old: Records, new: Records) -> None:
    for arc in old:
        if arc.key != FREE:
            slot = arc_slot(new, arc.key)
            slot.key, slot.log_prob, slot.state = arc.key, arc.log_prob, arc.state


@entry_point
def _skip_needless_states(model: Automaton, matters: Mask) -> None:
    """Redirect arcs and back-offs so that they skip the states that do not matter."""
    for state in model.states:
        if not matters[state.shorter]:
            state.shorter = model.states[state.shorter].shorter
    for arc in model.arcs:
        if not matters[arc.state]:
            arc.state = model.states[arc.state].shorter
