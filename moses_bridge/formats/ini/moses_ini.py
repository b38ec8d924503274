"""moses.ini, read as Moses reads it and edited without disturbing any other character."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, Words, split_words
from moses_bridge.formats.ini.ini_features import FALSE, TRUE, Feature
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines
from moses_bridge.io.writing import write_lines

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

    @classmethod
    def read(cls, path: StrPath, options: ReadOptions = DEFAULT_READING) -> Self:
        lines = tuple(line for _, line in read_lines(path, options, keep_cr=True))
        ini = cls(str(path), lines, options.output_encoding)
        if not ini.features and not ini.settings("ttable-file"):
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

    def words(self, line: int) -> Words:
        return split_words(_split_comment(self.lines[line - 1])[1])

    @property
    def is_old_format(self) -> bool:
        return bool(self.settings("ttable-file"))

    @cached_property
    def features(self) -> Sequence[Feature]:
        """The lines of `[feature]`, in order. An old-format ini has none."""
        features = []
        unnamed: Counter[str] = Counter()
        for line, (kind, *words) in self.settings("feature"):
            arguments: dict[str, str] = {}
            for word in words:
                key, equals, value = word.partition("=")
                if not equals:
                    cure = "Moses allows no spaces in values, paths included."
                    raise InputError(f"{word!r} is not key=value", self.path, line, cure)
                if key in arguments:
                    raise InputError(f"{key}= is given twice", self.path, line)
                arguments[key] = value
            name = arguments.get("name", f"{kind}{unnamed[kind]}")
            unnamed[kind] += "name" not in arguments
            features.append(Feature(self.path, line, kind, name, arguments))
        return features

    def number(self, word: str, line: int) -> float:
        if not NUMBER.fullmatch(word):
            raise InputError(f"{word!r} is not a number", self.path, line)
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
        text = indent + "".join(map(str.__add__, gaps, words)) + comment
        return replace(self, lines=(*self.lines[: line - 1], text, *self.lines[line:]))

    def with_lines_after(self, line: int, texts: Sequence[str]) -> Self:
        end = "\r" if self.lines[0].endswith("\r") else ""
        added = [text + end for text in texts]
        return replace(self, lines=(*self.lines[:line], *added, *self.lines[line:]))

    def with_feature(self, feature: Feature, changes: Mapping[str, str]) -> Self:
        """Write a feature back to its line, with some arguments changed or added."""
        arguments = [f"{key}={value}" for key, value in {**feature.arguments, **changes}.items()]
        return self.with_words(feature.line, [feature.kind, *arguments])

    def with_setting(self, section: str, words: Sequence[str]) -> Self:
        """Add a line at the end of a section, creating the section if need be."""
        if settings := self.settings(section):
            return self.with_lines_after(settings[-1].line, [" ".join(words)])
        return self.with_lines_after(len(self.lines), ["", f"[{section}]", " ".join(words)])


def _split_comment(line: str) -> tuple[str, str, str]:
    """A line as (indent, content, trailing space and comment)."""
    before = line.partition("#")[0].rstrip(" \t\r")
    content = before.lstrip(" \t")
    return before[: len(before) - len(content)], content, line[len(before) :]
