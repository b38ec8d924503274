"""Finding the column of texts and that of their translations in a TSV or CSV file."""

import csv
import logging
import re
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.formats.languages import best_match, language_named
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

_DELIMITERS = "\t;,"
_STATED_DELIMITER = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_QUOTED_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]|"")*+"(?=[\t\n])')
_NO_TEXT = re.compile(r"[-+\d.,:/ ]+$|CC[- ]BY\b")
_CODE = re.compile(r"[A-Za-z]{2,3}([-_][A-Za-z]{2,4})?")
_UNDECODED = re.compile("[\udc80-\udcff]")
_SOURCE, _TARGET = "source", "target"
_HEADINGS = {
    _SOURCE: r"(source|src|term|original)([ _(].*)?",
    _TARGET: r"(target|tgt|trg|translation)([ _(].*)?",
}
_ABOUT_A_TERM = re.compile(r"[ _](id|no|number|lang|language|locale|code|type|status|notes?)\b")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_entries(
    path: StrPath, options: ReadOptions, languages: Sequence[str], *, is_corpus: bool = False
) -> Iterator[tuple[int, str, str]]:
    """Each row's line, text and translation. Either may be empty.

    `languages` are the codes of the source and the target, if they are known. A corpus, unlike a
    glossary, is seldom from a spreadsheet, so its quotation marks are often part of the text.
    """
    rows = _rows(path, options, is_corpus)
    rows, columns = _below_heading(rows, path, languages, is_corpus)
    for line, cells in rows:
        text, translation = (cells[at] if at < len(cells) else "" for at in columns)
        if _UNDECODED.search(text + translation):
            cure = 'Save it as "CSV UTF-8" or "Unicode Text", or name its --encoding.'
            raise InputError(f"the row is not valid {options.encoding}", path, line, cure)
        yield line, text, translation


def _rows(path: StrPath, options: ReadOptions, is_corpus: bool) -> list[_Row]:
    """The rows that are not empty, under the delimiter that divides the most of them."""
    lines = [f"{line}\n" for _, line in read_lines(path, options.silent())]
    if stated := _STATED_DELIMITER.fullmatch("".join(lines[:1])):
        return _split(["\n", *lines[1:]], stated[1], path)
    plain = [_ENTITY.sub("", line) for line in lines]
    plain = plain if is_corpus else list(map(str.strip, plain))
    counts = {mark: sum(mark in line for line in plain) for mark in _DELIMITERS}
    counts["\t"] *= 2  # texts often hold the other marks, and seldom a tab
    delimiter = max(counts, key=counts.__getitem__)
    if is_corpus and delimiter == "\t" and not _is_quoted(lines):
        cells = ([cell.strip() for cell in line.split("\t")] for line in lines)
        return [_Row(line, own) for line, own in enumerate(cells, 1) if any(own)]
    rows = _split(lines, delimiter, path)
    if is_corpus and delimiter != "\t":
        _refuse_wide_rows(rows, delimiter, path)
    return rows


def _is_quoted(lines: Sequence[str]) -> bool:
    """Whether a TSV file's quotation marks are a writer's: round cells that need it, or all."""
    text = "".join(lines)
    if '"' in _QUOTED_CELL.sub("", text):
        return False
    cells = _QUOTED_CELL.findall(text)
    if any("\t" in cell and "\n" in cell for cell in cells) or '"\t"\n' in lines:
        return False  # the marks of two rows or cells, taken for a pair
    is_needed = all(set(cell[1:-1]).intersection('",;\t\n') for cell in cells)
    return is_needed or all('"' in line for line in lines if line.strip())


def _split(lines: Sequence[str], delimiter: str, path: StrPath) -> list[_Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    rows, line = [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(_Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        cure = 'Put a cell that begins with a quotation mark inside "...", and double the mark.'
        raise InputError(f"the row cannot be divided ({error})", path, line, cure) from None
    return rows


def _refuse_wide_rows(rows: Sequence[_Row], delimiter: str, path: StrPath) -> None:
    """A comma in a cell without quotes would cut the sentence, and pair it with its own end."""
    usual = statistics.mode([len(row.cells) for row in rows] or [0])
    if usual == 1:
        cure = "Give a file of pairs, or two files' common prefix without the language."
        raise InputError("most rows have no second column", path, rows[0].line, cure)
    for line, cells in rows:
        if any(cells[usual:]):
            cause = f"the row has {len(cells)} cells, but most have {usual}"
            cure = f'Put a cell that holds {delimiter!r} inside "...", or divide cells by tabs.'
            raise InputError(cause, path, line, cure)


def _below_heading(
    rows: list[_Row], path: StrPath, languages: Sequence[str], is_corpus: bool
) -> tuple[list[_Row], Sequence[int]]:
    """The rows after any title and heading, and the columns of the texts and translations."""
    start = next((n for n, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), None)
    if start is None:
        return rows, (0, 1)
    line, cells = rows[start]
    place = f"{display_name(path)}:{line}"
    columns = _headed_columns(rows[start], path, languages, is_corpus)
    below = rows[start + 1].cells if rows[start + 1 :] else []
    # Columns that give every row's language codes are not headed by them.
    if columns and any(cells[at : at + 1] != below[at : at + 1] for at in columns):
        source, target = (cells[column] for column in columns)
        log.info(f"{place}: taking {source!r} and {target!r} as headings.")
        return rows[start + 1 :], columns
    first = next(at for at, cell in enumerate(cells) if cell)
    candidates = list(range(first, max(len(row.cells) for row in rows)))
    codes = [cells[at] for at in candidates if is_corpus and _holds_codes(rows, at)]
    if is_corpus and len(worded := [at for at in candidates if _holds_text(rows, at)]) > 1:
        candidates = worded
    elif codes and len(candidates) > 2:
        cure = "Of Tatoeba's downloads, take the sentence pairs."
        raise InputError("only one column holds text", path, line, cure)
    columns, others = candidates[:2], candidates[2:]
    if [best_match(code, codes, languages) for code in languages] == [1, 0]:
        columns.reverse()
    if any(any(row.cells[at : at + 1]) for at in others for row in rows):
        log.warning(
            f"{place}: of the columns, {columns[0] + 1} and {columns[1] + 1} are taken as the text "
            "and its translation. To choose others, give them the headings source and target."
        )
    return rows, columns


def _holds_text(rows: Sequence[_Row], column: int) -> bool:
    """False for a column of numbers, of language codes, or of Tatoeba's attributions."""
    cells = [cell for row in rows for cell in row.cells[column : column + 1] if cell]
    is_constant = len(cells) > 2 and len(set(cells)) == 1
    is_worded = 2 * sum(not _NO_TEXT.match(cell) for cell in cells) > len(cells)
    return is_worded and not (is_constant or _holds_codes(rows, column))


def _holds_codes(rows: Sequence[_Row], column: int) -> bool:
    cells = [cell for row in rows for cell in row.cells[column : column + 1]]
    is_known = 2 * sum(bool(language_named(cell)) for cell in cells[:100]) >= len(cells[:100]) > 0
    return is_known and 20 * sum(not _CODE.fullmatch(cell) for cell in cells) < len(cells)


def _headed_columns(
    row: _Row, path: StrPath, languages: Sequence[str], is_corpus: bool
) -> Sequence[int] | None:
    """`Source term` goes before `Source language`. `English` and `anglais` are no headings."""
    folded = [cell.casefold() for cell in row.cells]
    order = sorted(range(len(folded)), key=lambda at: bool(_ABOUT_A_TERM.search(folded[at])))
    labels = ["" if _ABOUT_A_TERM.search(cell) else cell for cell in folded]
    found = [best_match(code, labels, languages) for code in languages]
    if found and None not in found and len(set(found)) == 2:
        return [at for at in found if at is not None]
    lone = [at for at in found if at is not None and len(folded[at]) > 3]
    is_half_known = is_corpus and len(lone) == 1 and None in found and len(folded) == 2
    if is_half_known and _ABOUT_A_TERM.match(f" {folded[1 - lone[0]]}"):
        raise InputError(
            f"no column holds the language {languages[found.index(None)]}", path, row.line
        )
    if is_half_known and not language_named(folded[1 - lone[0]]):
        return [1 - lone[0] if at is None else at for at in found]
    places: dict[str, int] = {}
    for at in order:
        for kind, pattern in _HEADINGS.items():
            if re.fullmatch(pattern, folded[at]):
                places.setdefault(kind, at)
        if language := language_named(folded[at]):
            places.setdefault(language, at)
    named = [at for kind, at in places.items() if kind not in _HEADINGS]
    if is_corpus and languages and found == [None, None]:  # "de" and "da" may well be words
        named = [at for at in named if len(folded[at]) > 3]
    if len(named) > 2:
        cause = "the headings name several languages, and it is unclear which two are meant"
        raise InputError(cause, path, row.line, "Give those two the headings source and target.")
    if is_corpus and len(named) == 2 and any(map(language_named, languages)):
        first, second = (row.cells[at] for at in named)
        cause = f"the headings name {first} and {second}, not {' and '.join(languages)}"
        raise InputError(cause, path, row.line, "Check --source-lang and --target-lang.")
    chosen = []
    for side in (_SOURCE, _TARGET):
        own = places.get(side)
        if named and (own is None or _ABOUT_A_TERM.search(folded[own])):
            own = named.pop(0)
        if own is None:
            return None
        chosen.append(own)
    return chosen
