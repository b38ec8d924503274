"""How this package's inner loops are compiled, and the two containers that they share.

Compiled code works in arrays that Python hands it and allocates nothing. It can therefore do
without numba's reference counts (`_nrt=False`), whose atomic updates would cost more than the
search itself and would make threads wait for each other.
"""

import hashlib
import re
from pathlib import Path
from typing import Any

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from moses_bridge.compiling import Function, compiled

Record = Any
"""One element of a structured array. Compiled code holds it by reference."""
Records = NDArray[Any]

_COMPILED_FILES = re.compile(rb"@entry_point|@routine|@inlined|= record\(")
_SOURCES = [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))]
_DIGEST = hashlib.sha256(b"".join(filter(_COMPILED_FILES.search, _SOURCES))).hexdigest()[:12]


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # numba names a cache file after its function and notices changes to that function's file only.
    function.__qualname__ += f"_{_DIGEST}"
    return compiled(function, _nrt=False)


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return register_jitable(_nrt=False)(function)


def inlined(function: Function) -> Function:
    """A `routine` of the innermost loops, where passing tuples of arrays would show in the time."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def record(**fields: Any) -> np.dtype[Any]:
    """The type of a structured array's elements."""
    return np.dtype(list(fields.items()), align=True)


class OutOfRoom(Exception):
    """An array is full. The caller starts again with larger ones."""


@inlined
def check_room(array: Records, index: int) -> None:
    if index >= len(array):
        raise OutOfRoom


@inlined
def mix(seed: int, value: int) -> int:
    """Fold `value` into a 64-bit hash whose low bits can index a table."""
    product = (seed ^ value) * 0x2545F4914F6CDD1D
    return product ^ ((product >> 32) & 0xFFFFFFFF)


SET_SLOT = record(key=np.int64, stamp=np.int64)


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
