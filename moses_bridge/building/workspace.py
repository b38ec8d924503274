"""Where a build keeps its finished files until all are there, so that a rerun can go on."""

import hashlib
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from moses_bridge.building.aligned_corpus import EncodedText, Ragged
from moses_bridge.io.work_folder import LOCK, exclusive

_VERSION = 1  # raise it when the same text and settings come to give other files
_NAME = ".unfinished-build"


def fingerprint(*parts: EncodedText | Ragged | int | str | None) -> str:
    """A digest of everything that a build's files depend on."""
    digest = hashlib.sha256()
    for part in (_VERSION, *parts):
        if isinstance(part, EncodedText):
            digest.update(ascii(part.words).encode())
            part = part.sentences
        if isinstance(part, Ragged):
            digest.update(part.lengths.tobytes())
            digest.update(part.values.tobytes())
        else:
            digest.update(f"{part!r},".encode())
    return digest.hexdigest()[:32]


@contextmanager
def workspace(folder: Path, key: str, names: Iterable[str]) -> Iterator[Path]:
    """A hidden folder inside `folder`, which is removed if the block leaves it empty.

    Of what an earlier build left there, only the files `names` are kept, and only if it had the
    same `key`.
    """
    root = folder / _NAME
    work = root / key
    is_needed = True
    try:
        with exclusive(root, folder):
            work.mkdir(exist_ok=True)
            kept = {root / LOCK, work, *(work / name for name in names)}
            for stale in {*root.iterdir(), *work.iterdir()} - kept:
                if stale.is_dir():
                    shutil.rmtree(stale)
                else:
                    stale.unlink()
            try:
                yield work
            finally:
                is_needed = any(work.iterdir())
    finally:
        if not is_needed:
            shutil.rmtree(root, ignore_errors=True)
