"""Threads that each take a share of a batch, and then of the optimiser's work.

Torch's own threads divide each operation, but a recurrent step's operations are too small for that
to pay. These meet only a few times in an update, so a busy machine also delays them less.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

from moses_bridge.core.parallel import reuse_freed_memory, thread_count
from phrase_scorer.compute.devices import torch_threads

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST = 4  # smaller shares of a batch would be too small


class GradientThreads:
    """The calling thread, and `size - 1` threads of a pool."""

    def __init__(self, pool: ThreadPoolExecutor | None = None, size: int = 1) -> None:
        self._pool = pool
        self.size = size

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Each thread takes the next item when it is free. A task for each item would be slower."""
        waiting, results = iter(list(enumerate(items))), dict[int, Result]()

        def work() -> None:
            for number, item in waiting:
                results[number] = function(item)

        futures = [self._pool.submit(work) for _ in range(1, self.size)] if self._pool else []
        work()
        for future in futures:
            future.result()
        return [results[number] for number in range(len(results))]


ONE_THREAD = GradientThreads()


@contextmanager
def gradient_threads(threads: int | None, shared: bool) -> Iterator[GradientThreads]:
    """Spend `threads` on as many of these as divide them, or, unless `shared`, all on torch."""
    threads = thread_count(threads)
    size = max(n for n in range(1, _LARGEST + 1) if threads % n == 0) if shared else 1
    if size > 1:
        reuse_freed_memory()
    pool = ThreadPoolExecutor(size, initializer=torch.set_flush_denormal, initargs=(True,))
    with torch_threads(threads // size), pool:
        yield GradientThreads(pool, size)
