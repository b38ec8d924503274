"""Compiling inner loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, **options: Any) -> Function:
    """Compile on first use. The result releases the GIL, and is cached on disk where it can be.

    The cache notices changes to the function's own file only.
    """
    try:
        return njit(cache=True, nogil=True, **options)(function)
    except RuntimeError:  # no folder can hold the cache
        return njit(nogil=True, **options)(function)
