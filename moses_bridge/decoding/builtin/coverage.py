"""Which source words are translated, which may come next, and what the others are likely to cost.

A coverage is the position of the first untranslated word, `gap`, and a bit for each word from
there on, `window`. The distortion limit keeps the translated words near the gap, so one integer
serves sentences of any length.

Walls and zones limit reordering further (Koehn and Haddow 2009). All words before a wall are
translated before any word after it. A zone is translated as a block. A wall inside a zone orders
only the words of that zone.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Record, inlined, routine
from moses_bridge.core.words import Words
from moses_bridge.formats.markup import MarkedSentence

WINDOW = 62
"""No phrase may end more than this many words past the gap, unless it starts there."""


_NO_WALL, _GLOBAL = -1, -2
_PUNCTUATION = frozenset(',.!?:;"')


@inlined
def is_free(gap: int, window: int, start: int, stop: int) -> bool:
    """Whether all the words from `start`, which is in the window, up to `stop` are untranslated."""
    return (window >> (start - gap)) & ((1 << min(stop - start, WINDOW)) - 1) == 0


@inlined
def is_covered(gap: int, window: int, position: int) -> bool:
    """Whether a word in the window is translated."""
    return (window >> (position - gap)) & 1 == 1


@inlined
def cover(gap: int, window: int, start: int, stop: int) -> tuple[int, int]:
    """The coverage after translating a free span."""
    if start > gap:
        return gap, window | ((1 << (stop - start)) - 1) << (start - gap)
    gap, window = stop, window >> min(stop - start, WINDOW)
    while window & 1:
        gap, window = gap + 1, window >> 1
    return gap, window


@routine
def join_spans(future: NDArray[np.float64]) -> None:
    """Raise each `future[start, stop]` to the best sum of two parts (Koehn 2010, section 6.3)."""
    for length in range(2, len(future)):
        for start in range(len(future) - length):
            stop = start + length
            for middle in range(start + 1, stop):
                joined = future[start, middle] + future[middle, stop]
                future[start, stop] = max(future[start, stop], joined)


@inlined
def future_score(future: NDArray[np.float64], gap: int, window: int) -> float:
    """The sum of the estimates for the maximal untranslated spans."""
    total = 0.0
    start = position = gap
    while window:
        if window & 1:
            total += future[start, position]  # 0 for an empty span
            start = position + 1
        position, window = position + 1, window >> 1
    return total + future[start, len(future) - 1]


class Barriers(NamedTuple):
    walls: NDArray[np.int64]  # after each word: no wall, a global one, or the zone of a local one
    zones: NDArray[np.int64]  # [zones, 2]: the start and the stop


NO_BARRIERS = Barriers(np.zeros(0, np.int64), np.zeros((0, 2), np.int64))


def barriers_of(sentence: MarkedSentence, at_punctuation: bool) -> Barriers:
    positions = [*sentence.walls, *(_around_punctuation(sentence.words) if at_punctuation else ())]
    if not positions and not sentence.zones:
        return NO_BARRIERS
    walls, zones = np.full(len(sentence.words), _NO_WALL), np.array(sentence.zones, np.int64)
    walls[positions], zones = _GLOBAL, zones.reshape(-1, 2)
    for zone, (start, stop) in enumerate(sentence.zones):
        inside = walls[start : stop - 1]
        owners = zones[inside.clip(0)]  # a wall belongs to the innermost zone
        is_wider = (inside >= 0) & ((owners[:, 0] < start) | (owners[:, 1] > stop))
        inside[(inside == _GLOBAL) | is_wider] = zone
    return Barriers(walls, zones)


def _around_punctuation(words: Words) -> Iterator[int]:
    for position, word in enumerate(words):
        if word in _PUNCTUATION and 0 < position < len(words) - 1:
            yield position
        if word in _PUNCTUATION and position > 1:
            yield position - 1


@routine
def may_follow(barriers: Barriers, coverage: Record, start: int, stop: int, limit: int) -> bool:
    """Whether a free span may be translated next. `limit` is the distortion limit."""
    if start > coverage.gap:
        for position in range(coverage.gap, stop - 1):
            if barriers.walls[position] == _GLOBAL:
                return False
    elif coverage.window == 0:
        return True
    for zone in range(len(barriers.zones)):
        if not _zone_allows(barriers, zone, coverage, start, stop, limit):
            return False
    return True


@inlined
def _zone_allows(
    barriers: Barriers, zone: int, coverage: Record, start: int, stop: int, limit: int
) -> bool:
    gap, window = coverage.gap, coverage.window
    first, end = barriers.zones[zone, 0], barriers.zones[zone, 1]
    left = end - max(first, gap)  # the zone's untranslated words
    for position in range(max(first, gap), min(end, gap + WINDOW)):
        left -= is_covered(gap, window, position)
    if left <= 0:
        return True
    if stop <= first or start >= end:
        return left == end - first  # a zone that was begun must be finished first
    if start > gap and 0 <= limit < end - gap:
        return False  # from the zone's end, the gap would be out of reach
    if start <= first:
        return True
    if stop > end:
        return end - start >= left
    is_skipping = False
    for position in range(max(first, gap), stop - 1):
        is_skipping |= position < start and not is_covered(gap, window, position)
        if is_skipping and barriers.walls[position] == zone:
            return False
    return True
