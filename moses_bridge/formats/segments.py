"""The texts of a document, and the inline codes in them, as a translator is shown them.

A pair of codes becomes `<g1>` and `</g1>`, and a lone one `<x2/>`. A code that stands for a word,
such as a variable, becomes the placeholder `{x3}`, so that it keeps its place in the sentence.
"""

import html
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Literal, NamedTuple

from moses_bridge.core.errors import InputError

TextFormat = Literal["text", "markup"]

_CODE = re.compile(r"(</?g\d+>|<x\d+/>|\{x\d+\})")
_LETTER = re.compile(r"[^\W\d_]")


@dataclass(slots=True)
class Segment:
    """A text to translate. It prints as the file has it, and after `fill` as the file shall."""

    text: str
    line: int
    parts: Sequence[object]
    write: Callable[[str], Sequence[object]]
    """Turns a translation into parts. Raises `InputError` if it would break the document."""
    format: TextFormat = "text"
    context: str = ""
    numbered_arguments: bool = False
    """Whether the arguments of a format string may change places, as `%2$s` and `%1$d`."""
    is_filled: bool = False

    @property
    def plain_text(self) -> str:
        return without_tags(self.text, self.format)

    def fill(self, translation: str) -> None:
        self.parts, self.is_filled = self.write(translation), True

    def __str__(self) -> str:
        return joined(self.parts)


class InlinePiece(NamedTuple):
    """Some text, or a code.

    An `ordered` code is a lone one that must not pass another of its kind, such as half of a pair.
    A `boundary` ends a segment.
    """

    kind: Literal["text", "open", "close", "word", "lone", "ordered", "boundary"]
    parts: Sequence[object]
    """As the file has it. A code may hold segments, such as the title of a link."""
    text: str = ""
    """The characters of a text. Of a code, the name by which it pairs with another."""

    def __str__(self) -> str:
        return joined(self.parts)


def joined(parts: Iterable[object]) -> str:
    return "".join(map(str, parts))


def without_tags(text: str, format: TextFormat) -> str:
    return html.unescape(re.sub("<[^<>]*>", "", text)) if format == "markup" else text


def has_words(pieces: Iterable[InlinePiece]) -> bool:
    return any(piece.kind == "text" and _LETTER.search(piece.text) for piece in pieces)


def nested_pairs(pieces: Sequence[InlinePiece]) -> dict[int, int]:
    """The position of each opening code that is properly closed, and of the code that closes it."""
    pairs: dict[int, int] = {}
    opened: list[int] = []
    for position, piece in enumerate(pieces):
        if piece.kind == "open":
            opened.append(position)
        elif piece.kind == "close" and opened and pieces[opened[-1]].text == piece.text:
            pairs[opened.pop()] = position
        elif piece.kind in ("close", "boundary"):
            opened.clear()
    return pairs


class InlineText:
    """Pieces as one string, and the way back from its translation."""

    def __init__(self, pieces: Sequence[InlinePiece]) -> None:
        plain = "".join(piece.text for piece in pieces if piece.kind == "text")
        taken = set(_CODE.findall(plain))
        numbers = (number for number in count(1) if f"{{x{number}}}" not in taken)
        pairs, names = nested_pairs(pieces), dict[int, str]()
        self.codes: dict[str, InlinePiece] = {}
        for position, piece in enumerate(pieces):
            if piece.kind == "text":
                continue
            if position in pairs:
                number = next(numbers)
                names[position], names[pairs[position]] = f"<g{number}>", f"</g{number}>"
            elif piece.kind == "word":
                names[position] = f"{{x{next(numbers)}}}"
            elif position not in names:
                names[position] = f"<x{next(numbers)}/>"
                piece = piece if piece.kind == "lone" else piece._replace(kind="ordered")
            self.codes[names[position]] = piece
        has_tags = any(name.startswith("<") for name in self.codes)
        self.format: TextFormat = "markup" if has_tags else "text"
        self.text = "".join(
            names.get(position) or self.escaped(piece.text) for position, piece in enumerate(pieces)
        )

    def escaped(self, text: str) -> str:
        return html.escape(text, quote=False) if self.format == "markup" else text

    def pieces_of(self, translation: str, *, may_omit_codes: bool = False) -> list[InlinePiece]:
        """The source's own codes, and text that is still to be escaped."""
        pieces, used, text = list[InlinePiece](), list[str](), ""
        ordered = iter(code for code in self.codes.values() if code.kind == "ordered")
        for token in _CODE.split(translation):
            if code := self.codes.get(token):
                pieces += (
                    InlinePiece("text", (), text),
                    next(ordered, code) if code.kind == "ordered" else code,
                )
                used.append(token)
                text = ""
            else:
                text += html.unescape(token) if self.format == "markup" else token
        pieces.append(InlinePiece("text", (), text))
        pairs = nested_pairs([self.codes[name]._replace(text=name.strip("</")) for name in used])
        if 2 * len(pairs) != sum("g" in name for name in used):
            raise InputError("the tags of the translation are not properly nested")
        if len(set(used)) != len(used) or (len(used) < len(self.codes) and not may_omit_codes):
            raise InputError("the translation does not have each tag and placeholder once")
        return [piece for piece in pieces if piece.kind != "text" or piece.text]
