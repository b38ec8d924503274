"""Checking the files that a moses.ini names, and that they are what it says."""

import logging
from collections.abc import Iterator
from pathlib import Path

from moses_bridge.checks.findings import Findings
from moses_bridge.checks.table_checks import TableCheck
from moses_bridge.formats.ini.ini_paths import locate, named_files
from moses_bridge.formats.ini.ini_tables import named_table, text_table
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.formats.ini.old_ini import old_models
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)


def check_paths(ini: MosesIni, findings: Findings) -> None:
    for line, _, _, path in named_files(ini):
        file = locate(ini, path)
        if file is None:
            hint = " Moses expands neither variables nor ~." if "$" in path or "~" in path else ""
            findings.error(line, f"{path} was not found.{hint}")
        elif not Path(path).is_absolute() and file.parent != Path(path).parent.resolve():
            message = f"Moses finds {path} only when it is run from the ini's folder"
            findings.warning(line, message, "relative")


def check_tables(ini: MosesIni, findings: Findings, options: ReadOptions) -> Iterator[Findings]:
    """The findings of each text table. A disagreement with the ini goes to the ini's."""
    for feature in ini.features or _old_features(ini):
        file = _table_to_check(ini, feature, findings)
        if file is None:
            continue
        log.info(f"Checking {file}")
        arguments = feature.arguments
        sides = [
            arguments.get(f"{side}-factor", "0").count(",") + 1 for side in ("input", "output")
        ]
        table = TableCheck(file, options, None if ini.is_old_format else (sides[0], sides[1]))
        kind = arguments.get("type", "").split("-")
        if feature.is_phrase_table:
            table.as_phrase_table()
        else:
            table.as_reordering_table(2 if "f" in kind else 3)
        declared = arguments.get("num-features")
        if (
            table.columns
            and declared not in (None, str(table.columns))
            and "collapseff" not in kind
        ):
            message = (
                f"{declared} features are declared, but {file.name} has {table.columns} scores"
            )
            findings.error(feature.line, message)
        yield table.findings


def _old_features(ini: MosesIni) -> Iterator[Feature]:
    types = {line: words[1] for line, words in ini.settings("distortion-file") if len(words) > 1}
    for line, kind, size, _, path in old_models(ini):
        arguments = {"path": path, "num-features": str(size), "type": types.get(line, "")}
        yield Feature(line, kind, kind, arguments)


def _table_to_check(ini: MosesIni, feature: Feature, findings: Findings) -> Path | None:
    """The text table that Moses would load for a feature, with a word if it is a surprise."""
    file = named_table(ini, feature)
    if file is None:
        return None
    path, loaded = feature.arguments["path"], text_table(ini, feature)
    if feature.is_phrase_table and not file.is_file():
        message = f"{feature.kind} needs a text table under exactly the name {path}"
        findings.error(feature.line, message)
    elif loaded is None and file.is_file():
        message = f"Moses silently loads the binarised table beside {path} in its place"
        findings.warning(feature.line, message)
    return loaded
