"""An output written piece by piece, which a rerun continues after a kill or a full disk."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from moses_bridge.errors import InputError, StrPath
from moses_bridge.locking import exclusive
from moses_bridge.writing import atomic_binary, compressed, is_stream, naming_failures

Counts = dict[str, int]


class _Journal(msgspec.Struct):
    """How much of the partial file is sound, and the caller's counts at that point."""

    format: int
    fingerprint: str | None
    size: int
    counts: Counts


class PiecewiseOutput:
    """`counts` are those given with the last piece that survived; empty on a fresh start."""

    def __init__(
        self, stream: IO[bytes], name: StrPath, counts: Counts, commit: Callable[[Counts], None]
    ) -> None:
        self.counts = counts
        self._stream = stream
        self._name = name
        self._commit = commit

    def append(self, data: bytes, counts: Counts) -> None:
        """Each piece is compressed on its own: concatenated members are one valid archive."""
        with compressed(self._stream, self._name) as member:
            member.write(data)
        self._stream.flush()
        self._commit(counts)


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
def resumable_output(path: StrPath, fingerprint: str | None) -> Iterator[PiecewiseOutput]:
    """Continue an interrupted output of the same `fingerprint`, or else start afresh."""
    if is_stream(path):
        with atomic_binary(path) as stream:
            yield PiecewiseOutput(stream, path, {}, lambda counts: None)
        return
    with work_folder(path) as folder, naming_failures(path):
        partial, journal_file = folder / "output", folder / "journal.json"
        journal = _read_journal(journal_file, partial, fingerprint)
        with partial.open("ab") as stream:
            stream.truncate(journal.size)

            def commit(counts: Counts) -> None:
                os.fsync(stream.fileno())
                with atomic_binary(journal_file) as file:
                    size = partial.stat().st_size
                    file.write(msgspec.json.encode(_Journal(1, fingerprint, size, counts)))

            commit(journal.counts)
            yield PiecewiseOutput(stream, path, journal.counts, commit)
        partial.replace(Path(path).resolve())


def _read_journal(file: Path, partial: Path, fingerprint: str | None) -> _Journal:
    try:
        journal = msgspec.json.decode(file.read_bytes(), type=_Journal)
        is_ours = fingerprint and journal.format == 1 and journal.fingerprint == fingerprint
        if is_ours and partial.stat().st_size >= journal.size:
            return journal
    except (FileNotFoundError, msgspec.DecodeError):
        pass
    return _Journal(1, fingerprint, 0, {})
