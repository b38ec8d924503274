"""Parsing and rewriting a phrase table thousands of lines at a time, with compiled code."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import StrPath
from moses_bridge.core.hashing import CODEC
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.core.scoring import Scores
from moses_bridge.formats.table.phrase_table import (
    LOG_FLOOR,
    EntryParser,
    open_table,
    refuse_unusable_scores,
)
from moses_bridge.formats.table.table_scan import Bytes, number_words, scan, splice
from moses_bridge.io.blocks import Block, recut
from moses_bridge.io.reading import ReadOptions

_BLOCK_SIZE = 1 << 20
_LOG_CEILING = 88.0  # above about 88.7, Moses's float32 is infinite


@dataclass(frozen=True, eq=False)
class TableRows:
    """The entries of a block. `lines` holds their line numbers."""

    lines: Integers
    pairs: PairBatch
    _data: Bytes
    _bounds: Integers

    @classmethod
    def parse(cls, block: Block, parser: EntryParser) -> tuple[Self, list[int]]:
        """The entries, and the numbers of the blank lines. `parser` has seen the first entry.

        A negative or infinite score is refused.
        """
        raw = block.text.encode(*CODEC)
        data, count = np.frombuffer(raw, np.uint8), block.end - block.start
        max_words = min(parser.options.max_words, len(raw))
        bounds, lengths, spans, doubtful = scan(data, count, parser.columns, max_words)
        lines = np.arange(block.start, block.end)
        is_entry = np.ones(count, bool)
        for row in np.flatnonzero(doubtful).tolist():
            text = raw[bounds[row, 0] : bounds[row, 2] - 1].decode(*CODEC)
            if entry := parser.parse(block.start + row, text):
                refuse_unusable_scores(entry.scores, parser.path, entry.line)
            is_entry[row] = entry is not None

        def side(index: int) -> EncodedText:
            ids, distinct = number_words(data, spans[index, : lengths[index].sum()])
            words = [raw[start:end].decode(*CODEC) for start, end in distinct.tolist()]
            return EncodedText(words, Ragged(ids, lengths[index]))

        rows = cls(lines, PairBatch(side(0), side(1)), data, bounds)
        return rows.select(is_entry), lines[~is_entry].tolist()

    def select(self, kept: Mask) -> Self:
        if kept.all():
            return self
        return replace(
            self, lines=self.lines[kept], pairs=self.pairs.select(kept), _bounds=self._bounds[kept]
        )

    def text(self, row: int) -> str:
        """A line without its LF."""
        start, _, end = self._bounds[row]
        return self._data[start : end - 1].tobytes().decode(*CODEC)

    def with_scores(self, log_scores: Scores) -> str:
        """The lines with new columns after their last score, and all else untouched.

        Natural logs are written as the probabilities that Moses reads: never 0, never infinite.
        """
        rows, columns = log_scores.shape
        values = np.exp(log_scores.clip(LOG_FLOOR, _LOG_CEILING)).ravel().tolist()
        additions = (b" %.6g" * columns + b"\n") * rows % tuple(values)
        spliced = splice(self._data, self._bounds, np.frombuffer(additions, np.uint8))
        return spliced.tobytes().decode(*CODEC)


def read_rows(path: StrPath, options: ReadOptions) -> Iterator[TableRows]:
    """The entries of `read_table`, many at a time, and without its warnings."""
    first, blocks = open_table(path, options.silent())
    parser = EntryParser(path, options, first)
    return (TableRows.parse(block, parser)[0] for block in recut(blocks, _BLOCK_SIZE))
