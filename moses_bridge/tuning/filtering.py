"""Cutting an ini's text tables down to the development text, so that each round loads quickly."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import Words, split_words
from moses_bridge.formats.ini.ini_paths import ini_spelling
from moses_bridge.formats.ini.ini_tables import text_table
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.formats.table.phrase_table import SEPARATOR, count_columns, read_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.writing import write_lines

log = logging.getLogger(__name__)


def filtered_system(
    ini: MosesIni, sentences: Sequence[Words], folder: Path, options: ReadOptions
) -> MosesIni:
    """The ini with its text tables replaced by copies in `folder` that cover just `sentences`.

    Copies that exist are kept. Input with factors or markup is not plain words, and is left to
    the decoder with the whole tables.
    """
    if any("|" in word or word.startswith("</") or "/>" in word for s in sentences for word in s):
        return ini
    source_filter = SourceFilter(sentences)
    for number, feature in enumerate(ini.features):
        table = text_table(ini, feature)
        if table is None:
            continue
        copy = folder / f"table-{number}.gz"
        if not copy.exists():
            log.info(f"Filtering {table}")
            _check_columns(ini, feature, table, options)
            lines = _used(_lines(feature, table, options), source_filter)
            write_lines(copy, lines, options.output_encoding)
        arguments = {**feature.arguments, "path": ini_spelling(copy)}
        ini = ini.with_feature(replace(feature, arguments=arguments))
    return ini


def _check_columns(ini: MosesIni, feature: Feature, table: Path, options: ReadOptions) -> None:
    if feature.is_phrase_table and (declared := feature.arguments.get("num-features")):
        columns = count_columns(table, options)
        if columns != ini.integer(declared, feature.line):
            cause = f"num-features={declared}, but {table} has {columns} scores on each line"
            raise InputError(cause, ini.path, feature.line)


def _lines(feature: Feature, table: Path, options: ReadOptions) -> Iterator[str]:
    if feature.is_phrase_table:
        return (SEPARATOR.join(e.fields).removesuffix("\r") for e in read_table(table, options))
    return (line for _, line in read_lines(table, options) if line.strip(" \t"))


def _used(lines: Iterable[str], source_filter: SourceFilter) -> Iterator[str]:
    """The lines that the text can use, and the first, so that no table is empty."""
    previous, is_used = None, False
    for number, line in enumerate(lines):
        source = line.partition(SEPARATOR)[0]
        if source != previous:
            previous, is_used = source, split_words(source) in source_filter
        if is_used or not number:
            yield line
