"""Sorting more records than fit in memory: sorted runs in one file, merged a block at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.ragged import Integers

SortRecords = NDArray[np.void]
"""A structured array. Its leading fields are big-endian, so that byte order is numeric order."""


@dataclass
class _Run:
    """The records of a sorted run that are still to be merged, counted from the file's start."""

    start: int
    end: int


class DiskSorter:
    """Sorts by the fields up to and including `last_key`, holding about `capacity` records.

    Records with equal keys are merged into one, whose `counts` field is the sum of theirs.
    """

    def __init__(self, file: IO[bytes], dtype: np.dtype[np.void], last_key: str, capacity: int):
        self._file = file
        self._dtype = dtype
        self._last_key = last_key
        self._capacity = capacity
        self._waiting: list[SortRecords] = []
        self._runs: list[_Run] = []

    def add(self, records: SortRecords) -> None:
        self._waiting.append(records)
        if sum(map(len, self._waiting)) >= self._capacity:
            self._write_run()

    def sorted_blocks(self) -> Iterator[SortRecords]:
        """Yield all the added records in sorted order. Call this once, after the last `add`."""
        self._write_run()
        while runs := [run for run in self._runs if run.start < run.end]:
            yield self._combined(self._next_blocks(runs))

    def _next_blocks(self, runs: list[_Run]) -> list[SortRecords]:
        """Take from the head of each run the records that no unread record can precede."""
        heads = [self._read(run, max(1, self._capacity // len(runs))) for run in runs]
        keys = [sort_keys(head, self._last_key) for head in heads]
        bound = min(run_keys[-1] for run_keys in keys)
        blocks = []
        for run, head, run_keys in zip(runs, heads, keys, strict=True):
            count = int(np.searchsorted(run_keys, bound, side="right"))
            blocks.append(head[:count])
            run.start += count
        return blocks

    def _read(self, run: _Run, count: int) -> SortRecords:
        size = self._dtype.itemsize
        self._file.seek(run.start * size)
        return np.frombuffer(self._file.read(min(count, run.end - run.start) * size), self._dtype)

    def _write_run(self) -> None:
        if any(map(len, self._waiting)):
            records = self._combined(self._waiting)
            start = self._runs[-1].end if self._runs else 0
            self._file.write(records.data)
            self._runs.append(_Run(start, start + len(records)))

    def _combined(self, parts: list[SortRecords]) -> SortRecords:
        """One sorted array with distinct keys. `parts` is emptied, to free its memory early."""
        records = _joined(parts)
        parts.clear()
        records = records.take(np.argsort(sort_keys(records, self._last_key), kind="stable"))
        starts = group_starts(records, self._last_key)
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
            records = _joined([*rest, block[start : start + size]])
            last_group = group_starts(records, last_key)[-1]
            rest = [records[last_group:]]
            if last_group:
                yield records[:last_group]
    yield from rest


def _joined(parts: list[SortRecords]) -> SortRecords:
    """Concatenate as plain bytes: numpy would turn big-endian fields to the machine's order."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)
