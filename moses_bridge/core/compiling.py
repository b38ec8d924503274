"""Compiling inner loops with numba.

`entry_point`, `routine` and `inlined` are for code that allocates nothing and works in arrays that
Python hands it. Such code can do without numba's reference counts (`_nrt=False`), whose atomic
updates would cost more than the decoder's search itself and would make threads wait for each other.
"""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numba import njit
from numba.extending import register_jitable
from numpy.typing import NDArray

Function = TypeVar("Function", bound=Callable[..., Any])
Record = Any
"""One element of a structured array. Compiled code holds it by reference."""
Records = NDArray[Any]


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use. The result releases the GIL, and is cached on disk where it can be.

    The cache notices changes to the function's own file only.
    """
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # no folder can hold the cache
        return njit(nogil=True, **options)(function)


def entry_point(function: Function) -> Function:
    """Compile a function that Python calls. Editing any routine or record invalidates its cache."""
    function.__qualname__ += f"_{_digest_of_routines()}"  # numba names its cache file after this
    return compiled(function, _nrt=False)


@cache
def _digest_of_routines() -> str:
    sources = map(Path.read_bytes, sorted(Path(__file__).parent.parent.rglob("*.py")))
    marks = (b"@entry_point", b"@routine", b"@inlined", b"= record(")
    relevant = (source for source in sources if any(mark in source for mark in marks))
    return hashlib.sha256(b"".join(relevant)).hexdigest()[:12]


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls."""
    return register_jitable(_nrt=False)(function)


def inlined(function: Function) -> Function:
    """A `routine` that is always inlined, as passing tuples of arrays slows the inner loops."""
    return register_jitable(_nrt=False, forceinline=True)(function)


def record(**fields: Any) -> np.dtype[Any]:
    """The type of a structured array's elements."""
    return np.dtype(list(fields.items()), align=True)


@inlined
def mix(seed: int, value: int) -> int:
    """Fold `value` into a 64-bit hash whose low bits can index a table."""
    product = (seed ^ value) * 0x2545F4914F6CDD1D
    return product ^ ((product >> 32) & 0xFFFFFFFF)
