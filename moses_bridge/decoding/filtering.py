"""Cutting an ini's text tables down to the development text, so that each round loads quickly."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import SEPARATOR, Words, split_words
from moses_bridge.formats.ini.ini_features import Feature
from moses_bridge.formats.ini.ini_paths import ini_spelling, text_table
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns, read_table
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines

log = logging.getLogger(__name__)


def filtered_system(
    ini: MosesIni, sentences: Sequence[Words], work: WorkFolder, options: ReadOptions
) -> MosesIni:
    """The ini with its text tables replaced by copies in `work` that cover just `sentences`.

    Existing copies are reused. If the input has factors or XML markup, its phrases cannot be
    matched as plain words, so the ini is returned unchanged.
    """
    if any("|" in word or word.startswith("</") or "/>" in word for s in sentences for word in s):
        return ini
    source_filter = SourceFilter(sentences)
    for number, feature in enumerate(ini.features):
        if (table := text_table(ini, feature)) is None:
            continue
        if not work.has(name := f"table-{number}.gz"):
            log.info(f"Filtering {table}")
            lines = _used(_lines(feature, table, options), source_filter)
            with work.making(name) as copy:
                write_lines(copy, lines, options.output_encoding)
        ini = ini.with_feature(feature, {"path": ini_spelling(work.path / name)})
    return ini


def _lines(feature: Feature, table: Path, options: ReadOptions) -> Iterator[str]:
    if not feature.is_phrase_table:
        return (line for _, line in without_blank_lines(read_lines(table, options), table, options))
    if (columns := count_columns(table, options)) != feature.size:
        cause = f"num-features={feature.size}, but {table} has {columns} scores on each line"
        raise InputError(cause, feature.ini_path, feature.line)
    return (SEPARATOR.join(e.fields).removesuffix("\r") for e in read_table(table, options))


def _used(lines: Iterable[str], source_filter: SourceFilter) -> Iterator[str]:
    """The lines that the text can use, and the first, so that no table is empty."""
    previous, is_used = None, False
    for number, line in enumerate(lines):
        source = line.partition(SEPARATOR)[0]
        if source != previous:
            previous, is_used = source, split_words(source) in source_filter
        if is_used or not number:
            yield line
