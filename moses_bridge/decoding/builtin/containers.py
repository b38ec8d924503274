"""A hash set and a heap in fixed arrays, for the compiled search."""

import numpy as np

from moses_bridge.core.compiling import Records, inlined, mix, record, routine


class OutOfRoom(Exception):
    """An array is full. The caller starts again with larger ones."""


@inlined
def check_room(array: Records, index: int) -> None:
    if index >= len(array):
        raise OutOfRoom


SET_SLOT = record(key=np.int64, stamp=np.int64)
POSITION_SLOT = record(stamp=np.int64, position=np.int64)  # for keys that another array holds


@inlined
def add_to_set(slots: Records, stamp: int, key: int) -> bool:
    """Add a key to a hash set that has room, and say if it is new. A new stamp empties the set."""
    index = mix(0, key) & (len(slots) - 1)
    while slots[index].stamp == stamp:
        if slots[index].key == key:
            return False
        index = (index + 1) & (len(slots) - 1)
    slots[index].key = key
    slots[index].stamp = stamp
    return True


HEAP_SLOT = record(priority=np.float64, item=np.int64)


@routine
def push(heap: Records, size: int, priority: float, item: int) -> int:
    """Add an item to a binary max-heap of `size` items, and return its new size."""
    check_room(heap, size)
    index = size
    while index > 0 and heap[(index - 1) >> 1].priority < priority:
        heap[index] = heap[(index - 1) >> 1]
        index = (index - 1) >> 1
    heap[index].priority = priority
    heap[index].item = item
    return size + 1


@routine
def pop(heap: Records, size: int) -> tuple[int, int]:
    """Remove the item of highest priority; return it and the heap's new size."""
    best = heap[0].item
    size -= 1
    index, child = 0, 1
    while child < size:
        child += heap[child + 1].priority > heap[child].priority
        if heap[child].priority <= heap[size].priority:
            break
        heap[index] = heap[child]
        index, child = child, 2 * child + 1
    heap[index] = heap[size]
    return best, size
