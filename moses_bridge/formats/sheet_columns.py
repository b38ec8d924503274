"""Deciding which columns of a table hold the texts and their translations."""

import re
import statistics
from collections.abc import Sequence
from itertools import chain
from textwrap import shorten
from typing import NamedTuple, NoReturn

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import closest_labels, matching_labels, parse_language

Columns = str | Sequence[str | int] | None
"""The source's and the target's column, by heading or by number from 1: "en,fr" or (2, 3)."""

_TOP_ROWS, _SAMPLE, _SHOWN_ROWS = 10, 1000, 4
_SIDES = "source|src|original|input|msgid", "target|tgt|trg|translation|translated|output|msgstr"
_FILLERS = "terms?|texts?|words?|sentences?|segments?|strings?|phrases?"
_LANGUAGE = re.compile(r"(?<![a-z])(lang|language|locale)(?![a-z])")
_NO_TEXT = re.compile(r"[-+\d.,:/% ]+$|[-+\d.]+[eE][-+]?\d+$|CC[- ]BY\b|https?://\S+$")


class Row(NamedTuple):
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


class Layout(NamedTuple):
    """Columns count from 0."""

    source: int
    target: int
    heading: Row | None = None
    language_columns: Sequence[int] = ()
    """Where each row states its own languages."""
    fuzzy: int | None = None

    def is_data(self, row: Row) -> bool:
        """Files that were joined repeat their heading."""
        heading = self.heading
        return not heading or (row.line > heading.line and row.cells != heading.cells)

    def describe(self) -> str:
        source, target = (
            f"column {at + 1}" + (f" ({self.heading.cell(at)})" if self.heading else "")
            for at in (self.source, self.target)
        )
        headings = f"headings on line {self.heading.line}" if self.heading else "no headings"
        return f"taking {source} as the source and {target} as the target, with {headings}"


class _Heading(NamedTuple):
    """What a cell would say as a heading. `Source text (en)` has the side 0 and the label `en`."""

    side: int | None
    label: str


def find_layout(
    rows: Sequence[Row], path: StrPath, languages: Sequence[str], columns: Columns
) -> Layout:
    table = _Sheet(rows[:_SAMPLE], path, tuple(languages))
    return table.named_layout(columns) if columns else table.layout()


class _Sheet:
    def __init__(self, rows: Sequence[Row], path: StrPath, languages: tuple[str, ...]) -> None:
        self._rows, self._path, self._languages = rows, path, languages
        self._top = [row for row in rows[:_TOP_ROWS] if sum(map(bool, row.cells)) > 1]

    def layout(self) -> Layout:
        for row in self._top:
            if chosen := self._headed_columns(row):
                return self._with_notes(*chosen, row)
        if self._top and self._looks_like_heading(first := self._top[0]):
            wanted = " and ".join(self._languages) or "the source and the target"
            self._refuse(f"the headings do not name one column each for {wanted}", first)
        widths = [len(row.cells) for row in self._rows if len(row.cells) > 1]
        width = statistics.mode(widths or [2])
        filled = [at for at in range(width) if self._cells(at)]
        if len(filled) <= 2:
            return Layout(filled[0], filled[1]) if len(filled) == 2 else Layout(0, 1)
        codes = [at for at in filled if self._holds_languages(at)]
        texts = [at for at in filled if at not in codes and self._holds_text(at)]
        if len(texts) != 2 or len(codes) not in (0, 2):
            cause = f"no headings say which two of the {len(filled)} columns to take"
            self._refuse(cause, self._rows[0])
        return Layout(texts[0], texts[1], None, codes)

    def named_layout(self, columns: str | Sequence[str | int]) -> Layout:
        given = columns.split(",") if isinstance(columns, str) else columns
        names = [str(name).strip().casefold() for name in given]
        if len(names) != 2 or not all(names):
            raise InputError("--columns takes two headings or numbers, as in en,fr or 2,3")
        words = {name for name in names if not name.isdecimal()}
        if words:
            heading = next((row for row in self._top if words <= set(_folded(row))), None)
            if not heading or any(_folded(heading).count(word) > 1 for word in words):
                wanted = " and ".join(map(repr, sorted(words)))
                self._refuse(f"no row at the top has {wanted} once", self._rows[0])
        else:
            others = filter(self._looks_like_heading, self._top[:1])
            heading = next(chain(filter(self._headed_columns, self._top), others), None)
        source, target = (
            _folded(heading).index(name) if heading and name in words else int(name) - 1
            for name in names
        )
        width = max(len(row.cells) for row in self._rows)
        if source == target or not (0 <= source < width and 0 <= target < width):
            self._refuse(f"--columns must name two of the {width} columns", self._rows[0])
        return self._with_notes(source, target, heading)

    def _with_notes(self, source: int, target: int, heading: Row | None) -> Layout:
        """Add the columns that say whether a row is to be used."""
        if not heading:
            others = (at for at in range(len(self._rows[0].cells)) if at not in (source, target))
            codes = list(filter(self._holds_languages, others))
            codes = codes if source < target else codes[::-1]
            return Layout(source, target, None, codes if len(codes) == 2 else ())
        cells = _folded(heading)
        fuzzy = cells.index("fuzzy") if "fuzzy" in cells else None
        sides = [_heading(cells[at]) for at in (source, target)]
        if any(self._is_language(side.label) for side in sides):
            return Layout(source, target, heading, (), fuzzy)
        stating = [at for at, cell in enumerate(cells) if _LANGUAGE.search(cell)]
        stating = [at for at in stating if self._holds_languages(at, heading)]
        stating.sort(key=lambda at: _heading(cells[at]).side == 1, reverse=sides[0].side == 1)
        return Layout(source, target, heading, stating[:2], fuzzy)

    def _headed_columns(self, row: Row) -> tuple[int, int] | None:
        """A side's column is the one headed by its language, or else by `source` or `target`."""
        headings = self._headings(row)
        labels = {at: heading.label for at, heading in headings.items() if heading.label}
        chosen = []
        for side in (0, 1):
            if self._languages:
                closest = closest_labels(self._languages[side], labels.values(), self._languages)
                columns = [at for at, label in labels.items() if label in closest]
            else:
                columns = [at for at in labels if headings[at].side == side]
            chosen.append(columns or [at for at in headings if headings[at] == (side, "")])
        if not self._languages and self._looks_like_heading(row) and row is self._top[0]:
            unplaced = [at for at in labels if headings[at].side is None]
            if len(unplaced) == chosen.count([]):
                chosen = [columns or [unplaced.pop(0)] for columns in chosen]
        if list(map(len, chosen)) != [1, 1] or chosen[0] == chosen[1]:
            return None
        return chosen[0][0], chosen[1][0]

    def _headings(self, row: Row) -> dict[int, _Heading]:
        """The cells that name a side or a language, above a column that may hold text."""
        headings = {}
        for at, heading in enumerate(map(_heading, _folded(row))):
            is_known = self._is_language(heading.label) if heading.label else heading.side in (0, 1)
            if heading.label in ("id", "no"):  # more often a key than Indonesian or Norwegian
                is_known = heading.label in self._languages and self._holds_text(at, row)
            if is_known:
                headings[at] = heading
        codes = [at for at in headings if self._holds_languages(at)]
        if len(row.cells) > 2 and len(codes) > 1:  # every row states its languages
            return {at: heading for at, heading in headings.items() if at not in codes}
        return headings

    def _looks_like_heading(self, row: Row) -> bool:
        """`English, German` does. `English, anglais` and `de, da` may well be a pair."""
        headings = self._headings(row)
        meanings = {
            parse_language(label, self._languages) if label else side
            for side, label in headings.values()
        }
        labels = [heading.label for heading in headings.values()]
        pair = self._languages
        wanted = [label for code in pair for label in matching_labels(code, labels, pair)]
        if len(headings) == 1:
            return any(len(label) > 3 for label in wanted)
        is_telling = wanted or not pair or any(len(row.cells[at]) > 3 for at in headings)
        return len(meanings) > 1 and bool(is_telling)

    def _is_language(self, label: str) -> bool:
        language = parse_language(label, self._languages)
        return bool(language.english_name) or language in map(parse_language, self._languages)

    def _cells(self, column: int, heading: Row | None = None) -> list[str]:
        rows = (row for row in self._rows if len(row.cells) > 1)
        cells = (row.cell(column) for row in rows if not heading or row.line > heading.line)
        return list(filter(None, cells))

    def _holds_languages(self, column: int, heading: Row | None = None) -> bool:
        cells = self._cells(column, heading)
        return 2 * sum(map(self._is_language, cells)) > len(cells)

    def _holds_text(self, column: int, heading: Row | None = None) -> bool:
        """False for numbers, addresses, Tatoeba's attributions, or one value throughout."""
        cells = self._cells(column, heading)
        is_constant = len(cells) > 2 and len(set(cells)) == 1
        return not is_constant and 2 * sum(not _NO_TEXT.match(cell) for cell in cells) > len(cells)

    def _refuse(self, cause: str, first: Row) -> NoReturn:
        shown = [row for row in self._rows if row.line >= first.line][:_SHOWN_ROWS]
        cure = "Name the two with --columns SOURCE,TARGET, by heading or number. The rows begin:"
        for line, cells in shown:
            texts = (repr(shorten(cell, 40, placeholder="...")) for cell in cells[:12])
            cure += f"\n  line {line}: " + "  ".join(f"[{n}] {t}" for n, t in enumerate(texts, 1))
        raise InputError(cause, self._path, first.line, cure)


def _folded(row: Row) -> list[str]:
    return [cell.casefold() for cell in row.cells]


def _heading(cell: str) -> _Heading:
    def words(pattern: str) -> str:
        return rf"(?<![^\W_])(?:{pattern})(?![^\W_])"

    sides = [side for side, pattern in enumerate(_SIDES) if re.search(words(pattern), cell)]
    label = re.sub(words("|".join([*_SIDES, _FILLERS])), "", cell).strip(" _-/.:[]*")
    if label.startswith("("):
        label = label[1:].removesuffix(")")
    return _Heading(sides[0] if sides else 0 if cell in ("term", "terms") else None, label)
