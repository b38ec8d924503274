"""Parsing and rewriting a phrase table thousands of lines at a time, with compiled code."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import compiled
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import StrPath
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.hashing import CODEC, first_occurrences
from moses_bridge.core.ragged import Integers, Mask, Ragged, Reals
from moses_bridge.core.scoring import Scores
from moses_bridge.formats.table.phrase_table import (
    LOG_FLOOR,
    MOST_FIELDS,
    EntryParser,
    open_table,
    refuse_unusable_scores,
)
from moses_bridge.formats.tokens import Tokens
from moses_bridge.io.blocks import Block, recut
from moses_bridge.io.reading import ReadOptions

Bytes = NDArray[np.uint8]
SOURCE, TARGET, SCORES = range(3)

_LF, _CR = b"\n\r"
_BLOCK_SIZE = 1 << 20
_LOG_CEILING = 88.0  # above about 88.7, Moses's float32 is infinite


@dataclass(frozen=True, eq=False)
class TableRows:
    """The entries of a block. `lines` holds their line numbers."""

    lines: Integers
    pairs: PairBatch
    _data: Bytes
    _bounds: Integers  # [rows, 3]: where a line starts, where its scores end, and where it ends

    @classmethod
    def parse(cls, block: Block, parser: EntryParser) -> tuple[Self, list[int]]:
        """The entries, and the numbers of the blank lines. `parser` has seen the first entry.

        A negative or infinite score is refused.
        """
        tokens = Tokens(block, fields=3)
        is_entry, _ = usual_scores(tokens, SCORES, parser.columns, parser.options.max_words)
        for row in np.flatnonzero(~is_entry | may_be_no_phrase_pair(tokens)).tolist():
            text = tokens.text[tokens.bounds[row] : tokens.bounds[row + 1] - 1].decode(*CODEC)
            if entry := parser.parse(block.start + row, text):
                refuse_unusable_scores(entry.scores, parser.path, entry.line)
            is_entry[row] = entry is not None
        rows = np.flatnonzero(is_entry)
        score_ends = tokens.stops[tokens.firsts[SCORES, rows] + parser.columns - 1]
        score_ends -= tokens.data[score_ends - 1] == _CR
        bounds = np.column_stack([tokens.bounds[rows], score_ends, tokens.bounds[rows + 1]])
        pairs = PairBatch(_phrases(tokens, SOURCE, rows), _phrases(tokens, TARGET, rows))
        return cls(tokens.lines[rows], pairs, tokens.data, bounds), tokens.lines[~is_entry].tolist()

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
        spliced = _splice(self._data, self._bounds, np.frombuffer(additions, np.uint8))
        return spliced.tobytes().decode(*CODEC)


def read_rows(path: StrPath, options: ReadOptions) -> Iterator[TableRows]:
    """The entries of `read_table`, many at a time, and without its warnings."""
    first, blocks = open_table(path, options.silent())
    parser = EntryParser(path, options, first)
    return (TableRows.parse(block, parser)[0] for block in recut(blocks, _BLOCK_SIZE))


def usual_scores(tokens: Tokens, field: int, columns: int, max_words: int) -> tuple[Mask, Reals]:
    """Which rows have short phrases and then plain scores in `field`, and the scores of those.

    The other rows are left to a parser of single lines, which accepts them or names their fault.
    """
    is_usual = tokens.lengths[field] == columns
    is_usual &= tokens.lengths[:field].max(axis=0) <= max_words
    scores = tokens.numbers(tokens.firsts[field, is_usual, None] + np.arange(columns))
    are_usable = (scores >= 0) & (scores <= LARGEST_NUMBER)
    if are_usable.all():
        return is_usual, scores
    is_kept = are_usable.all(axis=1)
    is_usual[is_usual.copy()] = is_kept
    return is_usual, scores[is_kept]


def may_be_no_phrase_pair(tokens: Tokens) -> Mask:
    """The rows that may be syntax rules, or several entries joined by CRs."""
    is_doubtful = tokens.field_counts > MOST_FIELDS
    rows = np.flatnonzero(tokens.lengths[SOURCE])
    source_ends = tokens.stops[tokens.firsts[TARGET, rows] - 1]
    is_doubtful[rows] |= tokens.data[source_ends - 1] == ord("]")
    return is_doubtful


def _phrases(tokens: Tokens, field: int, rows: Integers) -> EncodedText:
    numbers, bounds = tokens.field(field, rows)
    firsts, ids = first_occurrences(tokens.hashes(numbers))
    distinct = numbers[firsts]
    spans = zip(tokens.starts[distinct].tolist(), tokens.stops[distinct].tolist(), strict=True)
    words = [tokens.text[start:stop].decode(*CODEC) for start, stop in spans]
    return EncodedText(words, Ragged(ids, np.diff(bounds)))


@compiled
def _splice(data: Bytes, bounds: Integers, additions: Bytes) -> Bytes:
    """The lines at `bounds`, each with the next line of `additions` after its last score."""
    output = np.empty(len(data) + len(additions), np.uint8)
    size = added = 0
    for line in range(len(bounds)):
        end = added
        while additions[end] != _LF:
            end += 1
        size = _copy(data, bounds[line, 0], bounds[line, 1], output, size)
        size = _copy(additions, added, end, output, size)
        size = _copy(data, bounds[line, 1], bounds[line, 2], output, size)
        added = end + 1
    return output[:size]


@compiled
def _copy(source: Bytes, start: int, end: int, output: Bytes, size: int) -> int:
    for offset in range(end - start):
        output[size + offset] = source[start + offset]
    return size + end - start
