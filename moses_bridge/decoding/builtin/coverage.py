"""Which source words are translated, and what the others are likely to cost.

A coverage is the position of the first untranslated word, `gap`, and a bit for each word from
there on, `window`. The distortion limit keeps the translated words near the gap, so one integer
serves sentences of any length.
"""

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import inlined, routine

WINDOW = 62
"""No phrase may end more than this many words past the gap, unless it starts there."""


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
