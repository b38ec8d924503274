"""Pointing the ini of a system that was copied from elsewhere at the files that came with it."""

import logging
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_paths import (
    copy_beside,
    find_file,
    ini_spelling,
    locate,
    located_files,
    named_files,
    with_path,
)
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_outputs

log = logging.getLogger(__name__)


def relocate_ini(
    ini: StrPath, output: StrPath, *, encoding: str = "utf-8", max_words: int = 1000
) -> None:
    """Write a copy of `ini` with absolute paths to the models that lie beside it.

    A model that does not lie there stays where the ini says, and must exist.
    """
    system = MosesIni.read(ini, ReadOptions(encoding, max_words))
    old_paths: dict[Path, str] = {}
    for named in list(named_files(system)):
        file = _new_place(system, named.path) or find_file(system, named.path, named.line)
        if Path(other := old_paths.setdefault(file, named.path)) != Path(named.path):
            cause = f"{file} could be the copy of either {other} or {named.path}"
            raise InputError(cause, ini, named.line, "Give each its old folder's name as a folder.")
        system = with_path(system, named, ini_spelling(file))
    check_outputs([output], [ini, *old_paths])
    system.write(output)
    for file, path in old_paths.items():
        log.info(f"{path} -> {file}")


def _new_place(ini: MosesIni, path: str) -> Path | None:
    if not Path(path).is_absolute() and (file := locate(ini, path, Path(ini.path).parent)):
        return file
    copy = copy_beside(ini, path)
    is_another_model = copy in located_files(ini) and locate(ini, path)
    return None if is_another_model else copy
