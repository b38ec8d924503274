"""Extracting the n best translations from the hypotheses of a finished search.

Read from its end, a path follows the best predecessors, except where it takes an alternative that
was recombined away. Each path is found once: from the path that lacks its last such detour, or
from the one that takes the next better alternative there.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Record, Records, entry_point, inlined, mix, record
from moses_bridge.decoding.builtin.containers import (
    HEAP_SLOT,
    SET_SLOT,
    add_to_set,
    check_room,
    pop,
    push,
)
from moses_bridge.decoding.builtin.search_arrays import NONE, SearchModel

# A path shares `shared` steps, stored from `steps[origin]` on, and goes on from `hypothesis`.
_DETOUR = record(score=np.float64, origin=np.int64, shared=np.int32, hypothesis=np.int32)
_PATH = record(score=np.float64, first=np.int64, stop=np.int64)
_STATUS = record(detours=np.int64, waiting=np.int64, stamp=np.int64)


class PathSpace(NamedTuple):
    """One thread's memory for listing paths."""

    status: Records  # one element
    paths: Records  # the result: each path's score and its range in `steps`
    steps: NDArray[np.int64]  # the hypotheses of each path, last first
    detours: Records
    waiting: Records  # a heap of the detours not yet taken
    seen: Records  # a set of the hashes of the translations found


def new_path_space(size: int) -> PathSpace:
    """Allocate arrays for about `size` paths. `size` must be a power of two."""
    return PathSpace(
        status=np.zeros(1, _STATUS),
        paths=np.zeros(size, _PATH),
        steps=np.zeros(16 * size, np.int64),
        detours=np.zeros(4 * size, _DETOUR),
        waiting=np.zeros(4 * size, HEAP_SLOT),
        seen=np.zeros(2 * size, SET_SLOT),
    )


@entry_point
def find_paths(
    space: PathSpace,
    model: SearchModel,
    hypotheses: Records,
    complete: NDArray[np.int64],
    size: int,
    attempts: int,
    distinct: bool,
) -> int:
    """Find up to `size` paths among the best `attempts`, best first, and return their number."""
    status = space.status[0]
    status.detours = status.waiting = 0
    status.stamp += 1
    for index in complete:
        _offer(space, hypotheses[index].score, 0, 0, index)
    count = first = 0
    while count < size and attempts > 0 and status.waiting:
        attempts -= 1
        best, status.waiting = pop(space.waiting, status.waiting)
        stop = _follow(space, hypotheses, space.detours[best], first)
        check_room(space.paths, count)
        code = _hash_words(model, hypotheses, space.steps[first:stop])
        if not distinct or add_to_set(space.seen, status.stamp, code):
            path = space.paths[count]
            path.score, path.first, path.stop = space.detours[best].score, first, stop
            count += 1
        first = stop
    return count


@inlined
def _offer(space: PathSpace, score: float, origin: int, shared: int, hypothesis: int) -> None:
    status = space.status[0]
    check_room(space.detours, status.detours)
    detour = space.detours[status.detours]
    detour.score, detour.origin, detour.shared = score, origin, shared
    detour.hypothesis = hypothesis
    status.waiting = push(space.waiting, status.waiting, score, status.detours)
    status.detours += 1


@inlined
def _follow(space: PathSpace, hypotheses: Records, detour: Record, first: int) -> int:
    """Write a path from `steps[first]` on, offer the detours from it, and return where it stops."""
    stop = first + detour.shared
    check_room(space.steps, stop)
    for step in range(detour.shared):
        space.steps[first + step] = space.steps[detour.origin + step]
    index = detour.hypothesis
    while hypotheses[index].previous != NONE:
        hypothesis = hypotheses[index]
        if hypothesis.alternative != NONE:
            loss = hypothesis.score - hypotheses[hypothesis.alternative].score
            _offer(space, detour.score - loss, first, stop - first, hypothesis.alternative)
        check_room(space.steps, stop)
        space.steps[stop] = index
        stop, index = stop + 1, hypothesis.previous
    return stop


@inlined
def _hash_words(model: SearchModel, hypotheses: Records, steps: NDArray[np.int64]) -> int:
    """64 bits that depend on a path's target words, but not on how phrases divide them."""
    code = 1 << 40
    for index in steps:
        option = model.options[hypotheses[index].option]
        for position in range(option.stop_word - 1, option.first_word - 1, -1):
            code = mix(code, model.words[0, position])
    return code
