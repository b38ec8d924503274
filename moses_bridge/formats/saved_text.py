"""A whole file as text, with its byte order mark, encoding and line ends, for an exact copy."""

import re
from bisect import bisect_right
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.reading import ReadOptions, naming_broken_archives, open_binary

Edit = tuple[int, int, str]
"""A range of characters, and the text that replaces it."""

MOST_BYTES = 256 << 20
LINE_END = re.compile(r"\r\n?|\n")

_MARKED = {"\ufeff".encode(name): name for name in ("utf-8", "utf-16-le", "utf-16-be")}


@dataclass(frozen=True)
class SavedText:
    text: str
    path: StrPath
    encoding: str = "utf-8"
    byte_order_mark: str = ""

    @classmethod
    def read(
        cls, path: StrPath, options: ReadOptions, declaration: re.Pattern[bytes] | None = None
    ) -> Self:
        """A byte order mark names the encoding, or else `--encoding`, or else the `declaration`."""
        with naming_broken_archives(path), open_binary(path) as stream:
            data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"the file has over {MOST_BYTES >> 20} MiB", path, cure="Split it.")
        encoding = options.encoding
        if declaration and encoding == "utf-8" and (declared := declaration.search(data)):
            encoding = declared[1].decode()
        encoding = next((_MARKED[mark] for mark in _MARKED if data.startswith(mark)), encoding)
        try:
            text = data.decode(encoding)
        except LookupError:
            raise InputError(f"the file names the unknown encoding {encoding}", path, 1) from None
        except UnicodeDecodeError as error:
            cause = f"the line holds bytes that are not {encoding.upper()}"
            cure = "Give the file's real encoding, as in --encoding cp1252, or convert it."
            raise InputError(cause, path, data.count(b"\n", 0, error.start) + 1, cure) from None
        if "\0" in text:
            cure = "If it is UTF-16 without a byte order mark, give --encoding utf-16-le."
            raise InputError("this is a binary file, not text", path, 1, cure)
        if not text:
            raise InputError("the file is empty", path, 1)
        mark = "\ufeff" if text.startswith("\ufeff") else ""
        return cls(text.removeprefix(mark), path, encoding, mark)

    @cached_property
    def newline(self) -> str:
        first = LINE_END.search(self.text)
        return first[0] if first else "\n"

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *(end.end() for end in LINE_END.finditer(self.text))]

    def line_at(self, offset: int) -> int:
        return bisect_right(self.line_starts, offset)

    def edited(self, edits: list[Edit]) -> Self:
        """The ranges must not overlap."""
        parts, done = list[str](), 0
        for start, stop, text in sorted(edits, key=lambda edit: edit[:2]):
            parts += self.text[done:start], text
            done = stop
        return replace(self, text="".join([*parts, self.text[done:]]))

    def encoded(self) -> bytes:
        """A character that the encoding lacks is written as in XML, HTML and Markdown."""
        return (self.byte_order_mark + self.text).encode(self.encoding, "xmlcharrefreplace")
