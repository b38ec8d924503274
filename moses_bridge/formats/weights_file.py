"""Weights files: a version comment, then `name= value ...` lines as in `[weight]`.

Format 2 adds a comment for each feature whose origin is known.

The files of Moses's tuners are read too. Some of them give dense weights by position, in the order
of the n-best list's values: mert as a row of numbers, and kbmira and MegaM as `F0 value` lines.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import FeatureLayout, Weights, is_finite_number, is_sparse
from moses_bridge.core.words import NUMBER, split_words
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines
from moses_bridge.io.writing import write_lines

FORMAT_VERSION = 2

_HEADER = "# phrase-scorer weights, format "
_VERSION = re.compile(rf"{_HEADER}([0-9]{{1,9}})")
_ORIGIN = re.compile(r"# (\S+) was made by ([0-9a-f]{12})[ \t]*")
_POSITION = re.compile("F[0-9]+")
_MEGAM_BIAS = "**BIAS**"


class _WeightLine(NamedTuple):
    line: int
    label: str
    words: list[str]


def write_weights(
    path: StrPath, weights: Weights, comments: Iterable[str] = (), encoding: str = "utf-8"
) -> None:
    """Write weights with every digit, so that reading them back ranks exactly alike."""
    version = FORMAT_VERSION if weights.origins else 1
    lines = [f"{_HEADER}{version}", *(f"# {comment}" for comment in comments)]
    lines += (f"# {name} was made by {origin}" for name, origin in weights.origins.items())
    lines += (f"{name}= {' '.join(map(repr, values))}" for name, values in weights.items())
    write_lines(path, lines, encoding)


def read_weights(
    path: StrPath,
    options: ReadOptions = DEFAULT_READING,
    *,
    allow_empty: bool = False,
    layout: FeatureLayout | None = None,
) -> Weights:
    """Read our files, the output of `moses -show-weights`, or the files of Moses's tuners.

    Weights that are given by position need `layout`, the dense features of the list they are for.
    """
    lines = list(read_lines(path, options, allow_empty=allow_empty))
    entries = list(_entries(lines, path))
    if not entries and not allow_empty:
        raise InputError("the file holds no weights", path, 1)
    origins = {match[1]: match[2] for _, line in lines if (match := _ORIGIN.fullmatch(line))}
    return Weights(_values(entries, layout, path), origins)


def _values(entries: list[_WeightLine], layout: FeatureLayout | None, path: StrPath) -> Weights:
    if layout is None:
        return _named(entries, path)
    dense = [entry for entry in entries if not is_sparse(entry.label, len(entry.words))]
    labels = {entry.label for entry in dense}
    if labels and all(map(NUMBER.fullmatch, labels)):
        vector = _row(dense, layout, path)
    elif all(map(_POSITION.fullmatch, labels)) and not labels <= layout.columns.keys():
        vector = _numbered(dense, layout, path)
    else:
        return _named(entries, path)
    sparse = _named((entry for entry in entries if entry.label not in labels), path)
    return Weights.from_vector(layout, np.array(vector)).updated(sparse)


def _entries(lines: Iterable[NumberedLine], path: StrPath) -> Iterator[_WeightLine]:
    for number, line in lines:
        if (version := _VERSION.match(line)) and int(version[1]) > FORMAT_VERSION:
            cause = f"these weights have format {version[1]}, from a later release"
            raise InputError(cause, path, number, "Upgrade phrase-scorer.")
        if line == "not used":
            cause = "mert-moses.pl writes this placeholder when it tunes with kbmira or pro"
            raise InputError(cause, path, number, "Give the run's mert.out.")
        label, *words = split_words(line) or ["#"]
        words = list(takewhile(lambda word: not word.startswith("#"), words))  # a name may hold #
        if not (label.startswith("#") or label == _MEGAM_BIAS or words == ["UNTUNEABLE"]):
            yield _WeightLine(number, label, words)


def _named(entries: Iterable[_WeightLine], path: StrPath) -> Weights:
    values: dict[str, list[float]] = {}
    continued = None  # runN.dense repeats a feature's label for each of its columns
    for line, label, words in entries:
        name = label[:-1] if label.endswith(("=", ":")) else label
        if not words:
            cure = "Give a moses.ini as --ini." if label.startswith("[") else ""
            cause = f"{label[:40]!r} is not a name and its weights, as in 'LM0= 0.5'"
            raise InputError(cause, path, line, cure)
        is_column = len(words) == 1 and label.endswith("=") and not is_sparse(name)
        if name in values and not (is_column and name == continued):
            raise InputError(f"{name} is given twice", path, line)
        row = (_weight(word, path, line) for word in words if word != "UNTUNEABLECOMPONENT")
        values.setdefault(name, []).extend(row)
        continued = name if is_column else None
    return Weights(values)


def _row(entries: list[_WeightLine], layout: FeatureLayout, path: StrPath) -> list[float]:
    """The one row of mert's weights.txt, or the first of init.opt, whose other two are bounds."""
    if len(entries) not in (1, 3):
        cause = f"{len(entries):,} rows of numbers, but mert writes 1 and init.opt has 3"
        raise InputError(cause, path, entries[1].line)
    rows = [
        [_weight(word, path, line) for word in (label, *words)] for line, label, words in entries
    ]
    for entry, row in zip(entries, rows, strict=True):
        if len(row) != layout.width:
            raise _misfit(f"{len(row):,} weight(s)", layout, path, entry.line)
    return rows[0]


def _numbered(entries: list[_WeightLine], layout: FeatureLayout, path: StrPath) -> list[float]:
    """The columns F0, F1 and so on. MegaM leaves out those that never vary, which count 0."""
    named = _named(entries, path)
    columns = dict.fromkeys((f"F{column}" for column in range(layout.width)), 0.0)
    for line, label, words in entries:
        if label not in columns:
            raise _misfit(f"{label[:40]} has a weight", layout, path, line)
        if len(named[label]) != 1:
            raise InputError(f"{label} is one column, but has {len(words)} weights", path, line)
        columns[label] = named[label][0]
    # These may be the weights from before a model was added, which must not silently count 0.
    if (last := f"F{layout.width - 1}") not in named:
        raise _misfit(f"{last} has no weight", layout, path, None)
    return list(columns.values())


def _misfit(fact: str, layout: FeatureLayout, path: StrPath, line: int | None) -> InputError:
    cause = f"{fact}, but the features have {layout.width:,} value(s): {layout}"
    return InputError(cause, path, line, "Tune on a list that has the same features.")


def _weight(word: str, path: StrPath, line: int) -> float:
    if not is_finite_number(word):
        raise InputError(f"the weight {word[:40]!r} is not a finite number", path, line)
    return float(word)
