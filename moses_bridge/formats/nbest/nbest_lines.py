"""N-best lists: `id ||| hypothesis ||| features ||| total`, then optional fields."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, starmap
from types import MappingProxyType
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import LARGEST_NUMBER, FeatureLayout, is_sparse
from moses_bridge.core.words import NUMBER, SEPARATOR, Words, split_words
from moses_bridge.formats.table.phrase_table import refuse_joined_lines
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines, without_blank_lines
from moses_bridge.io.writing import write_lines

UNLABELLED = "Unlabelled0"
"""The name given to values that no label precedes."""

_NO_SPARSE: Mapping[str, float] = MappingProxyType({})
_ID = re.compile(r"[ \t]*([0-9]{1,18})[ \t]*")
_SPAN_MARKER = re.compile(r"(?<![^ \t])\|[0-9]+-[0-9]+(?:,[^|]*)?\|(?![^ \t])")
_OLD_LABEL_END = re.compile(r":(?![^ \t])")


class Hypothesis(NamedTuple):
    """One translation of sentence number `sentence`, counted from 0.

    `dense` holds the values that Moses prints, in the order of `layout`. `total` also counts what
    it does not print, such as the unknown-word penalty. `extra` is the fields after the total.
    """

    sentence: int
    words: Words
    layout: FeatureLayout
    dense: tuple[float, ...]
    total: float
    sparse: Mapping[str, float] = _NO_SPARSE
    extra: tuple[str, ...] = ()


class NbestLine(NamedTuple):
    """One line of a list. `fields` joined by the separator is the line, byte for byte."""

    line: int
    hypothesis: Hypothesis
    fields: list[str]

    def edited(self, added: Iterable[tuple[str, float]] = (), total: float | None = None) -> str:
        """The line with more features and perhaps a new total. Old labels become `name=`."""
        sentence, text, features, old_total, *extra = self.fields
        kept = _OLD_LABEL_END.sub("=", features) if ":" in features else features
        kept = kept.rstrip(" \t")
        if UNLABELLED in self.hypothesis.layout.columns and f"{UNLABELLED}=" not in kept:
            kept = f" {UNLABELLED}= " + kept.lstrip(" \t")
        kept += "".join(f" {name}= {format_number(value)}" for name, value in added)
        if total is not None:
            old_total = f" {format_number(total)} " if extra else f" {format_number(total)}"
        return SEPARATOR.join((sentence, text, f"{kept} ", old_total, *extra))


def format_number(value: float) -> str:
    """Six significant digits, like Moses, but never `1e+06`, which its tuning script refuses."""
    return f"{value + 0.0:.6g}".replace("e+", "e")


def format_hypothesis(hypothesis: Hypothesis) -> str:
    """The line that Moses would write, sparse features last."""
    dense = (
        f"{name}= {' '.join(map(format_number, hypothesis.dense[columns]))}"
        for name, columns in hypothesis.layout.columns.items()
    )
    sparse = (f"{name}= {format_number(value)}" for name, value in hypothesis.sparse.items())
    text = "".join(f"{word} " for word in hypothesis.words)
    fields = (str(hypothesis.sentence), text, " ".join(chain(dense, sparse)))
    return f" {SEPARATOR} ".join((*fields, format_number(hypothesis.total), *hypothesis.extra))


def sentence_id(field: str) -> int | None:
    """Parse a line's first field as a sentence id, or return None if it is not one."""
    return int(field) if _ID.fullmatch(field) else None


def write_nbest(path: StrPath, hypotheses: Iterable[Hypothesis], encoding: str = "utf-8") -> None:
    write_lines(path, map(format_hypothesis, hypotheses), encoding)


def read_nbest(path: StrPath, options: ReadOptions = DEFAULT_READING) -> Iterator[NbestLine]:
    """Stream a list in file order. Every line must have the dense features of the first."""
    return starmap(LineParser(path, options).parse, read_unparsed(path, options))


def read_unparsed(path: StrPath, options: ReadOptions) -> Iterator[NumberedLine]:
    return without_blank_lines(read_lines(path, options), path, options)


class LineParser:
    """Parses the lines of one list. Every line must have the dense features of the first."""

    def __init__(self, path: StrPath, options: ReadOptions = DEFAULT_READING) -> None:
        self.layout: FeatureLayout | None = None
        self._path = path
        self._options = options
        self._first_line = 0
        self._usual_features: re.Pattern[str] | None = None

    def parse(self, number: int, line: str) -> NbestLine:
        fields = line.split(SEPARATOR)
        if len(fields) < 4:
            cause = f"{len(fields)} field(s), not 'id ||| hypothesis ||| features ||| total'"
            raise InputError(cause, self._path, number)
        refuse_joined_lines(fields, self._path, number)
        if (sentence := sentence_id(fields[0])) is None:
            shown = fields[0].strip(" \t")[:40]
            cause = f"the sentence id {shown!r} is not a whole number from 0"
            raise InputError(cause, self._path, number, "Is this an n-best list?")
        text = _SPAN_MARKER.sub("", fields[1]) if "|" in fields[1] else fields[1]
        words = self._options.words(text, self._path, number)
        dense, sparse = self._features(fields[2], number)
        assert self.layout is not None
        total = self._number(fields[3].strip(" \t"), number, "the total")
        extra = tuple(field.strip(" \t") for field in fields[4:])
        hypothesis = Hypothesis(sentence, words, self.layout, dense, total, sparse, extra)
        return NbestLine(number, hypothesis, fields)

    def _features(self, text: str, line: int) -> tuple[tuple[float, ...], Mapping[str, float]]:
        if self._usual_features and (match := self._usual_features.fullmatch(text)):
            try:
                values = tuple(map(float, match.groups()))
                if math.hypot(*values) < LARGEST_NUMBER:
                    return values, _NO_SPARSE
            except ValueError:
                pass  # the slow path below raises the precise error
        dense: dict[str, list[float]] = {}
        sparse: dict[str, float] = {}
        for name, row in self._labelled(split_words(text), line):
            if is_sparse(name, len(row)):
                sparse[name] = sparse.get(name, 0.0) + row[0]
            elif row:
                dense.setdefault(name, []).extend(row)
        self._check_layout(FeatureLayout(tuple((n, len(row)) for n, row in dense.items())), line)
        return tuple(chain.from_iterable(dense.values())), sparse

    def _labelled(self, tokens: Sequence[str], line: int) -> list[tuple[str, list[float]]]:
        features: list[tuple[str, list[float]]] = [(UNLABELLED, [])]
        for token in tokens:
            if len(token) > 1 and token.endswith(("=", ":")):
                features.append((token[:-1], []))
            else:
                features[-1][1].append(self._number(token, line, "the feature value"))
        return features

    def _check_layout(self, layout: FeatureLayout, line: int) -> None:
        if self.layout is None:
            self.layout, self._first_line = layout, line
            patterns = (
                f" {re.escape(name)}[=:]" + " ([-0-9.e]+)" * size for name, size in layout.features
            )
            self._usual_features = re.compile("".join(patterns) + " ")
        elif layout != self.layout:
            cause = f"the features are {layout}, but line {self._first_line} has {self.layout}"
            raise InputError(cause, self._path, line)

    def _number(self, token: str, line: int, what: str) -> float:
        if not NUMBER.fullmatch(token):
            raise InputError(f"{what} {token[:40]!r} is not a number", self._path, line)
        if abs(value := float(token)) > LARGEST_NUMBER:
            raise InputError(f"{what} {token[:40]} is infinite to Moses", self._path, line)
        return value
