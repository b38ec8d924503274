"""Weights files: a version comment, then `name= value ...` lines as in `[weight]`."""

import re
from collections.abc import Iterable
from itertools import takewhile

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import LARGEST_NUMBER, Weights
from moses_bridge.core.words import NUMBER, split_words
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines
from moses_bridge.io.writing import write_lines

FORMAT_VERSION = 1

_HEADER = "# phrase-scorer weights, format "
_VERSION = re.compile(rf"{_HEADER}([0-9]{{1,9}})")


def write_weights(
    path: StrPath, weights: Weights, comments: Iterable[str] = (), encoding: str = "utf-8"
) -> None:
    """Write weights with every digit, so that reading them back ranks exactly alike."""
    lines = [f"{_HEADER}{FORMAT_VERSION}", *(f"# {comment}" for comment in comments)]
    lines += (f"{name}= {' '.join(map(repr, values))}" for name, values in weights.items())
    write_lines(path, lines, encoding)


def read_weights(
    path: StrPath, options: ReadOptions = DEFAULT_READING, *, allow_empty: bool = False
) -> Weights:
    """Read our files, the output of `moses -show-weights`, or Moses's sparse `name value` files."""
    values: dict[str, list[float]] = {}
    for number, line in read_lines(path, options, allow_empty=allow_empty):
        if (version := _VERSION.match(line)) and int(version[1]) > FORMAT_VERSION:
            cause = f"these weights have format {version[1]}, from a later release"
            raise InputError(cause, path, number, "Upgrade phrase-scorer.")
        label, *words = split_words(line) or ["#"]
        words = list(takewhile(lambda word: not word.startswith("#"), words))  # a name may hold #
        if label.startswith("#") or words == ["UNTUNEABLE"]:
            continue
        name = label[:-1] if label.endswith(("=", ":")) else label
        if not words:
            cure = "Give a moses.ini as --ini." if label.startswith("[") else ""
            cause = f"{label[:40]!r} is not a name and its weights, as in 'LM0= 0.5'"
            raise InputError(cause, path, number, cure)
        if name in values:
            raise InputError(f"{name} is given twice", path, number)
        values[name] = [_weight(w, path, number) for w in words if w != "UNTUNEABLECOMPONENT"]
    if not values and not allow_empty:
        raise InputError("the file holds no weights", path, 1)
    return Weights(values)


def _weight(word: str, path: StrPath, line: int) -> float:
    if not NUMBER.fullmatch(word) or abs(float(word)) > LARGEST_NUMBER:
        raise InputError(f"the weight {word[:40]!r} is not a finite number", path, line)
    return float(word)
