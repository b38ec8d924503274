"""Cutting an ini's text tables down to the development text, so that each round loads quickly."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import SEPARATOR, Words, split_words
from moses_bridge.decoding.flags import with_switches
from moses_bridge.formats.ini.ini_features import Feature
from moses_bridge.formats.ini.ini_paths import spelling_from, text_table, working_folders
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import count_columns, read_table
from moses_bridge.formats.table.source_filter import (
    PLAIN_SETTINGS,
    SourceFilter,
    reasons_not_to_filter,
)
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import write_lines

log = logging.getLogger(__name__)

_INPUT_SWITCHES = (*PLAIN_SETTINGS, "xml-input", "input-factors")


def filtered_system(
    ini: MosesIni,
    sentences: Sequence[Words],
    work: WorkFolder,
    options: ReadOptions,
    flags: Sequence[str] = (),
) -> MosesIni:
    """The ini with its text tables replaced by copies in `work` that cover just `sentences`.

    Existing copies are reused. A table is left whole unless filtering is sure to be safe.
    """
    if reason := next(_reasons(with_switches(ini, flags, _INPUT_SWITCHES), sentences), None):
        log.info(f"The tables are not filtered, because {reason}.")
        return ini
    spellings = (spelling_from(start, work.path.absolute()) for start in working_folders(ini))
    if (folder := next(filter(None, spellings), None)) is None:
        log.info(f"The tables are not filtered, because an ini cannot name {work.path}.")
        return ini
    source_filter = SourceFilter(sentences)
    for number, feature in enumerate(ini.features):
        if (table := text_table(ini, feature)) is None or not _is_keyed_by_words(feature, ini):
            continue
        if not work.has(name := f"table-{number}.gz"):
            log.info(f"Filtering {table}")
            lines = _used(_lines(feature, table, options), source_filter)
            with work.making(name) as copy:
                write_lines(copy, lines, options.output_encoding)
        ini = ini.with_feature(feature, {"path": str(Path(folder, name))})
    return ini


def _reasons(ini: MosesIni, sentences: Sequence[Words]) -> Iterator[str]:
    yield from reasons_not_to_filter(sentences, ini)
    has_bars = any("|" in word for sentence in sentences for word in sentence)
    if has_bars or ini.values("input-factors") not in ((), ("0",)):
        yield "the input has factors"


def _is_keyed_by_words(table: Feature, ini: MosesIni) -> bool:
    """A table that another feature names, as a mixture does, may be asked for any phrase."""
    has_plain_words = table.arguments.get("input-factor", "0") == "0"
    return table.is_filterable and has_plain_words and not ini.users(table)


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
            # Moses drops surplus factors and a last word in brackets, so such a source may match.
            previous, words = source, split_words(source)
            is_used = not words or "|" in source or "]" in source or words in source_filter
        if is_used or not number:
            yield line
