"""Outputs written shard by shard, which a rerun continues after a kill or a full disk."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import msgspec

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.work_folder import exclusive
from moses_bridge.io.writing import atomic_binary, is_stream, naming_failures

Counts = dict[str, int]
"""Added up over the shards, except that a name beginning `first_` keeps its first value."""
Span = tuple[int, int]
"""A shard's first line, and the line after its last."""


class Result(msgspec.Struct):
    """What became of one shard: the bytes to append to each output, and some counts."""

    parts: list[bytes]
    counts: Counts


class _Journal(msgspec.Struct):
    """How much of each partial file is sound, and the counts at that point."""

    format: int
    fingerprint: str | None
    size: int
    counts: Counts
    further_sizes: list[int] = []


class Ledger:
    """Appends results in the input's order, and keeps on disk those that are finished early."""

    def __init__(
        self,
        names: Sequence[StrPath],
        streams: Sequence[IO[bytes]],
        early: Path,
        counts: Counts,
        commit: Callable[[Counts], None],
    ) -> None:
        self._names = names
        self.counts = dict(counts)
        self._streams = streams
        self._early = early
        self._commit = commit

    @property
    def done(self) -> int:
        """The last line whose result has been appended."""
        return self.counts.get("line", 0)

    def append(self, span: Span, result: Result) -> None:
        for name, stream, part in zip(self._names, self._streams, result.parts, strict=True):
            with naming_failures(name):
                stream.write(part)
                stream.flush()
        for key, count in result.counts.items():
            before = self.counts.get(key, 0)
            self.counts[key] = (before or count) if key.startswith("first_") else before + count
        self.counts["line"] = span[1] - 1
        self._commit(self.counts)
        self._file(span).unlink(missing_ok=True)

    def set_aside(self, span: Span, result: Result) -> None:
        with naming_failures(self._early):
            _store(self._file(span), msgspec.msgpack.encode(result))

    def has_aside(self, span: Span) -> bool:
        return self._file(span).exists()

    def aside(self, span: Span) -> Result:
        return msgspec.msgpack.decode(self._file(span).read_bytes(), type=Result)

    def _file(self, span: Span) -> Path:
        return self._early / f"{span[0]}-{span[1]}"


@contextmanager
def work_folder(output: StrPath) -> Iterator[Path]:
    """A hidden folder beside `output`, for one process at a time. Only interruptions leave it."""
    final = Path(output).resolve()
    folder = final.with_name(f".{final.name}.partial")
    with exclusive(folder, output):
        try:
            yield folder
        except InputError:
            shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def open_ledger(outputs: Sequence[StrPath], fingerprint: str | None) -> Iterator[Ledger]:
    """Continue interrupted outputs of the same `fingerprint`, or else start afresh."""
    with ExitStack() as stack:
        if outputs and not any(map(is_stream, outputs)):
            yield stack.enter_context(_journalled(outputs, fingerprint))
        else:
            streams = [stack.enter_context(atomic_binary(output)) for output in outputs]
            early = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            yield Ledger(outputs, streams, early, {}, lambda counts: None)


@contextmanager
def _journalled(outputs: Sequence[StrPath], fingerprint: str | None) -> Iterator[Ledger]:
    """All partial files lie beside the first output, so that one journal can vouch for them."""
    with work_folder(outputs[0]) as folder, naming_failures(outputs[0]), ExitStack() as stack:
        partials = [folder / f"output{number or ''}" for number in range(len(outputs))]
        journal_file, early = folder / "journal.json", folder / "early"
        journal = _read_journal(journal_file, partials, fingerprint)
        if journal is None:
            journal_file.unlink(missing_ok=True)
            shutil.rmtree(early, ignore_errors=True)
            journal = _Journal(1, fingerprint, 0, {}, [0] * len(partials[1:]))
        early.mkdir(exist_ok=True)
        streams = [stack.enter_context(partial.open("ab")) for partial in partials]
        for stream, size in zip(streams, [journal.size, *journal.further_sizes], strict=True):
            stream.truncate(size)

        def commit(counts: Counts) -> None:
            for stream in streams:
                os.fsync(stream.fileno())
            size, *further = (partial.stat().st_size for partial in partials)
            entry = _Journal(1, fingerprint, size, counts, further)
            _store(journal_file, msgspec.json.encode(entry))

        commit(journal.counts)
        yield Ledger(outputs, streams, early, journal.counts, commit)
        stack.close()
        for output, partial in zip(outputs[1:], partials[1:], strict=True):
            with partial.open("rb") as source, atomic_binary(output) as target:
                shutil.copyfileobj(source, target)  # it may belong on another file system
        partials[0].replace(Path(outputs[0]).resolve())


def _read_journal(file: Path, partials: Sequence[Path], fingerprint: str | None) -> _Journal | None:
    try:
        journal = msgspec.json.decode(file.read_bytes(), type=_Journal)
        sizes = zip(partials, [journal.size, *journal.further_sizes], strict=True)
        is_ours = fingerprint and journal.format == 1 and journal.fingerprint == fingerprint
        if is_ours and all(partial.stat().st_size >= size for partial, size in sizes):
            return journal
    except (FileNotFoundError, msgspec.DecodeError):
        pass
    return None


def _store(file: Path, data: bytes) -> None:
    """Write a work file whole or not at all."""
    unfinished = file.with_name("unfinished")
    with unfinished.open("wb") as stream:
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())
    unfinished.replace(file)
