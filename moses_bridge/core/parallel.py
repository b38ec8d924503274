"""Spreading a stream of work over threads, in order and in bounded memory."""

import ctypes
import os
import platform
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def thread_count(requested: int | None) -> int:
    """The requested number, or else OMP_NUM_THREADS, or else the cores that this process may use.

    That respects its affinity and a container's CPU quota.
    """
    if requested:
        return requested
    limit = os.environ.get("OMP_NUM_THREADS", "")
    if limit.isdecimal() and int(limit):
        return int(limit)
    from loky import cpu_count  # not at the top, which would slow every --help

    return cpu_count()


def reuse_freed_memory() -> None:
    """Give glibc's malloc the highest thresholds that it reaches by itself.

    Otherwise Dask's workers and training's threads return large arrays to the system, so the next
    ones fault on each page.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 64 << 20)


def chunks(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Consecutive lists of `size` items; the last may be shorter."""
    iterator = iter(items)
    while chunk := list(islice(iterator, size)):
        yield chunk


def map_distinct(
    map_all: Callable[[list[Item]], Iterator[Result]], items: Sequence[Item]
) -> Iterator[Result]:
    """Each item's result, where `map_all` gets only the distinct items and gives theirs in order.

    A result is kept until the last of the equal items has it.
    """
    keys = list(map(repr, items))  # an item need not be hashable
    distinct, left = dict(zip(keys, items, strict=True)), Counter(keys)
    results, kept = map_all(list(distinct.values())), {}
    for key in keys:
        if key not in kept:
            kept[key] = next(results)
        left[key] -= 1
        yield kept[key] if left[key] else kept.pop(key)


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `map`, on `threads` threads, reading only one item more than they are working on."""
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
