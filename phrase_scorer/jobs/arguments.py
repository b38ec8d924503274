"""Checks and conversions that several jobs apply to their arguments."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath


def as_paths(paths: StrPath | Sequence[StrPath]) -> list[Path]:
    """One path or several, as a list."""
    return [Path(paths)] if isinstance(paths, str | PathLike) else list(map(Path, paths))


def check_budget(max_minutes: float | None) -> None:
    if max_minutes is not None and not 0 < max_minutes < math.inf:
        raise InputError(f"--max-minutes must be a positive number, not {max_minutes}")
