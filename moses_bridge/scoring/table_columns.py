"""Streaming a phrase table through scorers, each feature becoming a new column."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moses_bridge.core.errors import RunError, StrPath
from moses_bridge.core.ragged import Mask
from moses_bridge.core.scoring import Scorer, score_all
from moses_bridge.formats.table.factors import Factors, first_factor
from moses_bridge.formats.table.phrase_table import LOG_FLOOR, Entry, EntryParser
from moses_bridge.formats.table.source_filter import SourceFilter, unusable_table
from moses_bridge.formats.table.table_rows import TableRows
from moses_bridge.io.blocks import Block, recut
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, warn_of_blank_lines
from moses_bridge.io.writing import as_member
from moses_bridge.sharding.placement import Resources
from moses_bridge.sharding.shard_writer import ShardResult, ShardWriter
from moses_bridge.sharding.shards import Shard, run_shards

# In characters: about 9,000 lines, which fill a CPU's batches and keep memory flat.
SHARD_SIZE, GPU_SHARD_SIZE = 1 << 20, 1 << 22


class TableCounts(NamedTuple):
    pairs: int
    at_floor: int
    """How many new scores were raised to the lowest score that Moses uses."""
    pairs_per_second: float


@dataclass(frozen=True)
class ColumnWork:
    """Parses, filters, scores, rewrites and compresses one block of a table."""

    table: str
    first: Entry
    options: ReadOptions
    factors: Factors
    usable: SourceFilter | None
    scorers: Sequence[Scorer]
    output: StrPath

    def __call__(self, content: Block) -> ShardResult:
        rows, blanks = TableRows.parse(content, EntryParser(self.table, self.options, self.first))
        if self.usable:
            rows = rows.select(usable_rows(rows, self.usable))
        scores = score_all(self.scorers, self.factors.pairs(rows.pairs, rows.lines, self.table))
        if np.isnan(scores).any():
            line = rows.lines[np.isnan(scores).any(1).argmax()]
            raise RunError(f"{self.table}:{line}: a model's score for this pair is not a number")
        counts = {
            "pairs": len(scores),
            "at_floor": int((scores <= LOG_FLOOR).sum()),
            "blanks": len(blanks),
            "first_blank": min(blanks, default=0),
        }
        text = rows.with_scores(scores)
        return ShardResult([as_member(text, self.output, self.options.output_encoding)], counts)


def usable_rows(rows: TableRows, usable: SourceFilter) -> Mask:
    """Mark the rows whose source phrase passes the filter, comparing first factors only."""
    return usable.contains(rows.pairs.sources.respelled(first_factor))


def add_columns(
    blocks: Iterable[Block],
    work: ColumnWork,
    resources: Resources,
    writer: ShardWriter,
    lines: int | None,
) -> TableCounts:
    """Score the lines that `writer` does not hold yet. `lines` is for the progress bar."""
    size = SHARD_SIZE if resources.device == "cpu" else GPU_SHARD_SIZE
    counts = writer.counts
    started, earlier_pairs = time.monotonic(), counts.get("pairs", 0)
    shards = (Shard((b.start, b.end), b) for b in recut(blocks, size, writer.done))
    with progress("Scoring", "lines", lines, writer.done) as bar:
        run_shards(work, shards, resources.executor(), writer, bar.update)
    if not counts["pairs"]:
        raise unusable_table(work.table)
    blanks, first_blank = counts.get("blanks", 0), counts.get("first_blank", 0)
    warn_of_blank_lines(work.table, blanks, first_blank, work.options)
    speed = (counts["pairs"] - earlier_pairs) / (time.monotonic() - started)
    return TableCounts(counts["pairs"], counts["at_floor"], speed)
