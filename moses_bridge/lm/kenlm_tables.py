"""Querying the tables of a KenLM binary where they lie. No content leads outside the file.

A state has a slot for each word of the history that still matters, latest first, and 0 in the
others. A slot holds the word, plus 1, above the bits of the back-off weight of the history up to
that word.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import (
    Record,
    Records,
    as_int64,
    entry_point,
    inlined,
    record,
    routine,
)
from moses_bridge.core.hashing import Hashes
from moses_bridge.core.ragged import Integers, Reals
from moses_bridge.lm.arpa import IMPOSSIBLE, LN_10
from moses_bridge.lm.kenlm_layout import KenlmLevel

LEVEL = record(**dict.fromkeys(KenlmLevel._fields, np.int64))

_MISSING = -1
_SIGN = 1 << 31  # as a back-off weight, -0 marks an n-gram that no longer one begins with
_HISTORY_FACTOR, _WORD_FACTOR = 8978948897894561157, 17894857484156487943 - 2**64


class KenlmTables(NamedTuple):
    data: NDArray[np.int64]  # the whole file
    levels: Records


@inlined
def advance_state(model: KenlmTables, state: NDArray[np.int64], word: int) -> float:
    """ln p(word | state). The state is changed to the one after the word."""
    data, levels = model
    entry = code = earliest = word  # the longest n-gram found so far
    matched, kept, penalty, is_open = 0, 0, 0.0, True
    for length in range(len(state)):
        context, state[length] = state[length], 0
        if is_open:
            backoff = _backoff(data, levels[length], entry)
            state[length] = (earliest + 1) << 32 | backoff
            kept = kept if backoff == _SIGN else length + 1
            is_open = context != 0
        if is_open:
            earliest = (context >> 32) - 1
            code = _longer_hash(code, earliest)
            if levels[0].next_bits:
                longer = _find_in_trie(data, levels, length, entry, earliest)
            else:
                longer = _find_hash(data, levels[length + 1], code)
            is_open = longer != _MISSING
            if is_open:
                matched, entry = length + 1, longer
        if not is_open:
            penalty += _as_float(context)
    for length in range(kept, len(state)):
        state[length] = 0
    return (_log_prob(data, levels[matched], entry) + penalty) * LN_10


@entry_point
def find_words(data: NDArray[np.int64], table: Records, hashes: Hashes, ids: Integers) -> None:
    """Look words up in a probing model's vocabulary. An unknown word is 0."""
    for index in range(len(ids)):
        entry = _find_hash(data, table[0], hashes[index])
        ids[index] = 0 if entry == _MISSING else _field(data, table[0], entry, 64, 32)


@entry_point
def add_rest_costs(model: KenlmTables, words: Integers, bounds: Integers, scores: Reals) -> None:
    """Correct phrases' scores for their unknown left context (Heafield, Koehn and Lavie 2012)."""
    data, levels = model
    for phrase in range(len(scores)):
        first = bounds[phrase]
        for last in range(first, min(bounds[phrase + 1], first + len(levels) - 1)):
            level, entry = levels[last - first], words[last]
            for earlier in range(last - 1, first - 1, -1):
                entry = _longer_hash(entry, words[earlier])
            entry = _find_hash(data, level, entry) if last > first else entry
            # A probability's sign is set if no longer n-gram ends with these words.
            if entry == _MISSING or _field(data, level, entry, level.prob_at + 31, 1):
                break
            rest = _as_float(_field(data, level, entry, level.backoff_at + 32, 32))
            scores[phrase] += (rest - _log_prob(data, level, entry)) * LN_10
            if _backoff(data, level, entry) == _SIGN:
                break


@inlined
def _longer_hash(code: int, word: int) -> int:
    return (code * _HISTORY_FACTOR) ^ ((word + 1) * _WORD_FACTOR)


@routine
def _find_hash(data: NDArray[np.int64], level: Record, code: int) -> int:
    entry = as_int64(np.uint64(code) % np.uint64(level.size))
    for _ in range(level.size):
        key = _field(data, level, entry, 0, 64)
        if key == code or key == 0:
            return entry if key else _MISSING
        entry = entry + 1 if entry + 1 < level.size else 0
    return _MISSING


@routine
def _find_in_trie(
    data: NDArray[np.int64], levels: Records, length: int, shorter: int, word: int
) -> int:
    """Interpolation search: words are numbered by their hashes, so they are spread evenly."""
    level = levels[length + 1]
    low = _pointer(data, levels[length], shorter)
    high = min(_pointer(data, levels[length], shorter + 1), level.size)
    low_word, high_word = 0, max(levels[0].size, word + 1)
    while low < high:
        entry = min(low + int((word - low_word) / (high_word - low_word) * (high - low)), high - 1)
        entry_word = _field(data, level, entry, 0, level.key_bits)
        if entry_word == word:
            return entry
        if entry_word < word:
            low, low_word = entry + 1, entry_word
        else:
            high, high_word = entry, entry_word
    return _MISSING


@routine
def _pointer(data: NDArray[np.int64], level: Record, entry: int) -> int:
    """Where an entry's longer n-grams begin in the next level."""
    low, high = 0, level.high_count
    while high - low > 1:
        middle = (low + high) >> 1
        if _bits(data, level.highs + 64 * middle, 64) <= entry:
            low = middle
        else:
            high = middle
    return low << level.next_bits | _field(data, level, entry, level.next_at, level.next_bits)


@inlined
def _log_prob(data: NDArray[np.int64], level: Record, entry: int) -> float:
    bits = _field(data, level, entry, level.prob_at, level.prob_bits)
    return _as_float(
        _SIGN | (_bits(data, level.prob_bins + 32 * bits, 32) if level.prob_bins else bits)
    )


@inlined
def _backoff(data: NDArray[np.int64], level: Record, entry: int) -> int:
    """The bits of a back-off weight."""
    bits = _field(data, level, entry, level.backoff_at, level.backoff_bits)
    return _bits(data, level.backoff_bins + 32 * bits, 32) if level.backoff_bins else bits


@routine
def _as_float(bits: int) -> float:
    """The float in the low 32 bits."""
    value = np.float64(np.int32(bits).view(np.float32))
    return value if abs(value) <= 1e30 else IMPOSSIBLE


@inlined
def _field(data: NDArray[np.int64], level: Record, entry: int, at: int, count: int) -> int:
    return _bits(data, level.start + entry * level.width + at, count)


@routine
def _bits(data: NDArray[np.int64], at: int, count: int) -> int:
    """From 1 to 64 bits of the file, as an unsigned number. Outside the file they are 0."""
    if at < 0 or count == 0 or (at + count - 1) >> 6 >= len(data):
        return 0
    index, shift = at >> 6, at & 63
    value = np.uint64(data[index]) >> np.uint64(shift)
    if shift + count > 64:
        value |= np.uint64(data[index + 1]) << np.uint64(64 - shift)
    return as_int64(value << np.uint64(64 - count) >> np.uint64(64 - count))
