"""Splitting thousands of lines at a time into words and numbers, with compiled code.

Nothing here raises an error. A reader picks out the unusual lines and parses those in Python.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import entry_point, inlined
from moses_bridge.core.hashing import CODEC, Hashes, slice_hashes
from moses_bridge.core.ragged import Integers, Reals, spread
from moses_bridge.io.blocks import Block, recut

_LF, _CR, _TAB, _SPACE, _BAR = b"\n\r\t |"
_PLUS, _MINUS, _POINT, _ZERO, _NINE, _LOWER_E, _UPPER_E = b"+-.09eE"
_POWERS_OF_TEN = np.array([float(10**power) for power in range(100)])
_BLOCK_SIZE = 1 << 19


class Tokens:
    """The tokens of a block, numbered from 0 as its lines ("rows") are.

    Spaces and tabs divide tokens. If `fields` is over 1, `|||` divides fields too, and field `f` of
    a row has the tokens from `firsts[f, row]` up to `firsts[f + 1, row]`. In `data`, a token lies
    from its `starts` up to its `stops`, and the rows lie between `bounds`.
    """

    def __init__(self, block: Block, fields: int = 1) -> None:
        self.lines = np.arange(block.start, block.end)
        self.text = block.text.encode(*CODEC)
        self.data = np.frombuffer(self.text, np.uint8)
        self.starts, self.stops = np.empty((2, len(self.text) // 2), np.int64)
        self.firsts = np.empty((fields + 1, len(self.lines)), np.int64)
        self.field_counts = np.empty(len(self.lines), np.int64)
        self.bounds = np.zeros(len(self.lines) + 1, np.int64)
        _split(self.data, self.starts, self.stops, self.firsts, self.field_counts, self.bounds)
        self.lengths = np.diff(self.firsts, axis=0)

    def line(self, row: int) -> str:
        """A row's text, without its LF or CRLF."""
        text = self.text[self.bounds[row] : self.bounds[row + 1] - 1]
        return text.decode(*CODEC).removesuffix("\r")

    def word(self, token: int) -> str:
        return self.text[self.starts[token] : self.stops[token]].decode(*CODEC)

    def field(self, field: int, rows: Integers | slice = slice(None)) -> tuple[Integers, Integers]:
        """The tokens that some rows have in a field, end to end, and their bounds in that array."""
        return spread(self.firsts[field, rows], self.firsts[field + 1, rows])

    def hashes(self, tokens: Integers) -> Hashes:
        """The tokens' `word_hashes`, in the shape of `tokens`."""
        flat = tokens.ravel()
        return slice_hashes(self.text, self.starts[flat], self.stops[flat]).reshape(tokens.shape)

    def numbers(self, tokens: Integers) -> Reals:
        """The tokens' values, in the shape of `tokens`. All but plain decimals give NaN."""
        flat, values = tokens.ravel(), np.empty(tokens.size)
        _parse_numbers(self.data, self.starts[flat], self.stops[flat], values)
        return values.reshape(tokens.shape)


def tokenised(blocks: Iterable[Block], fields: int = 1) -> Iterator[Tokens]:
    return (Tokens(block, fields) for block in recut(blocks, _BLOCK_SIZE))


@entry_point
def _split(
    data: NDArray[np.uint8],
    starts: Integers,
    stops: Integers,
    firsts: Integers,
    field_counts: Integers,
    bounds: Integers,
) -> None:
    at = count = 0
    for row in range(len(field_counts)):
        firsts[0, row], fields, start = count, 1, at
        while True:
            byte = data[at]
            if byte > _SPACE and byte != _BAR:
                at += 1
                continue
            is_end = byte == _LF or (byte == _CR and data[at + 1] == _LF)
            is_separator = len(firsts) > 2 and _is_separator(data, at)
            if not (is_end or is_separator or (byte == _SPACE) | (byte == _TAB)):
                at += 1
                continue
            if start < at:
                starts[count], stops[count] = start, at
                count += 1
            start = at = at + (3 if is_separator else 2 if byte == _CR else 1)
            if is_end:
                break
            if is_separator:
                if fields < len(firsts):
                    firsts[fields, row] = count
                fields += 1
        for missing in range(fields, len(firsts)):
            firsts[missing, row] = count
        field_counts[row], bounds[row + 1] = fields, at


@inlined
def _is_separator(data: NDArray[np.uint8], at: int) -> bool:
    return data[at] == _BAR and data[at + 1] == _BAR and data[at + 2] == _BAR


@entry_point
def _parse_numbers(
    data: NDArray[np.uint8], starts: Integers, stops: Integers, values: Reals
) -> None:
    for index in range(len(values)):
        sign, start = _sign(data, starts[index])
        value, at = _digits(data, start, 0.0)
        digits, exponent = at - start, 0.0
        if data[at] == _POINT:
            start = at + 1
            value, at = _digits(data, start, value)
            digits, exponent = digits + at - start, float(start - at)
        if data[at] == _LOWER_E or data[at] == _UPPER_E:
            direction, start = _sign(data, at + 1)
            power, at = _digits(data, start, 0.0)
            exponent = exponent + direction * power if at > start else np.inf
        if not (at == stops[index] and 0 < digits < 100 and abs(exponent) < 100):
            values[index] = np.nan
        elif exponent < 0:
            values[index] = sign * value / _POWERS_OF_TEN[int(-exponent)]
        else:
            values[index] = sign * value * _POWERS_OF_TEN[int(exponent)]


@inlined
def _sign(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    if data[at] == _MINUS:
        return -1, at + 1
    return 1, at + 1 if data[at] == _PLUS else at


@inlined
def _digits(data: NDArray[np.uint8], at: int, value: float) -> tuple[float, int]:
    """`value` with the digits from `at` on appended to it, and where they stop."""
    while _ZERO <= data[at] <= _NINE:
        value, at = 10 * value + (data[at] - _ZERO), at + 1
    return value, at
