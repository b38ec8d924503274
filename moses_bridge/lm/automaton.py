"""A back-off n-gram model as a finite automaton over arrays.

A state stands for the longest suffix of the history that can still change a probability, so two
histories share a state just when KenLM's states are equal (Heafield 2011). State 0 is the empty
history; the others are numbered as the n-grams are read, shortest first.
"""

from typing import NamedTuple

import numpy as np

from moses_bridge.core.compiling import Record, Records, inlined, mix, record
from moses_bridge.lm.arpa import IMPOSSIBLE, LN_10

ARC = record(key=np.int64, log_prob=np.float32, state=np.int32)
STATE = record(backoff=np.float32, shorter=np.int32)
FREE = 0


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
