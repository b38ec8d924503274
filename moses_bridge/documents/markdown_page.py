"""CommonMark with GitHub's tables. Front matter, code and the addresses of links stay."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from markdown_it.common.utils import unescapeAll
from markdown_it.token import Token

from moses_bridge.documents.document import Document
from moses_bridge.documents.html_reader import HtmlReader, write_html
from moses_bridge.documents.markdown_parser import markdown_parser
from moses_bridge.documents.markdown_writer import write_markdown, write_title
from moses_bridge.documents.running_text import RunningText, Writer
from moses_bridge.formats.saved_text import LINE_END, SavedText
from moses_bridge.formats.segments import InlinePiece, joined

_BLANKS = " \t\n"
_FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*\n(?!\s*\n).*?\n(?:\1|\.\.\.)[ \t]*(?=\n|\Z)")
_TITLE = re.compile(r"""\s("(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\((?:\\.|[^()\\])*+\))\s*\)$""")


class _TextBlock(NamedTuple):
    """The text of a paragraph, heading, table cell or HTML block, and where it lies."""

    start: int
    stop: int
    parts: Sequence[object]
    original: str
    newline: str
    """With the marks of the lists and quotations around it."""
    is_cell: bool


class MarkdownPage(Document):
    declaration = None

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        self._file, self._text = file, RunningText()
        self._html, self._lines = HtmlReader(self._text, languages), LINE_END.split(file.text)
        self._references: dict[str, Any] = {}
        body = "\n".join(self._lines)
        if front := _FRONT_MATTER.match(body):
            body = "\n" * front[0].count("\n") + body[front.end() :]
        self._blocks = list(self._text_blocks(markdown_parser().parse(body, self._references)))
        self.segments = self._text.segments

    def translated(self) -> SavedText:
        edits = []
        for block in self._blocks:
            if (text := joined(block.parts)) != block.original:
                text = text.replace("|", r"\|") if block.is_cell else text
                edits.append((block.start, block.stop, text.replace("\n", block.newline)))
        return self._file.edited(edits)

    def _text_blocks(self, tokens: list[Token]) -> Iterator[_TextBlock]:
        """markdown-it gives a block's first line and its text, which is then found in the file."""
        starts, stop = self._file.line_starts, 0
        for parent, token in pairwise([Token("", "", 0), *tokens]):
            if token.type not in ("inline", "html_block") or not token.map:
                continue
            first, is_cell = token.map[0], parent.type in ("th_open", "td_open")
            content = token.content.replace("|", r"\|") if is_cell else token.content
            lines = content.strip(_BLANKS).split("\n")
            start = self._file.text.find(lines[0], max(stop, starts[first]))
            if not lines[0] or start < 0:
                continue
            stop, marks = start + len(lines[0]), []
            for number, line in enumerate(lines[1:], first + 1):
                if text := line.rstrip(_BLANKS):
                    written = self._lines[number].rstrip(_BLANKS)
                    stop = starts[number] + len(written)
                    marks.append(written[: -len(text)])
            parts = self._parts(token, parent, first + 1)
            newline = self._file.newline + "".join(marks[:1])
            yield _TextBlock(start, stop, parts, joined(parts), newline, is_cell)

    def _parts(self, token: Token, parent: Token, line: int) -> list[object]:
        if token.type == "html_block":
            first, *others = self._html.pieces(token.content.strip(_BLANKS), line)
            # Its first tag makes it a block, so that stays first.
            return self._text.cut([first._replace(kind="boundary"), *others], line, write_html)
        pieces = list(self._pieces(token.children or [], line))
        return self._text.cut(
            pieces, line, partial(write_markdown, self._references, parent.markup or parent.tag)
        )

    def _pieces(self, tokens: Sequence[Token], line: int) -> Iterator[InlinePiece]:
        for token in tokens:
            if token.type == "html_inline":
                for piece in self._html.pieces(token.content, line):
                    # A comment that moved to the start of a line would begin a block.
                    yield piece._replace(kind="boundary") if piece.kind == "ordered" else piece
            else:
                yield from map(self._html.in_context, self._markdown_pieces(token, line))
            line += token.type.endswith("break")

    def _markdown_pieces(self, token: Token, line: int) -> Iterator[InlinePiece]:
        raw = token.meta.get("raw", token.markup)
        if token.type == "text":
            if token.content:
                yield InlinePiece("text", [token.content], token.content)
        elif token.type == "text_special":
            yield InlinePiece("text", [raw], token.content)
        elif token.type == "softbreak":
            yield InlinePiece("text", [raw], " ")
        elif token.type == "hardbreak":
            yield InlinePiece("boundary", [raw if raw.startswith("\\") else f"  {raw}"])
        elif token.type == "image":
            pieces = list(self._pieces(token.children or [], line))
            alt = self._cut(pieces, line, partial(write_markdown, self._references, ""))
            yield InlinePiece("word", ["![", *alt, *self._link_end(token, line)])
        elif token.type == "link_open":
            yield InlinePiece("open", ["["], "a")
        elif token.type == "link_close":
            yield InlinePiece("close", self._link_end(token, line), "a")
        elif token.nesting:
            yield InlinePiece("open" if token.nesting > 0 else "close", [raw], token.tag)
        else:
            yield InlinePiece(token.meta.get("kind", "word"), [raw])

    def _link_end(self, token: Token, line: int) -> list[object]:
        end = token.meta["raw"]
        if not (end.startswith("](") and (title := _TITLE.search(end))):
            return [end]
        start, stop = title.start(1) + 1, title.end(1) - 1
        pieces = [InlinePiece("text", [end[start:stop]], unescapeAll(end[start:stop]))]
        return [end[:start], *self._cut(pieces, line, partial(write_title, end[stop])), end[stop:]]

    def _cut(self, pieces: list[InlinePiece], line: int, writer: Writer) -> list[object]:
        return self._text.cut(pieces, line, writer) if self._html.is_translating else [*pieces]
