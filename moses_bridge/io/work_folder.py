"""Keeping two runs from working in one folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from moses_bridge.core.errors import InputError, StrPath

LOCK = ".lock"


@contextmanager
def exclusive(folder: Path, name: StrPath) -> Iterator[None]:
    """Create `folder` if need be, and hold it. A refusal calls it `name`. A kill frees it."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        cure = "Wait for it, or give another name."
        raise InputError("another run is writing here", name, cure=cure) from None
    try:
        yield
    finally:
        lock.release()
