"""Lexicalised reordering tables: `source ||| target ||| scores`, or `source ||| scores`."""

import logging
import re
from collections.abc import Container, Iterator
from functools import lru_cache
from typing import NamedTuple, NoReturn

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Words, split_words
from moses_bridge.formats.table.phrase_table import NUMBER, SEPARATOR
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines

log = logging.getLogger(__name__)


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
    scores = re.compile(rf"[ \t]*(?:{NUMBER.pattern}(?:[ \t]+|\Z)){{{columns}}}")
    are_scores = lru_cache(1 << 12)(scores.fullmatch)  # most lines repeat a few distributions
    blanks = []
    source_text, source, wanted = None, split_words(""), False
    for number, line in read_lines(path, options):
        fields = line.split(SEPARATOR)
        if len(fields) != 2 + has_targets or not are_scores(fields[-1]):
            if line.strip(" \t"):
                _refuse(fields, columns, has_targets, path, number)
            blanks.append(number)
            continue
        if fields[0] != source_text:
            source_text, source = fields[0], options.words(fields[0], path, number)
            wanted = source in sources
        if wanted:
            target = options.words(fields[1], path, number) if has_targets else ()
            yield ReorderingEntry(number, source, target, list(map(float, fields[-1].split())))
    if source_text is None:
        raise InputError("the file is empty but for blank lines", path, 1)
    if blanks and options.warn:
        log.warning(
            f"{display_name(path)}: skipped {len(blanks):,} blank line(s), "
            f"first on line {blanks[0]}."
        )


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
