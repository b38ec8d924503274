"""Scoring target words with all the language models, whose states the search knows by one number.

A history is the models' states side by side. Each sentence numbers those that it meets. A single
automaton needs no such numbering, as its state is a number already.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Records, inlined, mix, record, routine
from moses_bridge.decoding.builtin.containers import POSITION_SLOT, check_room
from moses_bridge.lm.ngram_model import advance_over

_STATUS = record(count=np.int64, stamp=np.int64)


class WeightedLms(NamedTuple):
    handles: Records
    weights: NDArray[np.float64]
    begin: NDArray[np.int64]  # the history at the start of a sentence


class Histories(NamedTuple):
    status: Records  # one element
    rows: NDArray[np.int64]  # [histories, width]
    slots: Records  # a hash table of their numbers


def new_histories(size: int, width: int) -> Histories:
    rows, slots = np.zeros((size, width), np.int64), np.zeros(2 * size, POSITION_SLOT)
    return Histories(np.zeros(1, _STATUS), rows, slots)


@inlined
def first_history(histories: Histories, lms: WeightedLms) -> int:
    """Forget the last sentence's histories, and number that of `<s>`."""
    histories.status[0].count = 0
    histories.status[0].stamp += 1
    for slot in range(len(lms.begin)):
        histories.rows[0, slot] = lms.begin[slot]
    return lms.begin[0] if _is_one_automaton(lms) else _number_new_row(histories)


@routine
def continue_history(
    histories: Histories,
    lms: WeightedLms,
    history: int,
    words: NDArray[np.int64],
    first: int,
    stop: int,
) -> tuple[float, int]:
    """The weighted score of the `WordCodes` from `first` up to `stop`, and the history after."""
    check_room(histories.rows, histories.status[0].count)
    row, is_simple = histories.rows[histories.status[0].count], _is_one_automaton(lms)
    for slot in range(len(row)):
        row[slot] = history if is_simple else histories.rows[history, slot]
    score, at = 0.0, 0
    for index in range(len(lms.handles)):
        lm = lms.handles[index]
        state, at = row[at : at + lm.state_size], at + lm.state_size
        score += lms.weights[index] * advance_over(lm, state, words[index + 1][first:stop])
    return score, row[0] if is_simple else _number_new_row(histories)


@inlined
def _is_one_automaton(lms: WeightedLms) -> bool:
    return len(lms.handles) == 1 and lms.handles[0].is_automaton != 0


@routine
def _number_new_row(histories: Histories) -> int:
    """The number of the history in the first unused row, which stays if it is new."""
    status, rows = histories.status[0], histories.rows
    code = 0
    for value in rows[status.count]:
        code = mix(code, value)
    while True:
        slot = histories.slots[code & (len(histories.slots) - 1)]
        if slot.stamp != status.stamp:
            slot.stamp, slot.position = status.stamp, status.count
            status.count += 1
            return slot.position
        is_equal = True
        for column in range(rows.shape[1]):
            is_equal &= rows[slot.position, column] == rows[status.count, column]
        if is_equal:
            return slot.position
        code += 1
