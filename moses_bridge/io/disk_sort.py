"""Sorting more records than fit in memory: sorted runs in one file, merged a block at a time."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.arguments import check_range
from moses_bridge.core.ragged import Integers

SortRecords = NDArray[Any]
"""A structured array. Its leading fields are big-endian, so that byte order is numeric order."""

DEFAULT_SORT_MEMORY = 256  # MiB
# Two sorts may be at work at once, each with a few copies of the records that it holds.
_COPIES = 6


def sort_bytes(sort_memory: int) -> int:
    """The option `sort_memory`, which is in MiB, as bytes."""
    check_range("sort_memory", sort_memory, 1, 1 << 20)
    return sort_memory << 20


class RecordFile:
    """An array on disk, which grows at its end."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._dtype: np.dtype[Any] = np.dtype(np.uint8)
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, records: SortRecords) -> None:
        self._dtype = records.dtype
        self._file.seek(self._length * records.itemsize)
        self._file.write(np.ascontiguousarray(records).data)
        self._length += len(records)

    def read(self, start: int, count: int) -> SortRecords:
        self._file.seek(start * self._dtype.itemsize)
        return np.frombuffer(self._file.read(count * self._dtype.itemsize), self._dtype)

    def blocks(self, size: int) -> Iterator[SortRecords]:
        return (self.read(start, size) for start in range(0, self._length, size))


class SortSpace(ExitStack):
    """Nameless files in `folder`, which last until the block ends, and sorts in `memory` bytes."""

    def __init__(self, folder: Path | None, memory: int) -> None:
        super().__init__()
        self._folder = folder
        self._memory = memory

    def _open(self) -> IO[bytes]:
        return self.enter_context(tempfile.TemporaryFile(dir=self._folder))

    def file(self, blocks: Iterable[SortRecords] = ()) -> RecordFile:
        file = RecordFile(self._open())
        for block in blocks:
            file.append(block)
        return file

    def sort(self, blocks: Iterable[SortRecords], last_key: str) -> Iterator[SortRecords]:
        """Sort by the fields up to and including `last_key`.

        If the records have `counts`, those with equal keys become one, with the sum of theirs.
        """
        with self._open() as opened:
            file, bounds, capacity = RecordFile(opened), [0], self._memory // _COPIES
            for portion in _portions(blocks, capacity):
                records_in_memory = capacity // portion[0].itemsize
                file.append(_combined(portion, last_key))
                bounds.append(len(file))
            runs = [_Run(file, start, end, last_key) for start, end in pairwise(bounds)]
            while runs := [run for run in runs if run.start < run.end]:
                # No unread record can precede the lowest of the last keys that have been read.
                bound = min(run.fill(max(1, records_in_memory // len(runs))) for run in runs)
                yield _combined([run.take(bound) for run in runs], last_key)


class _Run:
    """The records of a sorted run that are still to be merged. The first few are in memory."""

    def __init__(self, file: RecordFile, start: int, end: int, last_key: str) -> None:
        self.start, self.end = start, end
        self._file, self._last_key = file, last_key
        self._head = self._keys = file.read(start, 0)

    def fill(self, size: int) -> bytes:
        """Hold from half of `size` records to all of it, and return the last key held."""
        size = min(size, self.end - self.start)
        if 2 * len(self._head) < size:
            self._head = self._file.read(self.start, size)
            self._keys = sort_keys(self._head, self._last_key)
        return self._keys[-1]

    def take(self, bound: bytes) -> SortRecords:
        count = int(self._keys.searchsorted(bound, side="right"))
        taken, self._head, self._keys = self._head[:count], self._head[count:], self._keys[count:]
        self.start += count
        return taken


def _portions(blocks: Iterable[SortRecords], capacity: int) -> Iterator[list[SortRecords]]:
    """Consecutive blocks of about `capacity` bytes together."""
    portion, size = [], 0
    for block in filter(len, blocks):
        portion.append(block)
        size += block.nbytes
        if size >= capacity:
            yield portion
            portion, size = [], 0
    if portion:
        yield portion


def _combined(parts: list[SortRecords], last_key: str) -> SortRecords:
    """One sorted array. `parts` is emptied, to free its memory early."""
    records = joined(parts)
    parts.clear()
    records = records.take(np.argsort(sort_keys(records, last_key), kind="stable"))
    if "counts" not in (records.dtype.names or ()):
        return records
    starts = group_starts(records, last_key)
    distinct = records.take(starts)
    distinct["counts"] = np.add.reduceat(records["counts"], starts, dtype=np.uint32)
    return distinct


def sort_keys(records: SortRecords, last_key: str) -> NDArray[np.bytes_]:
    """A view of each record's bytes, from its start to the end of the field `last_key`."""
    fields: Any = records.dtype.fields
    field_type, offset = fields[last_key]
    key_type = f"S{offset + field_type.itemsize}"
    view = np.dtype({"names": ["key"], "formats": [key_type], "itemsize": records.itemsize})
    return records.view(view)["key"]


def group_starts(records: SortRecords, last_key: str) -> Integers:
    """Where each stretch of sorted records with equal keys begins."""
    keys = sort_keys(records, last_key)
    return np.flatnonzero(np.concatenate(([True], keys[1:] != keys[:-1])))


def group_sizes(starts: Integers, total: int) -> Integers:
    return np.diff(starts, append=total)


def whole_groups(blocks: Iterable[SortRecords], last_key: str, size: int) -> Iterator[SortRecords]:
    """Regroup sorted records into blocks of about `size`, keeping equal keys in one block."""
    rest: list[SortRecords] = []
    for block in blocks:
        for start in range(0, len(block), size):
            records = joined([*rest, block[start : start + size]])
            last_group = group_starts(records, last_key)[-1]
            rest = [records[last_group:]]
            if last_group:
                yield records[:last_group]
    yield from rest


def joined(parts: list[SortRecords]) -> SortRecords:
    """Concatenate as plain bytes: numpy would turn big-endian fields to the machine's order."""
    return np.concatenate([part.view(np.uint8) for part in parts if len(part)]).view(parts[0].dtype)
