"""Which of an ini's features are tables in text form, and the file that each one loads."""

from pathlib import Path

from moses_bridge.formats.ini.ini_paths import locate
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni

_BINARISED_REORDERING = (".minlexr", ".binlexr.idx")


def named_table(ini: MosesIni, feature: Feature) -> Path | None:
    """Where the `path=` of a phrase or reordering table that may be text points, if to anything."""
    path = feature.arguments.get("path")
    is_table = feature.kind in ("PhraseDictionaryMemory", "LexicalReordering")
    return locate(ini, path) if path and is_table else None


def text_table(ini: MosesIni, feature: Feature) -> Path | None:
    """The feature's text table, unless Moses would prefer a binarised one that lies beside it."""
    path = named_table(ini, feature)
    if path is None:
        return None
    is_binarised = any(Path(f"{path}{suffix}").exists() for suffix in _BINARISED_REORDERING)
    if is_binarised and not feature.is_phrase_table:
        return None
    return next(filter(Path.is_file, (path, Path(f"{path}.gz"))), None)
