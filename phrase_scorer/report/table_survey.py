"""Sampling a phrase table's pairs and frequent sources for the report, in bounded memory."""

import heapq
import math
import random
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, Words
from moses_bridge.formats.table.factors import first_factors
from moses_bridge.formats.table.phrase_table import LOG_FLOOR, Entry, read_table
from moses_bridge.io.progress import counted
from moses_bridge.io.reading import ReadOptions

_PAIRS, _SOURCES, _TARGETS, _EXAMPLES = 3000, 1000, 200, 6
_LONG = 3  # words


class Scored(NamedTuple):
    source: Words
    target: Words
    log_score: float


class Group(NamedTuple):
    """A source phrase, how often it was seen, and its best lines by the table's score."""

    source: Words
    seen: float
    lines: list[Scored]


class _Largest:
    """Keeps the `size` items with the largest keys. On a tie, the earlier item wins."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._heap: list[tuple[float, int, Any]] = []
        self._offered = 0

    def offer(self, key: float, item: object) -> None:
        self._offered += 1
        push = heapq.heappush if len(self._heap) < self._size else heapq.heappushpop
        push(self._heap, (key, -self._offered, item))

    def items(self) -> list[Any]:
        return [item for *_, item in sorted(self._heap, reverse=True)]


@dataclass(frozen=True)
class TableSurvey:
    column: int
    pairs: list[Scored]
    """A uniform sample."""
    frequent: list[Group]
    """The most frequent sources of two words or more."""
    examples: list[Group]
    """Long sources: the most frequent, then some rare ones, as in Cho's Table 2."""

    @classmethod
    def read(
        cls, path: StrPath, options: ReadOptions, column: int | None, inverse: bool, seed: int
    ) -> Self:
        """By default the column is Moses's p(t|s), or p(s|t) to go with an inverse model."""
        columns = len(next(read_table(path, options.silent())).scores)
        if column is None:
            column = 2 if columns >= 4 and not inverse else 0
        if not 0 <= column < columns:
            raise InputError(f"no column {column}: there are {columns}, counted from 0", path)
        draw = random.Random(seed).random
        pairs, frequent, common, rare = map(_Largest, (_PAIRS, _SOURCES, _EXAMPLES, _EXAMPLES))
        entries = counted(read_table(path, options), "Reading", "lines")
        for source, lines in groupby(entries, lambda entry: entry.source):
            group = _group(first_factors(source), lines, column, pairs, draw)
            words = sum(word[0].isalnum() for word in source)  # punctuation makes dull examples
            frequent.offer(group.seen if words > 1 else -1 / group.seen, group)
            common.offer(group.seen if words >= _LONG else -1 / group.seen, group)
            if words >= _LONG and len(group.lines) > 2:
                rare.offer(draw() - group.seen, group)
        examples = {group.source: group for group in (*common.items(), *rare.items())}
        return cls(column, pairs.items(), frequent.items(), list(examples.values()))


def _group(
    source: Words, entries: Iterable[Entry], column: int, sample: _Largest, draw: Any
) -> Group:
    lines, count, stated = _Largest(_TARGETS), 0, 0.0
    for entry in entries:
        score = float(entry.fields[2].split()[column])
        log_score = min(max(math.log(score), LOG_FLOOR), -LOG_FLOOR) if score > 0 else LOG_FLOOR
        line = Scored(source, first_factors(entry.target), log_score)
        lines.offer(log_score, line)
        sample.offer(draw(), line)
        count, stated = count + 1, stated or _source_count(entry)
    return Group(source, stated or count, lines.items())


def _source_count(entry: Entry) -> float:
    """The second number of the counts field, in a table that has one."""
    counts = entry.fields[4].split() if len(entry.fields) > 4 else []
    is_stated = len(counts) > 1 and NUMBER.fullmatch(counts[1]) and 0 < float(counts[1]) < math.inf
    return float(counts[1]) if is_stated else 0.0
