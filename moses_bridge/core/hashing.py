"""64-bit hashes that stand for words and phrases, so that a model needs no dictionary in memory.

Indexes store these hashes: changing one means a new version of their format.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import as_int64, entry_point, inlined, mix
from moses_bridge.core.ragged import Integers

Hashes = NDArray[np.int64]

CODEC = ("utf-8", "surrogatepass")
"""Round-trips any text, including the surrogates that stand for undecodable bytes."""

_MURMUR = 0xC6A4A7935BD1E995 - 2**64
_EMPTY_PHRASE = 1 << 40


def word_hashes(words: Iterable[str]) -> Hashes:
    return byte_hashes([word.encode(*CODEC) for word in words])


def byte_hashes(strings: list[bytes]) -> Hashes:
    bounds = np.cumsum([0, *map(len, strings)])
    return slice_hashes(b"".join(strings), bounds[:-1], bounds[1:])


def slice_hashes(data: bytes, starts: Integers, stops: Integers) -> Hashes:
    """Austin Appleby's MurmurHash64A of each `data[start:stop]`, as KenLM hashes its words."""
    hashes = np.empty(len(starts), np.int64)
    _murmur(np.frombuffer(data, np.uint8), starts, stops, hashes)
    return hashes


def phrase_hashes(words: Hashes, starts: Integers, stops: Integers) -> Hashes:
    """The hash of each phrase `words[start:stop]`."""
    hashes = np.empty(len(starts), np.int64)
    _fold(words, np.ascontiguousarray(starts), np.ascontiguousarray(stops), hashes)
    return hashes


def first_occurrences(hashes: Hashes) -> tuple[Integers, Integers]:
    """Where each distinct hash first occurs, and for every hash its position in that array."""
    slots = np.zeros(1 << (2 * len(hashes)).bit_length(), np.int32)
    firsts, numbers = np.empty((2, len(hashes)), np.int64)
    return firsts[: _number(hashes, slots, firsts, numbers)], numbers


@entry_point
def _number(hashes: Hashes, slots: Integers, firsts: Integers, numbers: Integers) -> int:
    count = 0
    for index in range(len(hashes)):
        slot = hashes[index] & (len(slots) - 1)
        while slots[slot] and hashes[firsts[slots[slot] - 1]] != hashes[index]:
            slot = (slot + 1) & (len(slots) - 1)
        if not slots[slot]:
            firsts[count], slots[slot] = index, count + 1
            count += 1
        numbers[index] = slots[slot] - 1
    return count


@entry_point
def _murmur(data: NDArray[np.uint8], starts: Integers, stops: Integers, hashes: Hashes) -> None:
    for index in range(len(hashes)):
        code, part, filled = (stops[index] - starts[index]) * _MURMUR, 0, 0
        for at in range(starts[index], stops[index]):
            part |= as_int64(data[at]) << filled
            filled += 8
            if filled == 64:
                code = (code ^ (_scrambled(part * _MURMUR) * _MURMUR)) * _MURMUR
                part = filled = 0
        if filled:
            code = (code ^ part) * _MURMUR
        hashes[index] = _scrambled(_scrambled(code) * _MURMUR)


@inlined
def _scrambled(value: int) -> int:
    return value ^ ((value >> 47) & 0x1FFFF)


@entry_point
def _fold(words: Hashes, starts: Integers, stops: Integers, hashes: Hashes) -> None:
    for index in range(len(hashes)):
        code = _EMPTY_PHRASE
        for at in range(starts[index], stops[index]):
            code = mix(code, words[at])
        hashes[index] = code
