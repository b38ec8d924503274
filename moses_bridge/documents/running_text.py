"""Cutting the text and tags of HTML or Markdown into segments."""

import html
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, groupby

from moses_bridge.formats.segments import (
    InlinePiece,
    InlineText,
    Segment,
    has_words,
    joined,
    nested_pairs,
)

Writer = Callable[[list[InlinePiece], Sequence[InlinePiece]], Sequence[object]]
"""Takes the pieces of a translation and of its source, and gives the parts for the file."""

SPACE = re.compile(r"[ \t\r\n\f]+")

_MOST_WRAPPERS = 10
_ENTITY = re.compile(r"&#?\w+;")


class RunningText:
    """Collects the segments of one document."""

    def __init__(self) -> None:
        self.segments: list[Segment] = []

    def cut(self, pieces: Sequence[InlinePiece], line: int, writer: Writer) -> list[object]:
        """The pieces, with a segment in place of each stretch that has words."""
        parts: list[object] = []
        for stretch in _stretches(list(_merged(pieces)), _MOST_WRAPPERS):
            parts += [self._segment(stretch, line, writer)] if has_words(stretch) else stretch
            line += joined(stretch).count("\n")
        return parts

    def _segment(self, pieces: list[InlinePiece], line: int, writer: Writer) -> Segment:
        inline = InlineText(pieces)
        text = SPACE.sub(" ", inline.text)

        def write(translation: str) -> Sequence[object]:
            translation = SPACE.sub(" ", translation).strip(" ")
            if translation == text:
                return pieces
            return writer(inline.pieces_of(translation), pieces)

        self.segments.append(Segment(text, line, pieces, write, inline.format))
        return self.segments[-1]


def with_entities_of(source: Sequence[InlinePiece], text: str) -> str:
    """Write `&nbsp;` and the like where the source does."""
    written = joined(piece for piece in source if piece.kind == "text")
    entities = {html.unescape(entity): entity for entity in _ENTITY.findall(written)}
    return text.translate(
        {ord(c): entities[c] for c in entities if len(c) == 1 and not c.isascii()}
    )


def _merged(pieces: Sequence[InlinePiece]) -> Iterator[InlinePiece]:
    """Neighbouring texts become one, and so do neighbouring words."""
    for kind, group in groupby(pieces, lambda piece: piece.kind):
        alike = list(group)
        if kind in ("text", "word"):
            parts = list(chain.from_iterable(piece.parts for piece in alike))
            yield InlinePiece(kind, parts, "".join(piece.text for piece in alike))
        else:
            yield from alike


def _stretches(pieces: list[InlinePiece], wrappers: int) -> Iterator[list[InlinePiece]]:
    """Cut at boundaries and at tags without a partner. The stretches join to the pieces."""
    pairs = nested_pairs(pieces)
    paired = {*pairs, *pairs.values()}

    def ends_stretch(numbered: tuple[int, InlinePiece]) -> bool:
        return numbered[1].kind in ("boundary", "open", "close") and numbered[0] not in paired

    for _, group in groupby(enumerate(pieces), ends_stretch):
        stretch = [piece for _, piece in group]
        if not has_words(stretch):
            yield stretch
        elif wrappers and (outer := _wrappers(stretch)):
            for position in outer:
                stretch[position] = stretch[position]._replace(kind="boundary")
            yield from _stretches(stretch, wrappers - 1)
        else:
            yield from _trimmed(stretch)


def _wrappers(pieces: list[InlinePiece]) -> list[int]:
    """The positions of a pair of tags around all the words, or of the links of a menu."""
    pairs, outer, position = nested_pairs(pieces), list[int](), 0
    while position < len(pieces):
        if position in pairs:
            outer += position, pairs[position]
        elif has_words([pieces[position]]) or pieces[position].kind == "word":
            return []
        position = pairs.get(position, position) + 1
    return outer if len(outer) == 2 or all(pieces[at].text == "a" for at in outer) else []


def _trimmed(pieces: list[InlinePiece]) -> Iterator[list[InlinePiece]]:
    """The white space before the text, the text, and the white space after it."""
    before, after, blanks = "", "", " \t\r\n\f"
    if pieces[0].kind == "text":
        raw = str(pieces[0])
        before = raw[: len(raw) - len(raw.lstrip(blanks))]
        pieces[0] = InlinePiece("text", [raw.lstrip(blanks)], pieces[0].text.lstrip(blanks))
    if pieces[-1].kind == "text":
        raw = str(pieces[-1])
        after = raw[len(raw.rstrip(blanks)) :]
        pieces[-1] = InlinePiece("text", [raw.rstrip(blanks)], pieces[-1].text.rstrip(blanks))
    yield from ([InlinePiece("boundary", [before])], pieces, [InlinePiece("boundary", [after])])
