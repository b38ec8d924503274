"""Lexicalised reordering tables: `source ||| target ||| scores`, or `source ||| scores`."""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, NoReturn

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, SEPARATOR, Words, split_words
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines, without_blank_lines


class ReorderingEntry(NamedTuple):
    """One line. `scores` are probabilities; `target` is empty if the table has no such field."""

    line: int
    source: Words
    target: Words
    scores: list[float]


def read_reordering_table(
    path: StrPath,
    columns: int,
    sources: Container[Words],
    options: ReadOptions = DEFAULT_READING,
    *,
    has_targets: bool = True,
) -> Iterator[ReorderingEntry]:
    """Check every line, and yield those for `sources`."""
    are_scores = lru_cache(1 << 12)(
        _scores(columns).fullmatch
    )  # most lines repeat a few distributions
    source_text, source, wanted = None, split_words(""), False
    for number, line in without_blank_lines(read_lines(path, options), path, options):
        fields = line.split(SEPARATOR)
        if len(fields) != 2 + has_targets or not are_scores(fields[-1]):
            _refuse(fields, columns, has_targets, path, number)
        if fields[0] != source_text:
            source_text, source = fields[0], options.words(fields[0], path, number)
            wanted = source in sources
        if wanted:
            target = options.words(fields[1], path, number) if has_targets else ()
            yield ReorderingEntry(number, source, target, list(map(float, fields[-1].split())))


def reordering_scores(
    line: NumberedLine, columns: int, has_targets: bool, path: StrPath, options: ReadOptions
) -> list[float] | None:
    """The probabilities on one line, after checking all of it. None if it is blank."""
    number, text = line
    if not text.strip(" \t\r"):
        return None
    *sides, scores = fields = text.split(SEPARATOR)
    if len(fields) != 2 + has_targets or not _scores(columns).fullmatch(scores):
        _refuse(fields, columns, has_targets, path, number)
    for side in sides:
        options.words(side, path, number)
    return list(map(float, scores.split()))


def _scores(columns: int) -> re.Pattern[str]:
    return re.compile(rf"[ \t]*(?:{NUMBER.pattern}(?:[ \t]+|\Z)){{{columns}}}")


def _refuse(
    fields: list[str], columns: int, has_targets: bool, path: StrPath, line: int
) -> NoReturn:
    cure = "Check path= and type= of the LexicalReordering feature."
    if len(fields) != 2 + has_targets:
        layout = "source ||| target ||| scores" if has_targets else "source ||| scores"
        raise InputError(f"{len(fields)} field(s), not '{layout}'", path, line, cure)
    tokens = split_words(fields[-1])
    for token in tokens:
        if not NUMBER.fullmatch(token):
            raise InputError(f"the score {token[:40]!r} is not a number", path, line)
    raise InputError(f"{len(tokens)} scores, but this type has {columns}", path, line, cure)


def reordering_beside(table: StrPath, position: int) -> Path:
    """The name for a new phrase table's reordering table; `position` counts them from 0."""
    stem = str(table).removesuffix(".gz")
    return Path(f"{stem}.reordering{position + 1 if position else ''}.gz")
