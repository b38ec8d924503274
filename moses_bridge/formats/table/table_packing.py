"""Packing phrase tables and reordering tables into the arrays that `packed_tables` reads.

Rows stay in the order of the text, which need not be sorted. Only their keys are sorted in memory.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import repeat
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import USE_MOSES, InputError, StrPath
from moses_bridge.core.hashing import Hashes, first_occurrences, phrase_hashes, slice_hashes
from moses_bridge.core.ragged import Integers, Mask, spread
from moses_bridge.formats.table.packed_tables import HAS_SPARSE_FEATURES, pair_keys
from moses_bridge.formats.table.phrase_table import EntryParser, open_table, refuse_unusable_scores
from moses_bridge.formats.table.reordering_table import reordering_fields
from moses_bridge.formats.table.table_rows import (
    SCORES,
    SOURCE,
    TARGET,
    may_be_no_phrase_pair,
    usual_scores,
)
from moses_bridge.formats.tokens import Tokens, tokenised
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.index_files import NewFile, Packing, Parts
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, read_blocks, warn_of_blank_lines

_ALIGNMENT, _COUNTS, _SPARSE, _PROPERTIES = range(SCORES + 1, 7)
_MOST_LINES = 2**32 - 1


def phrase_table_packing(path: StrPath, options: ReadOptions) -> Packing:
    settings = f"phrase table, {options.encoding}"
    return Packing(path, settings, partial(_pack_phrases, path, options))


def reordering_packing(
    path: StrPath, options: ReadOptions, columns: int, has_targets: bool
) -> Packing:
    settings = f"reordering table {'fe' if has_targets else 'f'} {columns}, {options.encoding}"
    return Packing(path, settings, partial(_pack_reordering, path, options, columns, has_targets))


class _Entries(NamedTuple):
    """The rows of a block that are not blank."""

    tokens: Tokens
    rows: Integers
    scores: NDArray[np.float32]

    def phrases(self, field: int) -> Hashes:
        words, bounds = self.tokens.field(field, self.rows)
        return phrase_hashes(self.tokens.hashes(words), bounds[:-1], bounds[1:])


class _StringNumbers:
    """Numbers strings as they first appear, and keeps their text."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._text, self._bounds = bytearray(), array("q", [0])

    def of(self, text: bytes, starts: Integers, stops: Integers) -> NDArray[np.uint32]:
        hashes = slice_hashes(text, starts, stops)
        examples, inverse = first_occurrences(hashes)
        hashes = hashes[examples]
        numbers = np.array(list(map(self._numbers.get, hashes.tolist(), repeat(-1))), np.int64)
        new, known = numbers < 0, len(self._numbers)
        numbers[new] = np.arange(known, known + new.sum())
        self._numbers.update(zip(hashes[new].tolist(), numbers[new].tolist(), strict=True))
        places, bounds = spread(starts[examples[new]], stops[examples[new]])
        self._bounds.extend((len(self._text) + bounds[1:]).tolist())
        self._text += np.frombuffer(text, np.uint8)[places].data
        return numbers.astype(np.uint32)[inverse]

    def parts(self, name: str) -> Parts:
        text, bounds = np.frombuffer(self._text, np.uint8), np.asarray(self._bounds)
        return {f"{name} text": text, f"{name} bounds": bounds}


def _pack_phrases(path: StrPath, options: ReadOptions, new_file: NewFile) -> Parts:
    first, blocks = open_table(path, options)
    parser = EntryParser(path, options, first)
    layout = _LineLayout(SCORES, parser.columns, _unusual_phrases, partial(_phrase_scores, parser))
    files = {name: new_file() for name in ("scores", "words", "bounds", "alignments", "lines")}
    words, alignments, keys, run_bounds = _StringNumbers(), _StringNumbers(), array("q"), array("I")
    rows, longest = 0, np.zeros(2, np.int64)
    files["bounds"].write(np.int64(0).tobytes())
    for entries in _entries(tokenised(blocks, _PROPERTIES), layout, path, options):
        tokens, sources = entries.tokens, entries.phrases(SOURCE)
        changes = np.flatnonzero(np.diff(sources, prepend=~sources[:1]))
        keys.frombytes(sources[changes].tobytes())
        run_bounds.frombytes((rows + changes).astype(np.uint32).tobytes())
        targets, bounds = tokens.field(TARGET, entries.rows)
        files["bounds"].write((files["words"].tell() // 4 + bounds[1:]).data)
        files["words"].write(
            words.of(tokens.text, tokens.starts[targets], tokens.stops[targets]).data
        )
        files["scores"].write(entries.scores.tobytes())
        files["alignments"].write(alignments.of(tokens.text, *_alignment_text(entries)).data)
        files["lines"].write(tokens.lines[entries.rows].astype(np.uint32).data)
        rows += len(entries.rows)
        longest = np.maximum(longest, tokens.lengths[:SCORES].max(axis=1))
    run_bounds.append(rows)
    order = np.argsort(keys, kind="stable")
    runs = np.column_stack([np.asarray(run_bounds)[shift:][order] for shift in (0, 1)])
    return {
        "shape": np.array([parser.columns, *longest], np.int64),
        "keys": np.asarray(keys)[order],
        "runs": runs.ravel(),
        **files,
        **words.parts("word"),
        **alignments.parts("alignment"),
    }


def _alignment_text(entries: _Entries) -> tuple[Integers, Integers]:
    first, stop = entries.tokens.firsts[_ALIGNMENT : _ALIGNMENT + 2, entries.rows]
    stops = entries.tokens.stops[stop - 1]  # with no links, the end of the last score
    return np.where(first < stop, entries.tokens.starts[np.minimum(first, stop - 1)], stops), stops


def _unusual_phrases(tokens: Tokens) -> Mask:
    return may_be_no_phrase_pair(tokens) | (tokens.lengths[_SPARSE] > 0)


def _phrase_scores(parser: EntryParser, line: NumberedLine) -> list[float] | None:
    """A line that the decoder cannot use is kept, and refused only when a sentence needs it."""
    entry = parser.parse(*line)
    if entry and "".join(entry.fields[_SPARSE:_PROPERTIES]).strip(" \t\r"):
        return [HAS_SPARSE_FEATURES] * parser.columns
    return entry.scores if entry else None


def _pack_reordering(
    path: StrPath, options: ReadOptions, columns: int, has_targets: bool, new_file: NewFile
) -> Parts:
    def parse(line: NumberedLine) -> list[float] | None:
        number, text = line
        if not text.strip(" \t\r"):
            return None
        *phrases, numbers = reordering_fields(line, columns, has_targets, path)
        for phrase in phrases:
            options.words(phrase, path, number)
        values = list(map(float, numbers.split()))
        refuse_unusable_scores(values, path, number)
        return values

    fields, keys, scores = 2 + has_targets, array("q"), new_file()
    layout = _LineLayout(fields - 1, columns, lambda tokens: tokens.field_counts != fields, parse)
    for entries in _entries(tokenised(read_blocks(path, options), fields), layout, path, options):
        targets = entries.phrases(TARGET) if has_targets else None
        keys.frombytes(pair_keys(entries.phrases(SOURCE), targets).tobytes())
        scores.write(entries.scores.tobytes())
    rows = np.argsort(keys, kind="stable").astype(np.uint32)
    return {"keys": np.asarray(keys)[rows], "rows": rows, "scores": scores}


class _LineLayout(NamedTuple):
    score_field: int
    columns: int
    unusual: Callable[[Tokens], Mask]
    parse: Callable[[NumberedLine], list[float] | None]  # an unusual line's scores; None if blank


def _entries(
    blocks: Iterable[Tokens], layout: _LineLayout, path: StrPath, options: ReadOptions
) -> Iterator[_Entries]:
    """Check every line. Those that are not plainly right go through `layout.parse`."""
    lines = blanks = first_blank = 0
    with progress(f"Reading {path}", "lines") as counter:
        for tokens in blocks:
            if (lines := int(tokens.lines[-1])) > _MOST_LINES:
                raise InputError(f"the table has over {_MOST_LINES:,} lines", path, cure=USE_MOSES)
            is_entry, scores = usual_scores(
                tokens, layout.score_field, layout.columns, options.max_words
            )
            is_plain = ~layout.unusual(tokens)
            is_entry, scores = is_entry & is_plain, scores[is_plain[is_entry]]
            by_row = {}
            for row in np.flatnonzero(~is_entry).tolist():
                number = int(tokens.lines[row])
                if values := layout.parse((number, tokens.line(row))):
                    by_row[row] = values
                else:
                    blanks, first_blank = blanks + 1, first_blank or number
            rows = np.flatnonzero(is_entry)
            if by_row:
                places = rows.searchsorted(list(by_row))
                rows = np.insert(rows, places, list(by_row))
                scores = np.insert(scores, places, list(by_row.values()), axis=0)
            with np.errstate(over="ignore"):
                rounded = scores.astype(np.float32)
            yield _Entries(tokens, rows, rounded)
            counter.update(len(is_entry))
    if blanks == lines:
        raise InputError("the file is empty but for blank lines", path, 1)
    warn_of_blank_lines(path, blanks, first_blank, options)
