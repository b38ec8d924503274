"""The file of corrections: a TSV or CSV file of pairs that keeps any text exactly.

A cell that a spreadsheet would take for a formula is stored with an apostrophe before it.
"""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import split_words
from moses_bridge.formats.alignment import Link, format_links, parse_links
from moses_bridge.io.reading import decode, holds_undecoded_bytes, naming_broken_archives
from moses_bridge.io.streams import is_stream
from moses_bridge.io.writing import TextOutput, atomic_text, check_outputs

LONGEST_TEXT = 100_000
"""In characters. Python's csv module reads no cell of over 131,072."""

_COLUMNS = ("source", "target", "context", "word links")
_HEADING = re.compile(r'"?source"?([\t,;])"?target"?\1"?context"?\1"?word links\b', re.IGNORECASE)
_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@])")


class Correction(NamedTuple):
    source: str
    target: str
    context: str = ""
    links: Sequence[Link] = ()
    """Between the words as spaces divide them, if the corrector gave any."""

    def check(self) -> None:
        texts = self.source, self.target, self.context
        if not (self.source.strip() and self.target.strip()):
            raise InputError("a correction needs both a source and a translation")
        if max(map(len, (*texts, format_links(self.links)))) > LONGEST_TEXT:
            raise InputError(f"a correction may have at most {LONGEST_TEXT:,} characters")
        if re.search("[\0\ud800-\udfff]", "".join(texts)):
            raise InputError("the correction holds a NUL, or bytes that are not text")
        sizes = [len(split_words(text)) for text in texts]
        for source, target in self.links:
            if not (0 <= source < sizes[0] and 0 <= target < sizes[1]):
                pair = f"a pair of {sizes[0]} and {sizes[1]} words"
                raise InputError(f"the link {source}-{target} lies outside {pair}")


def holds_corrections(path: Path) -> bool:
    """Whether the file has the headings that this module writes."""
    with naming_broken_archives(path):
        return not is_stream(path) and path.is_file() and bool(_HEADING.match(_start(path)))


def check_appendable(path: Path) -> None:
    """Refuse a name that `append_correction` could not write, or a file that it would spoil."""
    if is_stream(path) or path.suffix.lower() not in _SEPARATORS:
        raise InputError("corrections are kept in a file named *.tsv or *.csv", path)
    check_outputs([path], [])
    _text_and_separator(path)


def read_corrections(path: Path) -> Iterator[tuple[int, Correction]]:
    """Each row and its line, the earliest first. A file that does not exist yet has none."""
    text, separator = _text_and_separator(path)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    line = 1
    try:
        width, line = len(next(reader)), reader.line_num + 1  # the user may have added columns
        for cells in reader:
            if any(cells[width:]):
                raise InputError(f"the row has {len(cells)} cells, not {width}", path, line)
            if any(map(str.strip, cells)):
                yield line, _correction(cells, path, line)
            line = reader.line_num + 1
    except csv.Error as error:
        cure = 'Put the cell inside "...", and double each quotation mark in it.'
        raise InputError(f"the row cannot be divided ({error})", path, line, cure) from None


def write_corrections(path: Path, corrections: Iterable[Correction]) -> None:
    with atomic_text(path) as file:
        _write_rows(file, "\t", [_COLUMNS, *map(_cells, corrections)])


def append_correction(path: Path, correction: Correction) -> None:
    """Replace the file by a longer one, so that no kill or full disk can leave half a row."""
    real = path.resolve()
    with FileLock(real.with_name(f".{real.name}.lock")):
        text, separator = _text_and_separator(path)
        with atomic_text(path) as file:
            file.write("\ufeff" if path.suffix.lower() == ".csv" else "")  # Excel needs the mark
            file.write(text if text.endswith("\n") else f"{text}\n")
            _write_rows(file, separator, [_cells(correction)])


def _start(path: Path) -> str:
    return next(decode(path, "utf-8"))


def _text_and_separator(path: Path) -> tuple[str, str]:
    with naming_broken_archives(path):
        text = "".join(decode(path, "utf-8")) if path.exists() else ""
    if not text.strip():
        text = _SEPARATORS.get(path.suffix.lower(), "\t").join(_COLUMNS)
    if not (heading := _HEADING.match(text)):
        cause = f"not a file of corrections, whose headings are {', '.join(_COLUMNS)}"
        raise InputError(cause, path, 1, "Name a new file, and give this one as --memory.")
    return text, heading[1]


def _correction(cells: Sequence[str], path: StrPath, line: int) -> Correction:
    if holds_undecoded_bytes("".join(cells)):
        raise InputError("the row is not valid UTF-8", path, line, 'Save it as "CSV UTF-8".')
    source, target, context, links = [*map(_unguarded, cells), "", "", ""][: len(_COLUMNS)]
    if not (source.strip() and target.strip()):
        raise InputError("the row lacks a source or a translation", path, line)
    if not links:
        return Correction(source, target, context)
    words = split_words(source), split_words(target)
    return Correction(source, target, context, parse_links(links, words, path, line))


def _cells(correction: Correction) -> list[str]:
    cells = (*correction[:3], format_links(correction.links))
    return [f"'{cell}" if _FORMULA.match(cell) else cell for cell in cells]


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _write_rows(file: TextOutput, separator: str, rows: Iterable[Sequence[str]]) -> None:
    # All cells are quoted, as a spreadsheet may divide at other marks than the separator.
    writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL, lineterminator="\n")
    writer.writerows(rows)
