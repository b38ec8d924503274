"""Where the tuning loop keeps filtered tables and lists, under names made from their inputs.

A file's name is a digest of all that it depends on. So a rerun finds whatever it can use, and
nothing that another table, ini, text or decoder left behind.
"""

import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.ini.ini_paths import locate, named_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.work_folder import LOCK, exclusive
from moses_bridge.io.writing import write_lines

FORMAT_VERSION = 1

_MANIFEST = "tuning.json"
_SYSTEM = re.compile("system-[0-9a-f]{16}")
_COMPANIONS = re.compile(r"(\.gz|\.minphr|\.minlexr|\.binphr\..*|\.binlexr\..*)?")


def digest(*parts: object) -> str:
    """A short name for values that JSON can hold."""
    return fingerprint([], parts)[:16]


def model_files(ini: MosesIni) -> Iterator[Path]:
    """Every file that a decoder may load for this ini, binarised parts included."""
    for named in named_files(ini):
        path = locate(ini, named.path)
        if path is None:
            raise InputError(f"{named.path} was not found", ini.path, named.line)
        for file in sorted(path.parent.iterdir()):
            if file.name.startswith(path.name) and _COMPANIONS.fullmatch(file.name, len(path.name)):
                yield from filter(Path.is_file, [file, *sorted(file.rglob("*"))])


@contextmanager
def system_folder(work: StrPath, key: str, *, keep: bool) -> Iterator[Path]:
    """The folder of one system inside `work`. It outlives a failure always, success if `keep`."""
    root = Path(work)
    _claim(root)
    with exclusive(root, work):
        folder = root / f"system-{key}"
        for other in root.iterdir():
            if _SYSTEM.fullmatch(other.name) and other != folder:
                shutil.rmtree(other)
        folder.mkdir(exist_ok=True)
        yield folder
        if not keep:
            shutil.rmtree(folder)
    if not keep and {file.name for file in root.iterdir()} <= {_MANIFEST, LOCK}:
        shutil.rmtree(root)


def _claim(root: Path) -> None:
    """Make the folder ours, unless it holds someone else's files or a later release's."""
    manifest = root / _MANIFEST
    cure = "Give a new or empty folder as --work-dir."
    if not manifest.is_file():
        # Hidden files do not count: a kill may leave the lock, or half a manifest.
        if root.exists() and (not root.is_dir() or any(root.glob("[!.]*"))):
            raise InputError("this is not a work folder of tune-weights", root, cure=cure)
        root.mkdir(parents=True, exist_ok=True)
        write_lines(manifest, [json.dumps({"format": FORMAT_VERSION})])
    try:
        version = json.loads(manifest.read_bytes())["format"]
    except (ValueError, KeyError, TypeError):
        raise InputError("this is not a manifest of tune-weights", manifest, cure=cure) from None
    if version != FORMAT_VERSION:
        raise InputError(f"format {version} belongs to a later release", manifest, cure=cure)
