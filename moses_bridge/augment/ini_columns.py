"""Declaring a table's new columns in moses.ini: path, count and weights, changed together."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_paths import ini_spelling, named_files, with_absolute_paths
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.io.writing import is_stream, same_file

log = logging.getLogger(__name__)

_TEXT_TABLE = "PhraseDictionaryMemory"
_BINARISED_TABLES = (
    "PhraseDictionaryBinary",
    "PhraseDictionaryCompact",
    "PhraseDictionaryOnDisk",
    "ProbingPT",
)
_WEIGHT_SECTIONS = ("weight", "weight-add", "alternate-weight-setting")


class _Table(NamedTuple):
    line: int
    path: str
    columns: int


def declare_columns(
    ini: MosesIni, table: StrPath, scored: StrPath, columns: int, weights: Sequence[float]
) -> MosesIni:
    """A copy of `ini` that loads `scored`: the `columns` of `table`, and one for each weight."""
    if is_stream(scored) or Path(scored).suffix in (".bz2", ".xz", ".zst"):
        cure = "With --ini, give -o a file name that is plain or ends in .gz."
        raise InputError(f"Moses could not load the output {scored}", cure=cure)
    tables = _tables(ini)
    chosen, folder = _choose(ini, tables, table, columns)
    new_weights = [f"{weight:.9g}" for weight in weights]
    if ini.is_old_format:
        edited = _edit_old(ini, tables, chosen, ini_spelling(scored), new_weights)
    else:
        edited = _edit_new(ini, chosen, ini_spelling(scored), new_weights)
    return with_absolute_paths(edited, folder, keep=ini_spelling(scored))


def _tables(ini: MosesIni) -> list[_Table]:
    tables = []
    for line, words in ini.settings("ttable-file"):
        if len(words) != 5:
            cause = "expected five fields: type, source factors, target factors, scores, path"
            raise InputError(cause, ini.path, line)
        tables.append(_Table(line, words[4], ini.integer(words[3], line)))
    for feature in ini.features:
        if feature.is_phrase_table and "path" in feature.arguments:
            if "num-features" not in feature.arguments:
                raise InputError("the table has no num-features=", ini.path, feature.line)
            count = ini.integer(feature.arguments["num-features"], feature.line)
            tables.append(_Table(feature.line, feature.arguments["path"], count))
    if not tables:
        raise InputError("no phrase table is declared", ini.path)
    return tables


def _choose(
    ini: MosesIni, tables: Sequence[_Table], table: StrPath, columns: int
) -> tuple[_Table, Path | None]:
    """The ini's line for `table`, and the folder from which that line's path leads to it."""
    folders = {
        file.line: folder
        for file in named_files(ini)
        for folder in (Path(ini.path).absolute().parent, Path.cwd())
        if any(same_file(folder / f"{file.path}{end}", Path(table)) for end in ("", ".gz"))
    }
    matches = [candidate for candidate in tables if candidate.line in folders]
    if folders and not matches:
        cause = f"{table} is a reordering table or another model here, not a phrase table"
        raise InputError(cause, ini.path, min(folders), f"Give {tables[0].path}.")
    if not matches:  # the ini names a binarised, filtered or moved copy
        namesakes = [t for t in tables if _stem(t.path) == _stem(str(table))]
        matches = namesakes or list(tables)
    if len(matches) > 1:
        listing = ", ".join(f"{t.path} (line {t.line})" for t in matches)
        cause = f"cannot tell which of these tables {table} is: {listing}"
        raise InputError(cause, ini.path, cure="Make exactly one line name it.")
    (chosen,) = matches
    if chosen.columns != columns:
        cause = f"the table is declared with {chosen.columns} scores, but {table} has {columns}"
        raise InputError(cause, ini.path, chosen.line)
    if chosen.line not in folders:
        log.warning(f"{ini.path}:{chosen.line}: taking {table} to be the text of {chosen.path}.")
    return chosen, folders.get(chosen.line)


def _stem(path: str) -> str:
    return Path(path).name.removesuffix(".gz").removesuffix(".minphr")


def _edit_old(
    ini: MosesIni, tables: Sequence[_Table], chosen: _Table, path: str, weights: Sequence[str]
) -> MosesIni:
    """`[weight-t]` holds every table's weights in turn, one a line. Type 0 is a text table."""
    stated = ini.settings("weight-t")
    needed = sum(table.columns for table in tables)
    if len(stated) < needed or chosen.columns < 1:
        cause = f"[weight-t] has {len(stated)} weights, but the tables have {needed} scores"
        raise InputError(cause, ini.path, stated[0].line if stated else chosen.line)
    factors = ini.words(chosen.line)[1:3]
    ini = ini.with_words(chosen.line, ["0", *factors, str(chosen.columns + len(weights)), path])
    before = sum(table.columns for table in tables if table.line <= chosen.line)
    return ini.with_lines_after(stated[before - 1].line, weights)


def _edit_new(ini: MosesIni, chosen: _Table, path: str, weights: Sequence[str]) -> MosesIni:
    feature = next(feature for feature in ini.features if feature.line == chosen.line)
    arguments = {
        **feature.arguments,
        "num-features": str(chosen.columns + len(weights)),
        "path": path,
    }
    if "tuneable-components" in arguments:
        arguments["tuneable-components"] += ",1" * len(weights)
    kind = feature.kind
    if kind in _BINARISED_TABLES:
        kind = _TEXT_TABLE
        arguments.pop("load", None)
    edited = ini.with_feature(replace(feature, kind=kind, arguments=arguments))
    return _extend_weights(_keep_names(edited, ini.features), feature.name, chosen.columns, weights)


def _keep_names(ini: MosesIni, originals: Sequence[Feature]) -> MosesIni:
    """Default names follow from types, so a changed type would orphan weights."""
    for index, original in enumerate(originals):
        feature = ini.features[index]
        if feature.name != original.name:
            arguments = {"name": original.name, **feature.arguments}
            ini = ini.with_feature(replace(feature, arguments=arguments))
    return ini


def _extend_weights(ini: MosesIni, name: str, columns: int, weights: Sequence[str]) -> MosesIni:
    if name not in ini.weights:
        ini = ini.with_weights({name: [1.0] * columns})  # what Moses assumes
    if len(ini.weights[name]) != columns:
        cause = f"{name} has {len(ini.weights[name])} weights, but {columns} scores"
        raise InputError(cause, ini.path, ini.weight_settings[name].line)
    for section in _WEIGHT_SECTIONS:
        for line, words in ini.settings(section):
            if words[0] == f"{name}=":
                ini = ini.with_words(line, [*words, *weights])
    return ini
