"""Finding the terms and their translations in a table, as a spreadsheet saves it."""

import csv
import logging
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

_DELIMITERS = "\t;,"
_STATED_DELIMITER = re.compile(r'"?sep=([\t;,|])"?\s*', re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_UNDECODED = re.compile("[\udc80-\udcff]")
_LANGUAGES = {
    "en": "english|anglais|englisch|inglés",
    "fr": "french|français|francais|französisch|francés",
    "de": "german|allemand|deutsch|alemán",
    "es": "spanish|espagnol|spanisch|español",
    "it": "italian|italien|italienisch|italiano",
    "pt": "portuguese|portugais|português",
    "nl": "dutch|néerlandais|nederlands",
    "ru": "russian|russe",
    "cs": "czech|tchèque",
    "pl": "polish|polonais",
    "zh": "chinese|chinois",
    "ja": "japanese|japonais",
}
_SOURCE, _TARGET = "source", "target"
_HEADINGS = {
    _SOURCE: r"(source|src|term|original)([ _(].*)?",
    _TARGET: r"(target|tgt|trg|translation)([ _(].*)?",
} | {
    code: rf"({names}|{code}([-_][a-z]{{2}})?)( terms?| \(.*)?"
    for code, names in _LANGUAGES.items()
}
_ABOUT_A_TERM = re.compile(r"[ _](id|no|number|lang|language|locale|code|type|status|notes?)\b")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_entries(
    path: StrPath, options: ReadOptions, languages: Sequence[str]
) -> Iterator[tuple[int, str, str]]:
    """Each row's line, term and translation. Either may be empty.

    `languages` are the codes of the source and the target, if they are known.
    """
    rows, columns = _below_heading(_rows(path, options), path, languages)
    for line, cells in rows:
        term, translation = (cells[at] if at < len(cells) else "" for at in columns)
        if _UNDECODED.search(term + translation):
            cure = 'Save it as "CSV UTF-8" or "Unicode Text".'
            raise InputError(f"the row is not valid {options.encoding}", path, line, cure)
        yield line, term, translation


def _rows(path: StrPath, options: ReadOptions) -> list[_Row]:
    """The rows that are not empty, under the delimiter that divides the most of them."""
    lines = [f"{line}\n" for _, line in read_lines(path, options.silent())]
    if stated := _STATED_DELIMITER.fullmatch("".join(lines[:1])):
        return _split(["\n", *lines[1:]], stated[1], path)
    plain = [_ENTITY.sub("", line).strip() for line in lines]
    counts = {mark: sum(mark in line for line in plain) for mark in _DELIMITERS}
    counts["\t"] *= 2  # terms often hold the other marks, and seldom a tab
    return _split(lines, max(counts, key=counts.__getitem__), path)


def _split(lines: Sequence[str], delimiter: str, path: StrPath) -> list[_Row]:
    reader, rows, line = csv.reader(lines, delimiter=delimiter, strict=True), [], 1
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(_Row(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        cure = 'Write a quotation mark that begins a term as &quot;, or double it inside "...".'
        raise InputError(f"the row cannot be divided ({error})", path, line, cure) from None
    return rows


def _below_heading(
    rows: list[_Row], path: StrPath, languages: Sequence[str]
) -> tuple[list[_Row], Sequence[int]]:
    """The rows after any title and heading, and the columns of the terms and translations."""
    start = next((n for n, row in enumerate(rows) if sum(map(bool, row.cells)) > 1), None)
    if start is None:
        return rows, (0, 1)
    line, cells = rows[start]
    place = f"{display_name(path)}:{line}"
    if columns := _headed_columns(rows[start], path, languages):
        source, target = (cells[column] for column in columns)
        log.info(f"{place}: taking {source!r} and {target!r} as headings.")
        return rows[start + 1 :], columns
    first = next(at for at, cell in enumerate(cells) if cell)
    if any(any(row.cells[first + 2 :]) for row in rows):
        log.warning(
            f"{place}: of the columns, {first + 1} and {first + 2} are taken as the term and its "
            "translation. To choose others, give them the headings source and target."
        )
    return rows, (first, first + 1)


def _headed_columns(row: _Row, path: StrPath, languages: Sequence[str]) -> Sequence[int] | None:
    """`Source term` goes before `Source language`. `English` and `anglais` are no headings."""
    folded = [cell.casefold() for cell in row.cells]
    places: dict[str, int] = {}
    for at in sorted(range(len(folded)), key=lambda at: bool(_ABOUT_A_TERM.search(folded[at]))):
        for kind, pattern in _HEADINGS.items():
            if re.fullmatch(pattern, folded[at]):
                places.setdefault(kind, at)
    codes = [re.split("[-_]", language.casefold())[0] for language in languages]
    if len(places.keys() & codes) == 2:
        return [places[code] for code in codes]
    named = [at for kind, at in places.items() if kind in _LANGUAGES]
    if len(named) > 2:
        cause = "the headings name several languages, and it is unclear which two are meant"
        raise InputError(cause, path, row.line, "Give those two the headings source and target.")
    chosen = []
    for side in (_SOURCE, _TARGET):
        own = places.get(side)
        if named and (own is None or _ABOUT_A_TERM.search(folded[own])):
            own = named.pop(0)
        if own is None:
            return None
        chosen.append(own)
    return chosen
