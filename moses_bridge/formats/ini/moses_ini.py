"""moses.ini, read as Moses reads it and edited without disturbing any other character."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import is_finite_number
from moses_bridge.core.words import Words, split_words
from moses_bridge.formats.ini.ini_features import FALSE, TRUE, Feature
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines
from moses_bridge.io.writing import write_lines

ONE_LINE_SECTIONS = ("weight-overwrite", "feature-name-overwrite")
_WORD = re.compile(r"[^ \t\r]+")


class Setting(NamedTuple):
    """One line under a section heading, without its comment."""

    line: int
    words: Words


class Switch(NamedTuple):
    """The values of a command-line switch or, with `path` and `line`, of an ini's section."""

    name: str
    values: Sequence[str]
    path: str | None = None
    line: int | None = None

    def error(self, cause: str, cure: str = "") -> InputError:
        spelling = f"[{self.name}]" if self.path else f"-{self.name}"
        return InputError(f"{spelling} {cause}", self.path, self.line, cure)

    def text(self) -> str:
        if len(self.values) != 1:
            raise self.error(f"takes one value, not {len(self.values)}")
        return self.values[0]

    def integer(self, least: int, most: int = 2**31 - 1) -> int:
        text = self.text()
        if not re.fullmatch("-?[0-9]{1,18}", text) or not least <= int(text) <= most:
            raise self.error(f"takes a whole number from {least:,} to {most:,}, not {text!r}")
        return int(text)

    def boolean(self) -> bool:
        text = " ".join(self.values)
        if text.lower() not in ("", *TRUE, *FALSE):
            raise self.error(f"takes true, false or no value, not {text!r}")
        return text.lower() not in FALSE


@dataclass(frozen=True)
class MosesIni:
    """An immutable ini. Every `with_` method returns an edited copy; lines count from 1."""

    path: str
    lines: tuple[str, ...]
    encoding: str = "utf-8"
    folder: Path | None = None  # where relative paths lead, if not where Moses would look

    @classmethod
    def read(cls, path: StrPath, options: ReadOptions = DEFAULT_READING) -> Self:
        lines = tuple(line for _, line in read_lines(path, options, keep_cr=True))
        ini = cls(str(path), lines, options.output_encoding)
        if not ini.features and not ini.settings("ttable-file"):
            if any("\r[" in line for line in lines):
                cause = "the lines end in lone carriage returns"
                raise InputError(cause, path, 1, "End each line with LF.")
            raise InputError("not a moses.ini: it has neither [feature] nor [ttable-file]", path)
        if ini.features and ini.is_old_format:
            cause = "[ttable-file] of the old format cannot be mixed with [feature]"
            raise InputError(cause, path, ini.settings("ttable-file")[0].line)
        return ini

    def write(self, path: StrPath) -> None:
        write_lines(path, self.lines, self.encoding)

    @cached_property
    def sections(self) -> Mapping[str, Sequence[Setting]]:
        """The settings under each heading; repeated sections accumulate."""
        sections: dict[str, list[Setting]] = {}
        current: list[Setting] = []
        for number, line in enumerate(self.lines, 1):
            content = _split_comment(line)[1]
            if content.startswith("["):
                if "]" not in content:
                    raise InputError("the section heading lacks its ']'", self.path, number)
                current = sections.setdefault(content[1 : content.index("]")], [])
            elif content:
                current.append(Setting(number, split_words(content)))
        return sections

    def settings(self, section: str) -> Sequence[Setting]:
        return self.sections.get(section, ())

    def values(self, section: str) -> Words:
        """The words of all of a section's lines."""
        return tuple(word for setting in self.settings(section) for word in setting.words)

    def words(self, line: int) -> Words:
        return split_words(_split_comment(self.lines[line - 1])[1])

    @property
    def is_old_format(self) -> bool:
        return bool(self.settings("ttable-file"))

    @cached_property
    def features(self) -> Sequence[Feature]:
        """The features that Moses makes, in order. An old-format ini has none.

        These are the lines of `[feature]` and then of `[feature-add]`, as changed by
        `[feature-name-overwrite]` and `[feature-overwrite]`.
        """
        features = []
        unnamed: Counter[str] = Counter()
        for line, (kind, *words) in (*self.settings("feature"), *self.settings("feature-add")):
            kind, arguments = self._new_kinds.get(kind, kind), self._arguments(words, line)
            name = arguments.get("name", f"{kind}{unnamed[kind]}")
            unnamed[kind] += "name" not in arguments
            features.append(Feature(self.path, line, kind, name, arguments))
        return self._overwritten(features) if features else features

    @cached_property
    def _new_kinds(self) -> Mapping[str, str]:
        words = self.values("feature-name-overwrite")
        if len(words) % 2:
            cause = "[feature-name-overwrite] takes pairs of an old and a new kind of feature"
            raise InputError(cause, self.path, self.settings("feature-name-overwrite")[0].line)
        return dict(zip(words[::2], words[1::2], strict=True))

    def _overwritten(self, features: list[Feature]) -> list[Feature]:
        names = [feature.name for feature in features]
        for line, (name, *words) in self.settings("feature-overwrite"):
            if name not in names:
                cause = f"[feature-overwrite] names {name}, but there is no such feature"
                raise InputError(cause, self.path, line)
            changes, old = self._arguments(words, line), features[index := names.index(name)]
            if not changes or changes.keys() & {"name", "num-features"}:
                cause = "[feature-overwrite] takes any key=value but name= and num-features="
                raise InputError(cause, self.path, line)
            features[index] = replace(old, arguments={**old.arguments, **changes})
        return features

    def _arguments(self, words: Sequence[str], line: int) -> dict[str, str]:
        arguments: dict[str, str] = {}
        for word in words:
            key, equals, value = word.partition("=")
            if not equals:
                cure = "Moses allows no spaces in values, paths included."
                raise InputError(f"{word!r} is not key=value", self.path, line, cure)
            if key in arguments:
                raise InputError(f"{key}= is given twice", self.path, line)
            arguments[key] = value
        return arguments

    def keys(self, line: int) -> list[str]:
        """The keys that are written on a line of one of the feature sections."""
        return [word.partition("=")[0] for word in self.words(line)[1:]]

    def overwriting_lines(self, feature: Feature) -> list[int]:
        """The feature's lines in `[feature-overwrite]`."""
        settings = self.settings("feature-overwrite")
        return [line for line, words in settings if words[0] == feature.name]

    def users(self, table: Feature) -> list[Feature]:
        """The features that name this one, as a mixture names the tables that it combines."""
        return [
            other
            for other in self.features
            if other.name != table.name
            and any(table.name in text.split(",") for text in _references(other))
        ]

    def number(self, word: str, line: int) -> float:
        if not is_finite_number(word):
            raise InputError(f"{word!r} is not a finite number", self.path, line)
        return float(word)

    def integer(self, word: str, line: int) -> int:
        if not re.fullmatch("-?[0-9]{1,18}", word):
            raise InputError(f"{word!r} is not a whole number", self.path, line)
        return int(word)

    def with_words(self, line: int, words: Sequence[str]) -> Self:
        """Put `words` in place of a line's words, keeping its spacing and its comment."""
        indent, content, comment = _split_comment(self.lines[line - 1])
        gaps = _WORD.split(content)[:-1] or [""]
        gaps += [" "] * (len(words) - len(gaps))
        text = (
            indent + "".join(gap + word for gap, word in zip(gaps, words, strict=False)) + comment
        )
        return replace(self, lines=(*self.lines[: line - 1], text, *self.lines[line:]))

    def with_lines_after(self, line: int, texts: Sequence[str]) -> Self:
        end = "\r" if self.lines and self.lines[0].endswith("\r") else ""
        added = [text + end for text in texts]
        return replace(self, lines=(*self.lines[:line], *added, *self.lines[line:]))

    def with_feature(self, feature: Feature, changes: Mapping[str, str]) -> Self:
        """Write a feature back, with some arguments changed or added.

        A key of `[feature-overwrite]` is changed there, since that section has the last word.
        """
        ini, arguments = self._with_new_kinds(), {**feature.arguments, **changes}
        words = {key: f"{key}={value}" for key, value in arguments.items()}
        only_later: set[str] = set()
        for line in self.overwriting_lines(feature):
            keys = [key for key in self.keys(line) if key in words]
            ini = ini.with_words(line, [feature.name, *(words[k] for k in keys)] if keys else [])
            only_later |= set(keys) - set(self.keys(feature.line))
        on_its_line = [word for key, word in words.items() if key not in only_later]
        return ini.with_words(feature.line, [feature.kind, *on_its_line])

    def _with_new_kinds(self) -> Self:
        """Carry out `[feature-name-overwrite]` on the features' own lines, and empty it."""
        ini = self
        for feature in self.features if self._new_kinds else ():
            ini = ini.with_words(feature.line, [feature.kind, *self.words(feature.line)[1:]])
        for line, _ in self.settings("feature-name-overwrite"):
            ini = ini.with_words(line, [])
        return ini

    def with_switch(self, switch: Switch) -> Self:
        """Apply a switch as Moses does: each value replaces the section's next line, or follows."""
        ini, settings, values = self, self.settings(switch.name), switch.values
        if switch.name in ONE_LINE_SECTIONS and values:
            values = [" ".join(values)]
        for index, value in enumerate(values):
            if "#" in value or "\n" in value or value.lstrip().startswith("["):
                raise switch.error(f"has the value {value!r}, which an ini cannot hold")
            if index < len(settings):
                ini = ini.with_words(settings[index].line, split_words(value))
            else:
                ini = ini.with_setting(switch.name, split_words(value))
        return ini

    def with_setting(self, section: str, words: Sequence[str]) -> Self:
        """Add a line at the end of a section, creating the section if need be."""
        if settings := self.settings(section):
            return self.with_lines_after(settings[-1].line, [" ".join(words)])
        return self.with_lines_after(len(self.lines), ["", f"[{section}]", " ".join(words)])


def _references(feature: Feature) -> list[str]:
    """The values that may name other features. A file may have the name of a feature."""
    return [value for key, value in feature.arguments.items() if key != "path"]


def _split_comment(line: str) -> tuple[str, str, str]:
    """A line as (indent, content, trailing space and comment)."""
    before = line.partition("#")[0].rstrip(" \t\r")
    content = before.lstrip(" \t")
    return before[: len(before) - len(content)], content, line[len(before) :]
