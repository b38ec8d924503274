"""Checking that the files named in a moses.ini exist and match their declarations."""

import logging
from collections.abc import Iterator
from pathlib import Path

from moses_bridge.checks.findings import Findings
from moses_bridge.checks.ini_checks import is_syntax_system
from moses_bridge.checks.table_checks import TableCheck
from moses_bridge.core.errors import USE_MOSES, InputError
from moses_bridge.formats.ini.ini_features import KENLM, NGRAM_MODELS, Feature
from moses_bridge.formats.ini.ini_paths import (
    locate,
    named_files,
    named_table,
    not_found,
    text_table,
)
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.ini.old_ini import all_features
from moses_bridge.io.reading import ReadOptions
from moses_bridge.lm.arpa import OtherToolkitError, read_counts
from moses_bridge.lm.kenlm_layout import KenlmLayout, is_kenlm_binary

log = logging.getLogger(__name__)

_KENLM_ORDER = 6


def check_paths(ini: MosesIni, findings: Findings) -> None:
    for line, _, _, path in named_files(ini):
        file = locate(ini, path)
        if file is None:
            findings.refusal(not_found(ini, path, line))
        elif not Path(path).is_absolute() and file.parent != Path(path).parent.resolve():
            message = f"Moses finds {path} only when it is run from the ini's folder"
            findings.warning(line, message, "relative")
    for line, words in ini.settings("weight-file"):
        _exact_file(ini, words[0], line, findings)


def check_language_models(ini: MosesIni, findings: Findings, options: ReadOptions) -> None:
    """Check the name and the header of each n-gram model."""
    for feature in all_features(ini):
        path = feature.arguments.get("path")
        if path and feature.kind in (*NGRAM_MODELS, "OpSequenceModel"):
            file = _exact_file(ini, path, feature.line, findings)
            if file and feature.kind in NGRAM_MODELS:
                _check_header(file, feature, findings, options)


def _exact_file(ini: MosesIni, path: str, line: int, findings: Findings) -> Path | None:
    """The file of exactly this name. Report one that exists only with a suffix such as `.gz`."""
    file = locate(ini, path)
    if file and not file.exists():
        other = min(p.name for p in file.parent.iterdir() if p.name.startswith(f"{file.name}."))
        findings.error(line, f"Moses opens exactly the name {path}, but there is only {other}")
        return None
    return file


def _check_header(file: Path, feature: Feature, findings: Findings, options: ReadOptions) -> None:
    try:
        binary = KenlmLayout(file) if is_kenlm_binary(file) else None
        order = len(binary.levels if binary else read_counts(file, options))
    except InputError as error:
        if feature.kind == KENLM:
            findings.refusal(error)
        elif isinstance(error, OtherToolkitError):
            cause = (
                f"the built-in decoder reads only ARPA and KenLM models, and {file.name} is none"
            )
            findings.note(feature.line, f"{cause}. {USE_MOSES}")
        return
    if binary and not binary.has_words:
        message = f"{file.name} was built without its list of words, which Moses needs"
        findings.error(feature.line, message)
    if feature.kind == KENLM and order > _KENLM_ORDER:
        message = f"Moses loads {file.name} only if it was built with --max-kenlm-order={order}"
        findings.warning(feature.line, message)


def check_tables(ini: MosesIni, findings: Findings, options: ReadOptions) -> Iterator[Findings]:
    """Yield each text table's findings. A mismatch with the ini is added to `findings`."""
    for feature in all_features(ini):
        if file := _table_to_check(ini, feature, findings):
            log.info(f"Checking {file}")
            keys = ("input-factor", "output-factor")
            source, target = (feature.arguments.get(key, "0").count(",") + 1 for key in keys)
            factors = None if ini.is_old_format else (source, target)
            table = TableCheck(file, options, factors, allows_rules=is_syntax_system(ini))
            with findings.catching():
                _check_table(table, feature, findings, ini.is_old_format)
            yield table.findings


def _check_table(table: TableCheck, feature: Feature, findings: Findings, is_old: bool) -> None:
    if feature.is_phrase_table:
        table.as_phrase_table()
        declared = feature.size
    elif is_old:  # its types, such as `orientation`, may be unknown today
        table.as_reordering_table(2 if "f" in feature.arguments["type"].split("-") else 3)
        declared = feature.count("num-features")
    else:
        table.as_reordering_table(3 if feature.reordering_type.has_targets else 2)
        declared = feature.reordering_type.table_columns
    if table.columns not in (0, declared):
        fact = f"{Path(table.path).name} has {table.columns} scores"
        findings.error(feature.line, f"{declared} features are declared, but {fact}")


def _table_to_check(ini: MosesIni, feature: Feature, findings: Findings) -> Path | None:
    """The text table that Moses would load, if any. Report a missing or shadowed text table."""
    if (file := named_table(ini, feature)) is None:
        return None
    path, loaded = feature.arguments["path"], text_table(ini, feature)
    if feature.is_phrase_table and not file.is_file():
        message = f"{feature.kind} needs a text table under exactly the name {path}"
        findings.error(feature.line, message)
    elif loaded is None and file.is_file():
        message = f"Moses silently loads the binarised table beside {path} in its place"
        findings.warning(feature.line, message)
    return loaded
