"""The hidden file in which an output grows until it is whole.

Its writer locks it, so a later run can tell what a killed run left from a live run's work.
Windows needs no lock, because it refuses to delete a file that is open.
"""

import glob
import os
import shutil
import sys
import uuid
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

if sys.platform != "win32":
    import fcntl

before_replacing: ContextVar[tuple[Callable[[Path, Path], None], ...]] = ContextVar(
    "before_replacing", default=()
)
"""Each is called with an output's path and the whole file that is about to take that name."""


def new_partial(final: Path) -> tuple[Path, IO[bytes]]:
    """Create and open a hidden file beside `final`. It stays locked until it is closed."""
    clear_abandoned(final.parent, final.name)
    while True:
        partial = final.with_name(f".{final.name}.{uuid.uuid4().hex[:8]}.partial")
        stream = partial.open("xb")
        if sys.platform != "win32":
            with suppress(OSError):  # on a file system without locks, nothing is cleared either
                fcntl.flock(stream, fcntl.LOCK_EX)
        if partial.exists():  # another run may have cleared it just before it was locked
            return partial, stream
        stream.close()


def clear_abandoned(folder: Path, name: str | None = None) -> None:
    """Delete the partial files that killed runs left for the output `name`, or for any output."""
    for partial in folder.glob(f".{glob.escape(name) if name else '*'}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            if sys.platform == "win32":
                partial.unlink()
                continue
            with partial.open("rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                partial.unlink()


def keep_permissions(final: Path, replacement: Path) -> None:
    """Give `replacement` the mode and group of the output that it replaces, if there is one."""
    with suppress(OSError):
        if sys.platform != "win32":
            os.chown(replacement, -1, final.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(final, replacement)
