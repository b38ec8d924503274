"""Running one piece of work over every shard of an input, here or on a cluster."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, Protocol

from moses_bridge.core.errors import InputError
from moses_bridge.core.scoring import Scorer, refuse_foreign_text
from moses_bridge.sharding.shard_writer import ShardResult, ShardWriter, Span

log = logging.getLogger(__name__)


class Shard(NamedTuple):
    span: Span
    content: Any


class ShardWork(Protocol):
    """Turns a shard's content into its result. Several threads may call it at once."""

    @property
    def scorers(self) -> Sequence[Scorer]: ...

    def __call__(self, content: Any) -> ShardResult: ...


class Workers(NamedTuple):
    """A started pool of workers. `submit` gives it the content of one shard."""

    submit: Callable[[Any], Future[ShardResult]]
    capacity: Callable[[], int]
    """How many shards must be in flight to keep the workers busy."""


class ShardExecutor(Protocol):
    """Where shards are run."""

    def start(self, work: ShardWork) -> AbstractContextManager[Workers]: ...


class Threads(NamedTuple):
    """Runs shards in this process. With several threads, the caller's thread does the I/O."""

    number: int

    @contextmanager
    def start(self, work: ShardWork) -> Iterator[Workers]:
        def run_at_once(content: Any) -> Future[ShardResult]:
            future: Future[ShardResult] = Future()
            future.set_result(work(content))
            return future

        if self.number == 1:
            yield Workers(run_at_once, lambda: 1)
            return
        executor = ThreadPoolExecutor(self.number)
        try:
            yield Workers(lambda content: executor.submit(work, content), lambda: self.number + 1)
        finally:
            executor.shutdown(cancel_futures=True)


def run_shards(
    work: ShardWork,
    shards: Iterable[Shard],
    executor: ShardExecutor,
    writer: ShardWriter,
    advance: Callable[[int], object],
) -> None:
    """Give every shard's result to the writer, telling `advance` how many lines each one holds.

    `shards` begin after `writer.done`. Of several failures, the earliest in the input is raised.
    """
    if resumed_after := writer.done:
        log.info(f"Resuming after line {resumed_after:,}.")
    order: deque[Span] = deque()
    running: dict[Future[ShardResult], Span] = {}
    failed: dict[Span, BaseException] = {}

    def append_next(result: ShardResult) -> None:
        span = order.popleft()
        writer.append(span, result)
        advance(span[1] - span[0])

    def append_waiting() -> None:
        while order and writer.has_aside(order[0]):
            append_next(writer.aside(order[0]))
        if order and order[0] in failed:
            raise failed[order[0]]

    def collect() -> None:
        finished = wait(running, return_when=FIRST_COMPLETED).done
        for future in sorted(finished, key=running.__getitem__):
            span = running.pop(future)
            if error := future.exception():
                failed[span] = error
            elif span == order[0]:
                append_next(future.result())
            else:
                writer.set_aside(span, future.result())
            append_waiting()

    def finish() -> None:
        while running:
            collect()

    def reading() -> Iterator[Shard]:
        try:
            yield from shards
        except InputError:
            finish()  # an earlier line may be at fault too
            raise

    with executor.start(work) as pool:
        for shard in reading():
            order.append(shard.span)
            if not writer.has_aside(shard.span):
                running[pool.submit(shard.content)] = shard.span
            append_waiting()
            while len(running) >= pool.capacity():
                collect()
        finish()
    if 2 * resumed_after <= writer.done:  # the end of a sorted table says little about the rest
        refuse_foreign_text(work.scorers)
