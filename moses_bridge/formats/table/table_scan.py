"""Compiled passes over the UTF-8 bytes of a phrase table's lines.

They can split every line that `phrase_table.EntryParser` accepts, but raise no errors: an unusual
line is marked as doubtful, and that parser then accepts or refuses it.
"""

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import compiled
from moses_bridge.core.ragged import Integers, Mask

Bytes = NDArray[np.uint8]

_LF, _CR, _TAB, _SPACE, _BAR, _BRACKET = b"\n\r\t |]"
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _LOWER_E, _UPPER_E = b"+-.09eE"


@compiled
def scan(
    data: Bytes, lines: int, columns: int, max_words: int
) -> tuple[Integers, Integers, Integers, Mask]:
    """Take apart `lines` lines, each ended by LF. Returns:

    - `[lines, 3]`: where each line starts, where its last score ends, and where the next starts;
    - `[2, lines]`: the number of words in each source and each target;
    - `[2, any, 2]`: where each of a side's words starts and ends;
    - which lines are doubtful.
    """
    bounds = np.zeros((lines, 3), np.int64)
    lengths = np.zeros((2, lines), np.int64)
    spans = np.empty((2, len(data) // 2, 2), np.int64)
    doubtful = np.zeros(lines, np.bool_)
    taken = np.zeros(2, np.int64)
    at = 0
    for line in range(lines):
        bounds[line, 0] = at
        field = scores = 0
        odd = False
        while field < 3 and not _ends_line(data, at):
            if data[at] == _SPACE or data[at] == _TAB:
                at += 1
            elif _is_separator(data, at):
                field, at = field + 1, at + 3
            else:
                start, at = at, _word_end(data, at)
                if field < 2:
                    spans[field, taken[field], 0], spans[field, taken[field], 1] = start, at
                    taken[field] += 1
                    lengths[field, line] += 1
                    odd |= data[at - 1] == _BRACKET  # as the left-hand side of a rule does
                else:
                    scores += 1
                    if data[start] != _CR:
                        bounds[line, 1] = at - (data[at - 1] == _CR)
                    odd |= not _is_number(data, start, at)
        while not _ends_line(data, at):
            odd |= data[at] == _CR
            at += 1
        at += 2 if data[at] == _CR else 1
        bounds[line, 2] = at
        too_long = max(lengths[0, line], lengths[1, line]) > max_words
        doubtful[line] = odd or too_long or scores != columns
    return bounds, lengths, spans, doubtful


@compiled
def number_words(data: Bytes, spans: Integers) -> tuple[Integers, Integers]:
    """Number the distinct words as they appear. Returns each word's number, and their spans."""
    size = 1 << int(np.log2(4 * len(spans) + 1))
    slots = np.full(size, -1, np.int32)
    ids, distinct = np.empty(len(spans), np.int64), np.empty_like(spans)
    count = 0
    for word in range(len(spans)):
        start, end = spans[word, 0], spans[word, 1]
        code = 0
        for at in range(start, end):
            code = (code + data[at]) * 0x5851F42D4C957F2D
        slot = (code >> 32) & (size - 1)
        while slots[slot] >= 0:
            other = slots[slot]
            if _equal(data, start, end, distinct[other, 0], distinct[other, 1]):
                break
            slot = (slot + 1) & (size - 1)
        if slots[slot] < 0:
            slots[slot] = count
            distinct[count, 0], distinct[count, 1] = start, end
            count += 1
        ids[word] = slots[slot]
    return ids, distinct[:count]


@compiled
def splice(data: Bytes, bounds: Integers, additions: Bytes) -> Bytes:
    """The lines at `bounds`, each with the next line of `additions` after its last score."""
    output = np.empty(len(data) + len(additions), np.uint8)
    size = added = 0
    for line in range(len(bounds)):
        end = added
        while additions[end] != _LF:
            end += 1
        size = _copy(data, bounds[line, 0], bounds[line, 1], output, size)
        size = _copy(additions, added, end, output, size)
        size = _copy(data, bounds[line, 1], bounds[line, 2], output, size)
        added = end + 1
    return output[:size]


@compiled
def _copy(source: Bytes, start: int, end: int, output: Bytes, size: int) -> int:
    for offset in range(end - start):
        output[size + offset] = source[start + offset]
    return size + end - start


@compiled
def _equal(data: Bytes, start: int, end: int, other: int, other_end: int) -> bool:
    if end - start != other_end - other:
        return False
    while start < end and data[start] == data[other]:
        start, other = start + 1, other + 1
    return start == end


@compiled
def _ends_line(data: Bytes, at: int) -> bool:
    return data[at] == _LF or (data[at] == _CR and data[at + 1] == _LF)


@compiled
def _is_separator(data: Bytes, at: int) -> bool:
    return data[at] == _BAR and data[at + 1] == _BAR and data[at + 2] == _BAR


@compiled
def _word_end(data: Bytes, at: int) -> int:
    while not (
        data[at] == _SPACE or data[at] == _TAB or _ends_line(data, at) or _is_separator(data, at)
    ):
        at += 1
    return at


@compiled
def _is_number(data: Bytes, at: int, end: int) -> bool:
    """Whether this is an unsigned decimal that begins with a digit and is far from overflowing."""
    start, at = at, _digits_end(data, at)
    if at == start or at - start > 20:
        return False
    if data[at] == _POINT:
        at = _digits_end(data, at + 1)
    if data[at] == _LOWER_E or data[at] == _UPPER_E:
        start = at + (2 if data[at + 1] == _PLUS or data[at + 1] == _MINUS else 1)
        at = _digits_end(data, start)
        if data[start - 1] != _MINUS and at - start > (2 if data[start] == _ZERO else 1):
            return False
    return start < at == end


@compiled
def _digits_end(data: Bytes, at: int) -> int:
    while _ZERO <= data[at] <= _NINE:
        at += 1
    return at
