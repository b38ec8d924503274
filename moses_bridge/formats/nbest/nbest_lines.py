"""N-best lists: `id ||| hypothesis ||| features ||| total`, then optional fields.

Marian puts its alignments and word scores before the features. Joshua joins each label to its value
(`lm_0=-2.2`), and leaves out some features where they are 0. See `nbest_costs` for other tools.

A feature that we add follows its origin, `Neural0@5d41402abc4b=`. That is a label without values,
which Moses's extractor passes over. In Joshua's form it has the value 0.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, starmap, tee
from types import MappingProxyType
from typing import NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import (
    LARGEST_NUMBER,
    MOST_DENSE_VALUES,
    FeatureLayout,
    Origins,
    is_sparse,
)
from moses_bridge.core.words import NUMBER, SEPARATOR, Words, split_words
from moses_bridge.formats.nbest.nbest_costs import in_moses_form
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
_MARIAN_FIELD = re.compile(r"[-+0-9.,e \t]*|[ \t]*WordScores=.*")
_JOSHUA_DENSE = re.compile(r"(?:lm|tm_.+)_[0-9]+")
_ORIGIN = re.compile(r" ([A-Za-z0-9]+)@([0-9a-f]{12})=0?(?= )")
_LOOKAHEAD = 1000


class Hypothesis(NamedTuple):
    """One translation of sentence number `sentence`, counted from 0.

    `dense` holds the values that Moses prints, in the order of `layout`. `total` also counts what
    it does not print, such as the unknown-word penalty. `extra` is the optional fields.
    """

    sentence: int
    words: Words
    layout: FeatureLayout
    dense: tuple[float, ...]
    total: float
    sparse: Mapping[str, float] = _NO_SPARSE
    extra: tuple[str, ...] = ()


class NbestLine(NamedTuple):
    """One line of a list. `fields` joined by the separator is the line, byte for byte.

    The features are `fields[place]`, and the total follows. `is_joined` tells if the list has
    `name=value` for `name= value`.
    """

    line: int
    hypothesis: Hypothesis
    fields: list[str]
    place: int = 2
    is_joined: bool = False

    @property
    def origins(self) -> Origins:
        return dict(_ORIGIN.findall(self.fields[self.place]))

    def edited(
        self,
        added: Iterable[tuple[str, float]] = (),
        total: float | None = None,
        origins: Origins | None = None,
    ) -> str:
        """The line with more features and perhaps a new total. Old labels become `name=`."""
        features, old_total, *extra = self.fields[self.place :]
        kept = _OLD_LABEL_END.sub("=", features) if ":" in features else features
        kept = kept.rstrip(" \t")
        if UNLABELLED in self.hypothesis.layout.columns and f"{UNLABELLED}=" not in kept:
            kept = f" {UNLABELLED}= " + kept.lstrip(" \t")
        if self.is_joined and not kept:
            added = [*((name, 0.0) for name in self.hypothesis.layout.names), *added]
        equals = "=" if self.is_joined else "= "
        for name, value in added:
            if origins and name in origins:
                kept += f" {name}@{origins[name]}={'0' if self.is_joined else ''}"
            kept += f" {name}{equals}{format_number(value)}"
        if total is not None:
            old_total = f" {format_number(total)} " if extra else f" {format_number(total)}"
        return SEPARATOR.join((*self.fields[: self.place], f"{kept} ", old_total, *extra))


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


def write_nbest(path: StrPath, hypotheses: Iterable[Hypothesis]) -> None:
    write_lines(path, map(format_hypothesis, hypotheses))


def read_nbest(path: StrPath, options: ReadOptions = DEFAULT_READING) -> Iterator[NbestLine]:
    """Stream a list in file order. Every line must have the same dense features."""
    parser = LineParser(path, options)
    lines, ahead = tee(read_unparsed(path, options))
    parser.parse(*first_scored(ahead))
    del ahead  # or it would keep every line in memory
    yield from starmap(parser.parse, lines)


def read_unparsed(path: StrPath, options: ReadOptions) -> Iterator[NumberedLine]:
    lines = without_blank_lines(read_lines(path, options), path, options)
    return in_moses_form(lines, path, options)


def first_scored(lines: Iterator[NumberedLine]) -> NumberedLine:
    """The line to show a parser first. Joshua gives no features to what it fails to translate."""
    first = next(lines)
    for line in chain([first], islice(lines, _LOOKAHEAD)):
        fields = line[1].split(SEPARATOR)
        if len(fields) < 4 or fields[features_place(fields)].strip(" \t"):
            return line
    return first


def features_place(fields: Sequence[str]) -> int:
    """Which field holds the features: the third, unless Marian's optional fields come first."""
    for place in range(2, len(fields) - 1):
        if NUMBER.fullmatch(fields[place + 1].strip(" \t")):
            return place
        if not _MARIAN_FIELD.fullmatch(fields[place]):
            break
    return 2


def _is_joined(token: str) -> bool:
    name, _, value = token.rpartition("=")
    return bool(name and NUMBER.fullmatch(value))


class LineParser:
    """Parses the lines of one list. The first sets the form and the dense features of all."""

    def __init__(self, path: StrPath, options: ReadOptions = DEFAULT_READING) -> None:
        self.layout: FeatureLayout | None = None
        self._path = path
        self._options = options
        self._first_line = 0
        self._origins: dict[str, str] = {}
        self._place, self._is_joined = 2, False
        self._usual_features: re.Pattern[str] | None = None

    def parse(self, number: int, line: str) -> NbestLine:
        fields = line.split(SEPARATOR)
        if self.layout is None:
            self._place = features_place(fields)
        place = self._place
        if len(fields) < place + 2:
            optional = "... ||| " * (place - 2)
            cause = (
                f"{len(fields)} field(s), not 'id ||| hypothesis ||| {optional}features ||| total'"
            )
            raise InputError(cause, self._path, number)
        refuse_joined_lines(fields, self._path, number)
        if (sentence := sentence_id(fields[0])) is None:
            shown = fields[0].strip(" \t")[:40]
            cause = f"the sentence id {shown!r} is not a whole number from 0"
            raise InputError(cause, self._path, number, "Is this an n-best list?")
        text = _SPAN_MARKER.sub("", fields[1]) if "|" in fields[1] else fields[1]
        words = self._options.words(text, self._path, number)
        dense, sparse = self._features(self._without_origins(fields[place], number), number)
        assert self.layout is not None
        total = self._number(fields[place + 1].strip(" \t"), number, "the total")
        extra = tuple(field.strip(" \t") for field in fields[2:place] + fields[place + 2 :])
        hypothesis = Hypothesis(sentence, words, self.layout, dense, total, sparse, extra)
        return NbestLine(number, hypothesis, fields, place, self._is_joined)

    def _without_origins(self, text: str, line: int) -> str:
        if "@" not in text:
            return text
        for name, origin in _ORIGIN.findall(text):
            if self._origins.setdefault(name, origin) != origin:
                cause = f"{name} was made by another model, or other options, than on earlier lines"
                raise InputError(cause, self._path, line, "Rescore all parts of a list alike.")
        return _ORIGIN.sub("", text)

    def _features(self, text: str, line: int) -> tuple[tuple[float, ...], Mapping[str, float]]:
        if self._usual_features and (match := self._usual_features.fullmatch(text)):
            try:
                values = tuple(map(float, match.groups()))
                if math.hypot(*values) < LARGEST_NUMBER:
                    return values, _NO_SPARSE
            except ValueError:
                pass  # the slow path below raises the precise error
        tokens = split_words(text)
        if self.layout is None:
            self._is_joined = bool(tokens) and all(map(_is_joined, tokens))
        if self._is_joined:
            return self._joined_features(tokens, line)
        dense: dict[str, list[float]] = {}
        sparse: dict[str, float] = {}
        for name, row in self._labelled(tokens, line):
            if is_sparse(name, len(row)):
                sparse[name] = sparse.get(name, 0.0) + row[0]
            elif row:
                dense.setdefault(name, []).extend(row)
        self._check_layout(FeatureLayout(tuple((n, len(row)) for n, row in dense.items())), line)
        return tuple(chain.from_iterable(dense.values())), sparse

    def _joined_features(
        self, tokens: Sequence[str], line: int
    ) -> tuple[tuple[float, ...], Mapping[str, float]]:
        """A feature that the first line lacks is sparse, and one that only this line lacks is 0."""
        values: dict[str, float] = {}
        for token in tokens:
            name, _, value = token.rpartition("=")
            if not name:
                cause = f"{token[:40]!r} is not name=value, as on line {self._first_line}"
                raise InputError(cause, self._path, line)
            values[name] = values.get(name, 0.0) + self._number(value, line, "the feature value")
        if (layout := self.layout) is None:
            names = (n for n in values if not is_sparse(n) or _JOSHUA_DENSE.fullmatch(n))
            self._check_layout(layout := FeatureLayout().extended(names), line)
        return tuple(values.pop(name, 0.0) for name in layout.columns), values

    def _labelled(self, tokens: Sequence[str], line: int) -> list[tuple[str, list[float]]]:
        features: list[tuple[str, list[float]]] = [(UNLABELLED, [])]
        for token in tokens:
            if len(token) > 1 and token.endswith(("=", ":")):
                features.append((token[:-1], []))
            elif "=" in token and _is_joined(token):  # Marian's, before another tool added to it
                name, _, value = token.rpartition("=")
                features.append((name, [self._number(value, line, "the feature value")]))
            else:
                features[-1][1].append(self._number(token, line, "the feature value"))
        return features

    def _check_layout(self, layout: FeatureLayout, line: int) -> None:
        if self.layout is None:
            if layout.width > MOST_DENSE_VALUES:
                cause = f"{layout.width:,} dense values, over the limit of {MOST_DENSE_VALUES:,}"
                raise InputError(cause, self._path, line, "A '_' in a label makes it sparse.")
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
