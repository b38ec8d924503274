"""Outputs written shard by shard, which a rerun continues after a kill or a full disk."""

import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from moses_bridge.core.errors import StrPath
from moses_bridge.io.streams import is_stream
from moses_bridge.io.work_folder import (
    WorkFolder,
    locked_until_done,
    partial_folder,
)
from moses_bridge.io.writing import atomic_binary, naming_failures, write_bytes

log = logging.getLogger(__name__)

Span = tuple[int, int]
"""A shard's first line, and the line after its last."""


class ShardResult(msgspec.Struct):
    """The result of one shard: the bytes to append to each output, and some counts.

    Counts are summed over the shards, but one named `first_...` keeps its first non-zero value.
    """

    parts: list[bytes]
    counts: dict[str, int]


class ShardWriter:
    """Appends shard results in input order. A result that arrives early waits on disk."""

    def __init__(self, work: WorkFolder, write: Callable[[Sequence[bytes]], None]) -> None:
        self.counts = work.record.counts
        self._work = work
        self._write = write

    @property
    def done(self) -> int:
        """The last line whose result has been appended."""
        return self.counts.get("line", 0)

    def append(self, span: Span, result: ShardResult) -> None:
        for key, count in result.counts.items():
            before = self.counts.get(key, 0)
            self.counts[key] = (before or count) if key.startswith("first_") else before + count
        self.counts["line"] = span[1] - 1
        self._write(result.parts)
        self._work.discard(_early(span))

    def set_aside(self, span: Span, result: ShardResult) -> None:
        with self._work.making(_early(span)) as file:
            write_bytes(file, msgspec.msgpack.encode(result))

    def has_aside(self, span: Span) -> bool:
        return self._work.has(_early(span))

    def aside(self, span: Span) -> ShardResult:
        data = (self._work.path / _early(span)).read_bytes()
        return msgspec.msgpack.decode(data, type=ShardResult)


def _early(span: Span) -> str:
    return f"early/{span[0]}-{span[1]}"


@contextmanager
def open_shard_writer(outputs: Sequence[StrPath], fingerprint: str | None) -> Iterator[ShardWriter]:
    """Continue interrupted outputs of the same `fingerprint`, or else start afresh."""
    if not outputs or any(map(is_stream, outputs)):
        yield from _streaming(outputs)
        return
    names = [f"output{number or ''}" for number in range(len(outputs))]
    with shard_folder(outputs[0], names, fingerprint) as work:
        yield ShardWriter(work, lambda parts: work.append(dict(zip(names, parts, strict=True))))
        # The first output is published last, so once it exists the others do too.
        work.publish(dict(zip(names[::-1], outputs[::-1], strict=True)))


@contextmanager
def shard_folder(
    output: StrPath, names: Sequence[str], fingerprint: str | None
) -> Iterator[WorkFolder]:
    """A folder with the growing pieces `names` of an interrupted run, or else with empty ones.

    It lies beside `output`, unless that is a stream, and is deleted after success.
    """
    with ExitStack() as stack:
        if is_stream(output):
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        else:
            folder = stack.enter_context(locked_until_done(partial_folder(output), output))
            stack.enter_context(naming_failures(output))
        with suppress(OSError):
            folder.chmod(0o700)  # the files in it may be about to replace private ones
        work = WorkFolder(folder, fingerprint)
        if not all(map(work.rewind, names)):
            if (folder / names[0]).exists():
                log.info(f"The unfinished {output} cannot be continued, so it is made anew.")
            work.restart()
        work.append(dict.fromkeys(names, b""))
        yield work


def _streaming(outputs: Sequence[StrPath]) -> Iterator[ShardWriter]:
    """Write straight to the outputs. A pipe cannot be rewound, so the run is not resumable."""
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        streams = [stack.enter_context(atomic_binary(output)) for output in outputs]

        def write(parts: Sequence[bytes]) -> None:
            for output, stream, part in zip(outputs, streams, parts, strict=True):
                with naming_failures(output):
                    stream.write(part)
                    stream.flush()

        yield ShardWriter(WorkFolder(Path(folder), None), write)
