"""Reading texts and their translations from a TSV or CSV file, by the rules of docs/pairs.md."""

import csv
import logging
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.formats.languages import labels_of_one_variety, parse_language
from moses_bridge.formats.sheet_columns import Columns, Layout, Row, find_layout
from moses_bridge.io.reading import ReadOptions, holds_undecoded_bytes, read_saved_lines

log = logging.getLogger(__name__)

_SEPARATORS = "\t;,"
_STATED_SEPARATOR = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_OMEGAT = "# Glossary in tab-separated format"
_QUOTED = r'"(?:[^"]|"")*+"'
_TSV_CELL = re.compile(rf"(?<![^\t\n]){_QUOTED}(?=[\t\n])")
_NO_SEPARATOR_INSIDE = re.compile(rf"(?<![^\t\n;,]) *{_QUOTED}(?= *[\t\n;,])|&#?\w+;")
_TRUE = ("true", "yes", "1")


class SheetEntry(NamedTuple):
    line: int
    source: str
    target: str
    unusable: str = ""
    """Why the row is left out, if it is. Completes "3 pairs ..."."""


def read_entries(
    path: StrPath,
    options: ReadOptions,
    languages: Sequence[str],
    columns: Columns = None,
    *,
    is_corpus: bool = False,
) -> Iterator[SheetEntry]:
    """Each row's text and translation. Either may be empty.

    `languages` are the codes of the source and the target, if they are known. A corpus, unlike a
    glossary, is seldom from a spreadsheet, so its quotation marks are often part of the text.
    """
    lines = [line.replace("\r", " ") + "\n" for line in read_saved_lines(path, options)]
    for number, line in enumerate(lines, 1):
        if holds_undecoded_bytes(line):
            cure = 'Save it as "CSV UTF-8" or "Unicode Text", or name its --encoding.'
            raise InputError(f"the row is not valid {options.encoding}", path, number, cure)
    if lines[0].startswith(_OMEGAT):
        columns = columns or (1, 2)
    separator, rows = _rows(lines, path, is_corpus)
    if not rows:
        return
    layout = find_layout(rows, path, languages, columns)
    for row in rows:
        if not layout.heading or row is layout.heading:
            break
        if row.cell(layout.source) and row.cell(layout.target):
            yield SheetEntry(row.line, "", "", "above the headings")
    rows = [row for row in rows if layout.is_data(row)]
    log.info(f"{display_name(path)}: {layout.describe()}.")
    widths = [len(row.cells) for row in rows if len(row.cells) > 1]
    if 3 * len(widths) < 2 * len(rows) and is_corpus:
        cure = "Divide a text from its translation by a tab, a comma or a semicolon."
        line_number = next(row.line for row in rows if len(row.cells) == 1)
        raise InputError("many rows have no second column", path, line_number, cure)
    if not (is_corpus or layout.heading or rows[0].cell(layout.target)):
        log.warning(
            f"{display_name(path)}:{rows[0].line}: {rows[0].cell(layout.source)!r} is taken as a "
            "term to leave as it is. If it is a title, add the headings source and target below it."
        )
    width = len(layout.heading.cells) if layout.heading else statistics.mode(widths or [2])
    may_have_notes = separator == "\t" and columns and not is_corpus
    directions = _directions(rows, layout, path, languages)
    for row in rows:
        source, target = row.cell(layout.source), row.cell(layout.target)
        is_reversed = directions.get(tuple(map(row.cell, layout.language_columns)))
        if any(row.cells[width:]) and not may_have_notes:
            # A separator inside a text would cut it, and pair it with its own end.
            if separator != "\t" or not is_corpus:
                cause = f"the row has {len(row.cells)} cells, but the table has {width} columns"
                cure = f'Put a cell that holds {separator!r} inside "...".'
                raise InputError(cause, path, row.line, cure)
            yield SheetEntry(row.line, source, target, "with a tab too many")
        elif len(row.cells) == 1 and not is_corpus:
            cure = f"Add {separator!r} and a translation, or only {separator!r} to keep the term."
            raise InputError("the row has no second column", path, row.line, cure)
        elif layout.fuzzy is not None and row.cell(layout.fuzzy).casefold() in _TRUE:
            yield SheetEntry(row.line, source, target, "marked fuzzy")
        elif is_reversed is None:
            yield SheetEntry(row.line, source, target, "in other languages")
        else:
            yield SheetEntry(row.line, *((target, source) if is_reversed else (source, target)))


def _directions(
    rows: Sequence[Row], layout: Layout, path: StrPath, languages: Sequence[str]
) -> dict[tuple[str, ...], bool]:
    """For the cells in which a usable row states its languages, whether the target comes first."""
    stated = {tuple(map(row.cell, layout.language_columns)) for row in rows}
    labels = {label for cells in stated for label in cells if label}
    if not (languages and labels):
        if len({tuple(map(parse_language, cells)) for cells in stated if any(cells)}) > 1:
            cause = f"the rows are in several pairs of languages ({', '.join(sorted(labels))})"
            raise InputError(cause, path, cure="Keep the rows of one pair.")
        return dict.fromkeys(stated, False)
    sources, targets = (
        {"", *labels_of_one_variety(side, labels, languages, path)} for side in (0, 1)
    )
    directions: dict[tuple[str, ...], bool] = {}
    for cells in stated:
        if len(cells) == 1:  # it may be of either side
            if cells[0] in targets or (cells[0] in sources and targets == {""}):
                directions[cells] = False
        elif cells[0] in sources and cells[1] in targets:
            directions[cells] = False
        elif cells[0] in targets and cells[1] in sources:
            directions[cells] = True
    return directions


def _rows(lines: list[str], path: StrPath, is_corpus: bool) -> tuple[str, list[Row]]:
    """The separator, and the rows that are neither empty nor a comment."""
    if stated := _STATED_SEPARATOR.fullmatch(lines[0]):
        separator, lines = stated[1], ["\n", *lines[1:]]
    else:
        plain = _NO_SEPARATOR_INSIDE.sub("x", "".join(lines)).split("\n")
        counts = {mark: sum(mark in line.strip() for line in plain) for mark in _SEPARATORS}
        counts["\t"] *= 2  # texts often hold the other marks, and seldom a tab
        separator = max(counts, key=counts.__getitem__)
    if is_corpus and separator == "\t" and not _is_quoted(lines):
        divided: Iterator[tuple[int, list[str]]] = enumerate((t.split("\t") for t in lines), 1)
    else:
        divided = _csv_rows(lines, separator, path)
    rows = (Row(line, [cell.strip() for cell in cells]) for line, cells in divided)
    return separator, [
        row
        for row in rows
        if any(row.cells) and not (row.cells[0].startswith("# ") and not any(row.cells[1:]))
    ]


def _is_quoted(lines: Sequence[str]) -> bool:
    """Whether a TSV file's quotation marks are a writer's: round cells that need it, or all."""
    text = "".join(lines)
    if '"' in _TSV_CELL.sub("", text):
        return False
    cells = _TSV_CELL.findall(text)
    if any("\t" in cell and "\n" in cell for cell in cells) or '"\t"\n' in lines:
        return False  # the marks of two rows or cells, taken for a pair
    is_needed = all(set(cell[1:-1]).intersection('",;\t\n') for cell in cells)
    return is_needed or all('"' in line for line in lines if line.strip())


def _csv_rows(
    lines: Sequence[str], separator: str, path: StrPath
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cure = 'Put a cell that begins with a quotation mark inside "...", and double the mark.'
        raise InputError(f"the row cannot be divided ({error})", path, line, cure) from None
