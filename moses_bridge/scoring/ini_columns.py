"""Editing moses.ini to load a table with added score columns: its path, size and weights."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_features import TEXT_TABLE, Feature
from moses_bridge.formats.ini.ini_paths import ini_spelling, locate, text_table, with_absolute_paths
from moses_bridge.formats.ini.ini_weights import feature_weights, stated_weights, with_weights
from moses_bridge.formats.ini.mapping import used_tables
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.ini.old_ini import all_features
from moses_bridge.io.reading import COMPRESSED_SUFFIXES, ReadOptions, read_lines
from moses_bridge.io.streams import is_stream
from moses_bridge.io.writing import same_file

log = logging.getLogger(__name__)

_ANY_BYTES = ReadOptions("latin-1", max_words=1_000_000, warn=False)
_BINARISED_TABLES = (
    "PhraseDictionaryBinary",
    "PhraseDictionaryCompact",
    "PhraseDictionaryOnDisk",
    "ProbingPT",
)


def declare_columns(
    ini: MosesIni, table: StrPath, scored: StrPath, columns: int, weights: Sequence[float]
) -> MosesIni:
    """A copy of `ini` that loads `scored`, which is `table` plus a column for each weight."""
    if is_stream(scored) or Path(scored).suffix in set(COMPRESSED_SUFFIXES) - {".gz"}:
        cure = "With --ini, give -o a file name that is plain or ends in .gz."
        raise InputError(f"Moses could not load the output {scored}", cure=cure)
    tables = [f for f in all_features(ini) if f.is_phrase_table and "path" in f.arguments]
    if not tables:
        raise InputError("no phrase table is declared", ini.path)
    chosen, folder = _choose(ini, tables, table)
    _refuse_unread_table(ini, chosen)
    if (declared := chosen.count("num-features")) != columns:
        cause = f"the table is declared with {declared} scores, but {table} has {columns}"
        raise InputError(cause, ini.path, chosen.line)
    path = ini_spelling(scored)
    if ini.is_old_format:
        edited = _edit_old(ini, tables, chosen, path, weights)
    else:
        edited = _extend_weights(_edit_new(ini, chosen, path, len(weights)), chosen, weights)
    return with_absolute_paths(edited, folder, keep=path)


def _choose(
    ini: MosesIni, tables: Sequence[Feature], table: StrPath
) -> tuple[Feature, Path | None]:
    """The ini's line for `table`, and the folder from which that line's path leads to it."""
    folders = {
        feature.line: folder
        for feature in all_features(ini)
        if (path := feature.arguments.get("path")) and locate(ini, path)
        for folder in (Path(ini.path).absolute().parent, Path.cwd())
        if any(same_file(folder / f"{path}{end}", Path(table)) for end in ("", ".gz"))
    }
    matches = [candidate for candidate in tables if candidate.line in folders]
    if folders and not matches:
        cause = f"{table} is a reordering table or another model here, not a phrase table"
        raise InputError(cause, ini.path, min(folders), f"Give {tables[0].required('path')}.")
    if not matches:  # the ini names a binarised, filtered or moved copy
        namesakes = [t for t in tables if _stem(t.required("path")) == _stem(str(table))]
        matches = namesakes or list(tables)
    if len(matches) > 1:
        listing = ", ".join(f"{t.required('path')} (line {t.line})" for t in matches)
        cause = f"cannot tell which of these tables {table} is: {listing}"
        raise InputError(cause, ini.path, cure="Make exactly one line name it.")
    (chosen,) = matches
    if chosen.line not in folders:
        _check_stand_in(ini, chosen, table)
    return chosen, folders.get(chosen.line)


def _check_stand_in(ini: MosesIni, feature: Feature, table: StrPath) -> None:
    """Refuse `table` in place of another text table. A binarised one cannot be compared."""
    named, text = feature.required("path"), text_table(ini, feature)
    is_moved = not locate(ini, named) and _stem(named) == _stem(str(table))
    if text and not is_stream(table):
        lines = zip_longest(*(read_lines(path, _ANY_BYTES) for path in (text, table)))
        if all(ours == theirs for ours, theirs in lines):
            return
    elif is_moved or feature.kind != TEXT_TABLE:
        log.warning(f"{ini.path}:{feature.line}: taking {table} to be the text of {named}.")
        return
    cure = "Give the table that the ini names, or the ini of this table."
    raise InputError(f"this names the table {named}, not {table}", ini.path, feature.line, cure)


def _refuse_unread_table(ini: MosesIni, table: Feature) -> None:
    """Refuse a table whose new columns would not count in any translation."""
    for user in ini.users(table):
        if user.is_phrase_table:
            cause = f"this table is a part of {user.name} ({user.kind}), which reads no new column"
            raise table.error(cause, "Merge the parts into one text table, or use rescore-nbest.")
    lines = [feature.line for feature in all_features(ini) if feature.is_phrase_table]
    if lines.index(table.line) not in used_tables(ini):
        cause = "[mapping] never uses this table, so a new column would not count"
        raise table.error(cause, "Add the table to [mapping].")


def _stem(path: str) -> str:
    return Path(path).name.removesuffix(".gz").removesuffix(".minphr")


def _edit_old(
    ini: MosesIni, tables: Sequence[Feature], chosen: Feature, path: str, weights: Sequence[float]
) -> MosesIni:
    """Edit an old-format ini: `[weight-t]` lists all tables' weights, and type 0 means text."""
    stated, sizes = ini.settings("weight-t"), {t.line: t.count("num-features") for t in tables}
    if len(stated) < (needed := sum(sizes.values())):
        cause = f"[weight-t] has {len(stated)} weights, but the tables have {needed} scores"
        raise InputError(cause, ini.path, stated[0].line if stated else chosen.line)
    factors, size = ini.words(chosen.line)[1:3], sizes[chosen.line] + len(weights)
    ini = ini.with_words(chosen.line, ["0", *factors, str(size), path])
    before = sum(size for line, size in sizes.items() if line <= chosen.line)
    return ini.with_lines_after(stated[before - 1].line, [f"{weight:.9g}" for weight in weights])


def _edit_new(ini: MosesIni, table: Feature, path: str, added: int) -> MosesIni:
    changes = {"num-features": str(table.count("num-features") + added), "path": path}
    if components := table.arguments.get("tuneable-components"):
        changes["tuneable-components"] = components + ",1" * added
    if table.kind in _BINARISED_TABLES:
        # Default names follow from kinds, so state those that the change of kind would alter.
        for feature in ini.features:
            if feature.kind in (table.kind, TEXT_TABLE) and "name" not in feature.arguments:
                named = replace(feature, arguments={"name": feature.name, **feature.arguments})
                ini = ini.with_feature(named, {})
        table = next(feature for feature in ini.features if feature.line == table.line)
        arguments = {key: value for key, value in table.arguments.items() if key != "load"}
        table = replace(table, kind=TEXT_TABLE, arguments=arguments)
    return ini.with_feature(table, changes)


def _extend_weights(ini: MosesIni, table: Feature, weights: Sequence[float]) -> MosesIni:
    """Append to every line that gives the table's weights, leaving the rest of it as it is."""
    stated = stated_weights(ini)
    old = feature_weights(table, table.count("num-features"), stated)
    ini = with_weights(ini, {} if table.name in stated else {table.name: old})
    for section in ("weight", "weight-add", "alternate-weight-setting"):
        for line, words in ini.settings(section):
            if words[0] == f"{table.name}=":
                ini = ini.with_words(line, [*words, *(f"{weight:.9g}" for weight in weights)])
    return ini
