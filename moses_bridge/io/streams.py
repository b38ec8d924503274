"""Telling files from streams: `-`, pipes, devices, and paths that name an open descriptor."""

import os
import re
from pathlib import Path

from moses_bridge.core.errors import StrPath

_DESCRIPTOR = re.compile(r"(?:/dev|/proc/(?P<process>\d+)(?:/task/\d+)?)/fd/(?P<number>\d{1,9})")
_MOST_LINKS = 40  # as many as Linux follows


def is_stream(path: StrPath) -> bool:
    """Whether the path can only be read or written in order, and never renamed into place.

    `/dev/stdout` is a stream even when the shell has sent it to a file, which others write too.
    """
    file = Path(path)
    is_special = file.exists() and not file.is_file() and not file.is_dir()
    return file == Path("-") or is_special or _as_descriptor(file) is not None


def own_descriptor(path: StrPath) -> int | None:
    """The descriptor of this process that a path such as `/dev/fd/3`, or a link to one, names."""
    match = _as_descriptor(Path(path))
    return int(match["number"]) if match and match["process"] in (None, str(os.getpid())) else None


def is_standard_output(path: StrPath) -> bool:
    return str(path) == "-" or own_descriptor(path) == 1


def _as_descriptor(path: Path) -> re.Match[str] | None:
    """Follow links one at a time, since `resolve` would go on to the file that is open."""
    for _ in range(_MOST_LINKS):
        path = Path(os.path.realpath(path.parent), path.name)
        if (match := _DESCRIPTOR.fullmatch(str(path))) or not path.is_symlink():
            return match
        path = path.parent / path.readlink()
    return None
