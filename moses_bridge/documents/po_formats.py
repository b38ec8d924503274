"""A last check that a translated format string takes the arguments of its message.

A translator keeps placeholders, but only the catalogue says which `%` or `{` a program will read,
and a memory may hold a translation that was never meant as a format.
"""

import re
from collections.abc import Callable
from itertools import count
from typing import Any

from moses_bridge.core.errors import InputError

Arguments = set[tuple[object, str]]

_NUMBERING = [f"{name}-format" for name in ("c", "objc", "javascript", "php", "perl", "awk")]
_CONVERSION = r"[-+ #0']*[\d*]*(?:\.[\d*]*)?(?:hh?|ll?|[Lqjzt])?(<PRI\w+>|.?)"
_C = re.compile(rf"%(?:(\d+)\$)?{_CONVERSION}")
_PYTHON = re.compile(rf"%(?:\(([^()]*)\))?{_CONVERSION}")
_BRACES = re.compile(r"\{\{|\}\}|(\{[^{}:!,]*)(?:[^{}]|\{[^{}]*\})*\}|([{}])")
_TYPES = {"", *"dfscp@"}
_SAME_TYPE = str.maketrans("iuoxXeEFgGra", "dddddfffffss")


def check_arguments(entry: Any, translation: str) -> None:
    """A plural form may leave some out, as in "one file".

    As in gettext, a message that is no such format is not checked: `%b %d` is a date.
    """
    for flag in filter(_READERS.__contains__, entry.flags):
        given, taken = (_READERS[flag](text) for text in (entry.msgid, translation))
        if entry.msgid_plural:
            given |= _READERS[flag](entry.msgid_plural)
        if any(kind not in _TYPES for _, kind in given):
            continue
        if not taken <= given or (taken != given and not entry.msgid_plural):
            raise InputError(f"the translation is not a {flag} string with the same arguments")


def numbers_arguments(entry: Any) -> bool:
    """Whether the program reads `%2$s`."""
    formats = [flag for flag in entry.flags if re.fullmatch("(?!no-).*-format", flag)]
    return bool(formats) and all(flag in _NUMBERING for flag in formats)


def _printf(pattern: re.Pattern[str]) -> Callable[[str], Arguments]:
    def arguments(text: str) -> Arguments:
        positions = map(str, count(1))
        directives = ((name, kind) for name, kind in pattern.findall(text) if kind != "%")
        return {(name or next(positions), _type(kind)) for name, kind in directives}

    return arguments


def _type(conversion: str) -> str:
    return conversion.removeprefix("<PRI")[:1].translate(_SAME_TYPE) or "unfinished"


def _braces(text: str) -> Arguments:
    return set(_BRACES.findall(text)) - {("", "")}


_READERS = {
    **dict.fromkeys(_NUMBERING, _printf(_C)),
    "python-format": _printf(_PYTHON),
    "python-brace-format": _braces,
    "csharp-format": _braces,
}
