"""Writing only the best share of a scored table, without holding the table in memory.

Whether a line is among the best is known only when all are scored. So the whole scored table goes
to a work folder first, where one pass over it ranks the lines and another copies the chosen ones.
"""

import logging
import struct
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from pathlib import Path
from typing import IO, NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.blocks import Block
from moses_bridge.io.progress import counted
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.streams import is_stream
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines
from moses_bridge.scoring.line_merit import Evidence, ScoredColumns, merit, read_evidence
from moses_bridge.scoring.reordering_cuts import ReorderingCut
from moses_bridge.scoring.table_columns import ColumnWork, TableCounts, add_columns
from moses_bridge.sharding.placement import Resources
from moses_bridge.sharding.shard_writer import ShardWriter, shard_folder

log = logging.getLogger(__name__)

_SCORED = "scored.gz"
_LEVEL = struct.Struct("i")
_LEVELS_PER_UNIT = 1000  # merits are rounded, so that counting the lines at each takes little room


class KeptLines(NamedTuple):
    """How many of a table's `lines` were `kept` in the file `path`."""

    path: Path
    kept: int
    lines: int


def check_share(share: float) -> None:
    if not 0 < share <= 1:
        cure = "For a fifth of the table, give 0.2."
        raise InputError(f"--keep must be above 0 and at most 1, not {share}", cure=cure)


class LineChoice:
    """Chooses each source word's best line, then the best of the others until `share` is reached.

    Of lines that tie, the earlier ones win. `scratch` is an empty file, to hold four bytes a line.
    """

    def __init__(
        self, lines: Iterable[tuple[Evidence, float]], share: float, scratch: IO[bytes]
    ) -> None:
        self._scratch = scratch
        self._sizes: Counter[int] = Counter()
        best: dict[Words, tuple[bool, int, int]] = {}
        for row, (line, value) in enumerate(lines):
            level = round(value * _LEVELS_PER_UNIT)
            scratch.write(_LEVEL.pack(level))
            self._sizes[level] += 1
            if len(line.source) == 1:
                rank = bool(line.target), level, -row  # deleting a word does not translate it
                best[line.source] = max(rank, best.get(line.source, rank))
        self.lines = self._sizes.total()
        self.wanted = max(1, round(share * self.lines))
        self.kept = max(self.wanted, len(best))
        self._reserved = {-negated_row for _, _, negated_row in best.values()}
        self._sizes.subtract(level for _, level, _ in best.values())

    def __iter__(self) -> Iterator[bool]:
        """For each line, whether it is kept."""
        lowest, room = self._lowest_level()
        self._scratch.seek(0)
        for row in range(self.lines):
            (level,) = _LEVEL.unpack(self._scratch.read(_LEVEL.size))
            if row in self._reserved or level > lowest:
                yield True
            elif level == lowest and room:
                room -= 1
                yield True
            else:
                yield False

    def _lowest_level(self) -> tuple[int, int]:
        """The level at which the share is full, and how many of that level's lines fit in."""
        room = self.kept - len(self._reserved)
        for level in sorted(self._sizes, reverse=True):
            if self._sizes[level] >= room:
                break
            room -= self._sizes[level]
        return level, room


@dataclass(frozen=True)
class Pruning:
    """Keeps `share` of a phrase table, and cuts its reordering tables to match."""

    share: float
    columns: ScoredColumns
    reorderings: Sequence[ReorderingCut]

    def add_columns(
        self,
        blocks: Iterable[Block],
        work: ColumnWork,
        resources: Resources,
        fingerprint: str | None,
        lines: int | None,
    ) -> tuple[TableCounts, list[KeptLines]]:
        """Score the table and write its best lines. It is the first of the kept tables."""
        with shard_folder(work.output, [_SCORED], fingerprint) as folder:
            writer = ShardWriter(folder, lambda parts: folder.append({_SCORED: parts[0]}))
            counts = add_columns(blocks, replace(work, output=_SCORED), resources, writer, lines)
            return counts, self._write(folder, work.output, work.options)

    def _write(self, folder: WorkFolder, output: StrPath, options: ReadOptions) -> list[KeptLines]:
        # The new columns must not push a line over the limit that it has just passed.
        reading = ReadOptions(options.output_encoding, 2 * max(options.max_words, 1000), False)
        scored = partial(_lines, folder.path / _SCORED, reading)
        destinations: dict[str, StrPath] = {}

        def write(path: StrPath, text: Iterable[str]) -> None:
            if is_stream(path):
                write_lines(path, text, reading.encoding)
                return
            name = f"kept{len(destinations)}{Path(path).suffix}"
            destinations[name] = path
            with folder.making(name) as file:
                write_lines(file, text, reading.encoding)

        with tempfile.TemporaryFile(dir=folder.path) as scratch:
            choice = self._choose(scored, scratch)
            write(output, compress(scored("Pruning"), choice))
            results = [KeptLines(Path(output), choice.kept, choice.lines)]
            for cut in self.reorderings:
                sizes: Counter[str] = Counter()
                write(cut.output, cut.lines(compress(scored("Matching"), choice), sizes))
                results.append(KeptLines(cut.output, sizes["kept"], sizes["lines"]))
        folder.publish(dict(reversed(destinations.items())))
        return results

    def _choose(self, scored: Callable[[str], Iterator[str]], scratch: IO[bytes]) -> LineChoice:
        evidence = read_evidence(scored("Ranking"), self.columns)
        choice = LineChoice(((line, merit(line)) for line in evidence), self.share, scratch)
        if choice.kept > choice.wanted:
            log.warning(
                f"--keep {self.share:g} allows {choice.wanted:,} line(s), but one translation for "
                f"each source word takes {choice.kept:,}. Those are kept, and no others."
            )
        return choice


def _lines(path: Path, options: ReadOptions, activity: str) -> Iterator[str]:
    return (line for _, line in counted(read_lines(path, options, keep_cr=True), activity, "lines"))
