"""Lexicalised reordering tables: `source ||| target ||| scores`, or `source ||| scores`."""

from collections.abc import Container, Iterator
from functools import lru_cache
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import SEPARATOR, Words, split_words
from moses_bridge.formats.ini.ini_features import ReorderingType
from moses_bridge.formats.table.phrase_table import SCORES, refuse_non_numbers
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines

_CHECK_FEATURE = "Check path= and type= of the LexicalReordering feature."


def read_reordering_table(
    path: StrPath, kind: ReorderingType, sources: Container[Words], options: ReadOptions
) -> Iterator[tuple[Words, Words, list[float]]]:
    """Check every line, and yield the source, target and probabilities of those for `sources`.

    The target is empty if the table has no such field.
    """
    columns, has_targets = kind.table_columns, kind.has_targets
    source_text, source, wanted = None, split_words(""), False
    for number, line in without_blank_lines(read_lines(path, options), path, options):
        fields = reordering_fields((number, line), columns, has_targets, path)
        if fields[0] != source_text:
            source_text, source = fields[0], options.words(fields[0], path, number)
            wanted = source in sources
        if wanted:
            target = options.words(fields[1], path, number) if has_targets else ()
            yield source, target, list(map(float, fields[-1].split()))


def reordering_fields(
    line: NumberedLine, columns: int, has_targets: bool, path: StrPath
) -> list[str]:
    """A line's fields, of which the last must hold `columns` numbers."""
    number, text = line
    fields = text.split(SEPARATOR)
    if len(fields) != 2 + has_targets:
        layout = "source ||| target ||| scores" if has_targets else "source ||| scores"
        raise InputError(f"{len(fields)} field(s), not '{layout}'", path, number, _CHECK_FEATURE)
    if _count_numbers(fields[-1]) != columns:
        refuse_non_numbers(fields[-1], path, number)
        cause = f"{len(split_words(fields[-1]))} scores, but this type has {columns}"
        raise InputError(cause, path, number, _CHECK_FEATURE)
    return fields


@lru_cache(1 << 12)  # most lines repeat a few distributions
def _count_numbers(text: str) -> int:
    """0 if the text holds anything else."""
    return len(text.split()) if SCORES.fullmatch(text) and "\r" not in text else 0


def reordering_beside(table: StrPath, position: int) -> Path:
    """The name for a new phrase table's reordering table; `position` counts them from 0."""
    stem = str(table).removesuffix(".gz")
    return Path(f"{stem}.reordering{position + 1 if position else ''}.gz")
