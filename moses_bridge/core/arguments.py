"""Conveniences and checks for the arguments of public calls."""

import shlex
import sys
from collections.abc import Collection, Sequence
from os import PathLike
from typing import Any

from moses_bridge.core.errors import InputError, StrPath

Paths = StrPath | Sequence[StrPath]


def as_list(values: Paths) -> list[Any]:
    """The values of a repeatable option as a list. A single string or path is wrapped in one."""
    return [values] if isinstance(values, str | PathLike) else list(values)


def check_range(name: str, value: float, lowest: float, highest: float) -> None:
    if not lowest <= value <= highest:
        option = "--" + name.replace("_", "-")
        raise InputError(f"{option} must be from {lowest:,} to {highest:,}, not {value}")


def check_choice(kind: str, name: str, choices: Collection[str]) -> None:
    if name not in choices:
        raise InputError(f"unknown {kind} {name!r}", cure=f"Choose from {', '.join(choices)}.")


def split_flags(flags: str | Sequence[str], option: str = "--decoder-flags") -> list[str]:
    """Split a string of flags as a shell would. On Windows, a backslash is part of a path."""
    if not isinstance(flags, str):
        return list(flags)
    lexer = shlex.shlex(flags, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    lexer.escape = "" if sys.platform == "win32" else "\\"
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"{option} cannot be split into words: {error}") from None
