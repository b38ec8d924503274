"""Text phrase tables: `source ||| target ||| scores`, then optional fields."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, starmap, tee
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.words import NUMBER, SEPARATOR, Words, split_words
from moses_bridge.io.blocks import Block
from moses_bridge.io.reading import (
    DEFAULT_READING,
    BinaryFileError,
    ReadOptions,
    read_blocks,
    without_blank_lines,
)

LOG_FLOOR = -100.0
"""Moses raises lower log scores to this."""

SCORES = re.compile(rf"[ \t]*(?:{NUMBER.pattern}(?:[ \t]+|\r?\Z))+\r?")
_NONTERMINAL = re.compile(r"\[[A-Z][^\[\]]*\]")
MOST_FIELDS = 7  # Moses writes no more fields than this in a table or an n-best list
_BINARISED = (".minphr", ".binphr.idx")
_GIVE_TEXT = "Give the text table that it was built from (usually phrase-table.gz)."


class WrongKindError(InputError):
    """A file is a binarised table, a set of rules or a reordering table, not a phrase table."""


class ReorderingTableError(WrongKindError):
    """A reordering table was given as a phrase table."""


class RuleTableError(WrongKindError):
    """The rules of a syntax or hierarchical system were given as a phrase table."""


class Entry(NamedTuple):
    """One line of a table. `fields` joined by the separator is the line, byte for byte."""

    line: int
    source: Words
    target: Words
    fields: list[str]

    @property
    def scores(self) -> list[float]:
        """The score columns as written: probabilities, not logs."""
        return [float(score) for score in self.fields[2].split()]


class EntryParser:
    """Parses the lines of one table. Every line must have as many scores as the first."""

    def __init__(
        self, path: StrPath, options: ReadOptions = DEFAULT_READING, first: Entry | None = None
    ) -> None:
        self.path = path
        self.options = options
        self.columns, self._first_line = (len(first.scores), first.line) if first else (0, 0)
        self._source: tuple[str, Words] = ("", ())

    def parse(self, number: int, line: str) -> Entry | None:
        """The entry on a line that may still end in CR, or None if it is blank."""
        path, fields = self.path, line.split(SEPARATOR)
        if len(fields) < 3:
            if line.strip(" \t\r"):
                cause = f"{len(fields)} field(s), not 'source ||| target ||| scores'"
                raise InputError(cause, path, number)
            return None
        refuse_joined_lines(fields, path, number)
        if fields[0] != self._source[0]:
            self._source = fields[0], self.options.words(fields[0], path, number)
        source = self._source[1]
        entry = Entry(number, source, self.options.words(fields[1], path, number), fields)
        if source and source[-1][-1] == "]":
            _refuse_rule(entry, path, is_first=self._first_line in (0, number))
        count = _count_scores(fields[2], path, number)
        if not self.columns:
            self.columns, self._first_line = count, number
        elif count != self.columns:
            cause = f"{count} scores, but line {self._first_line} has {self.columns}"
            raise InputError(cause, path, number)
        return entry


def open_table(
    path: StrPath, options: ReadOptions = DEFAULT_READING
) -> tuple[Entry, Iterator[Block]]:
    """The first entry and all of the text, after refusing a file that is no phrase table."""
    beginning, blocks = tee(read_blocks(path, options))
    try:
        head = list(islice(_entries(beginning, path, options.silent()), 100))
    except BinaryFileError as error:
        cure = f"{_GIVE_TEXT} {error.cure}"
        raise WrongKindError("this is a binarised table, not text", path, cure=cure) from None
    except InputError:
        _refuse_binarised(path)
        raise
    if _is_reordering(head):
        cause = "this is a reordering table: each line holds two distributions over orientations"
        cure = "Give the phrase table (usually phrase-table.gz)."
        raise ReorderingTableError(cause, path, cure=cure)
    return head[0], blocks


def read_table(path: StrPath, options: ReadOptions = DEFAULT_READING) -> Iterator[Entry]:
    """Stream a phrase table, refusing whatever is not one or would be fatal to Moses."""
    return _entries(open_table(path, options)[1], path, options)


def count_columns(path: StrPath, options: ReadOptions = DEFAULT_READING) -> int:
    """The number of scores on each line, from a look at the table's beginning."""
    return len(open_table(path, options.silent())[0].scores)


def _entries(blocks: Iterable[Block], path: StrPath, options: ReadOptions) -> Iterator[Entry]:
    lines = without_blank_lines(chain.from_iterable(map(Block.lines, blocks)), path, options)
    return filter(None, starmap(EntryParser(path, options).parse, lines))


def can_be_in_table(phrase: Words) -> bool:
    """Whether Moses would read the words as they are: not as factors, nor as non-terminals."""
    return not any("|" in word or (word[0], word[-1]) == ("[", "]") for word in phrase)


def refuse_joined_lines(fields: Sequence[str], path: StrPath, line: int) -> None:
    """Refuse a file with CR line ends, whose later entries would be read as optional fields."""
    if len(fields) > MOST_FIELDS and any("\r" in field for field in fields[2:-1]):
        cause = "this line holds several entries, divided by lone carriage returns"
        raise InputError(cause, path, line, "End each line with LF.")


def unusable_score(score: float, column: int) -> InputError | None:
    """What is wrong with a score whose log Moses cannot take, if anything."""
    if 0 <= score <= LARGEST_NUMBER:
        return None
    what = f"the score {score:g} in column {column} (from 0)"
    if score > 0:
        return InputError(f"{what} is infinite to Moses")
    cause = f"{what} is negative, so Moses silently never uses this entry"
    return InputError(cause, cure="Tables hold probabilities, not their logs.")


def refuse_unusable_scores(scores: Sequence[float], path: StrPath, line: int) -> None:
    for column, score in enumerate(scores):
        if fault := unusable_score(score, column):
            raise InputError(fault.cause, path, line, fault.cure)


def _count_scores(text: str, path: StrPath, line: int) -> int:
    if SCORES.fullmatch(text):
        return len(text.split())
    refuse_non_numbers(text.removesuffix("\r"), path, line)
    raise InputError("the third field holds no scores", path, line)


def refuse_non_numbers(scores: str, path: StrPath, line: int) -> None:
    for token in split_words(scores):
        if not NUMBER.fullmatch(token):
            is_nbest = token.endswith(("=", ":"))
            cure = "This looks like an n-best list; see rescore-nbest." if is_nbest else ""
            raise InputError(f"the score {token[:40]!r} is not a number", path, line, cure)


def _refuse_rule(entry: Entry, path: StrPath, is_first: bool) -> None:
    """Refuse a syntax rule, whose sides end in a non-terminal like `[X]`. `[...]` is allowed."""
    is_hiero = is_first and len(entry.source) == 1 and len(entry.fields) > 3
    ends = [entry.source[-1]] if is_hiero else [entry.source[-1], *(entry.target[-1:] or [""])]
    if all(_NONTERMINAL.fullmatch(word) for word in ends):
        raise RuleTableError(
            f"this is a syntax or hierarchical rule (left-hand side {entry.source[-1]})",
            path,
            entry.line,
            "Rules are not word sequences: give the table of a phrase-based system, "
            "or rescore this system's n-best lists.",
        )


def _refuse_binarised(path: StrPath) -> None:
    """Recognise binarised tables that are a folder, or that an ini names without their suffix."""
    file = Path(path)
    has_parts = not file.exists() and any(Path(f"{file}{end}").exists() for end in _BINARISED)
    if has_parts or (file / "probing_hash.dat").exists() or (file / "Source.dat").exists():
        raise WrongKindError("this is a binarised table, not text", path, cure=_GIVE_TEXT) from None


def _is_reordering(entries: Sequence[Entry]) -> bool:
    def holds_two_distributions(entry: Entry) -> bool:
        scores = entry.scores
        half = len(scores) // 2
        return (
            len(entry.fields) == 3
            and len(scores) in (6, 8)
            and all(abs(sum(part) - 1) < 1e-3 for part in (scores[:half], scores[half:]))
        )

    return all(map(holds_two_distributions, entries))
