"""HTML as pieces. What counts as text follows the standard's `translate` attribute."""

import html
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from html.parser import HTMLParser
from itertools import accumulate, pairwise
from typing import NamedTuple

from moses_bridge.documents.running_text import RunningText, with_entities_of
from moses_bridge.formats.languages import is_other_language
from moses_bridge.formats.segments import InlinePiece


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


_VERBATIM_WORDS = _names("code kbd samp var tt math svg")
_VERBATIM = _VERBATIM_WORDS | _names("script style pre textarea xmp listing plaintext")
_INLINE = _VERBATIM_WORDS | _names(
    "a abbr acronym b bdi bdo big cite data del dfn em font i ins mark nobr q s small span strike "
    "strong sub sup time u img wbr"
)
_VOID = _names("area base br col embed hr img input link meta param source track wbr")
_ENDS_PARAGRAPH = _names(
    "address article aside blockquote details div dl fieldset figure footer form h1 h2 h3 h4 h5 h6 "
    "header hr main menu nav ol p pre section table ul"
)
_ENDED_BY = {  # the elements whose end tag may be left out
    "p": _ENDS_PARAGRAPH | _names("li dt dd td th tr"),
    "li": _names("li"),
    "option": _names("option optgroup"),
    "tr": _names("tr tbody tfoot"),
    **dict.fromkeys(("dt", "dd"), _names("dt dd")),
    **dict.fromkeys(("td", "th"), _names("td th tr tbody tfoot")),
}
_TEXT_ATTRIBUTES = _names("alt title placeholder label abbr aria-label aria-description")
_TEXT_METADATA = re.compile(r"keywords|(og:|twitter:)?(title|description)")
_ATTRIBUTE = re.compile(r"""([^\s/>=]++)(?:\s*=\s*("[^"]*"|'[^']*'|[^\s>]*))?""")
_TEMPLATE = re.compile(r"(\{\{[^{}]*\}\}|\{%[^{}]*%\})")


class _HtmlToken(NamedTuple):
    kind: str
    offset: int
    name: str = ""
    attributes: dict[str, str] | None = None


class _HtmlScanner(HTMLParser):
    """Notes where each text and tag begins. `unfinished` is what follows an unclosed `<`."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._line_starts = [0, *accumulate(len(line) + 1 for line in text.split("\n"))]
        self.tokens: list[_HtmlToken] = []
        self.feed(text)
        if self.rawdata.startswith("<") and self.rawdata != "<" and not self.cdata_elem:
            self._note("unfinished")
        elif self.rawdata:
            self._note("text")

    def _note(self, kind: str, name: str = "", attributes: dict[str, str] | None = None) -> None:
        line, column = self.getpos()
        self.tokens.append(_HtmlToken(kind, self._line_starts[line - 1] + column, name, attributes))

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        attributes = {name: value or "" for name, value in reversed(attrs)}
        self._note("empty" if tag in _VOID else "start", tag, attributes)

    def handle_startendtag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._note("empty", tag, {name: value or "" for name, value in reversed(attrs)})

    def handle_endtag(self, tag: str) -> None:
        self._note("end", tag)

    def handle_data(self, data: str) -> None:
        if not self.tokens or self.tokens[-1].kind != "text":
            self._note("text")

    def handle_comment(self, data: str) -> None:
        self._note("comment")

    def handle_decl(self, decl: str) -> None:
        self._note("other")

    def handle_pi(self, data: str) -> None:
        self._note("other")

    def unknown_decl(self, data: str) -> None:
        self._note("other")

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """As browsers do. Some versions of Python fail an assertion on `<![x`."""
        if self.rawdata.startswith("<![CDATA[", i):
            return super().parse_marked_section(i, report)
        return self.parse_bogus_comment(i, report)


class _OpenElement(NamedTuple):
    name: str = ""
    is_translated: bool = True
    is_word: bool = False
    """Whether it is, or lies in, an untranslated part of a sentence."""


class HtmlReader:
    """Turns HTML into pieces. Elements stay open between calls, as they do in Markdown."""

    def __init__(self, text: RunningText, languages: Sequence[str]) -> None:
        self._text, self._languages = text, languages
        self._open, self._open_names = [_OpenElement()], Counter[str]()
        self.root_language: tuple[str, int] = "", 1
        self.unfinished_line = 0

    def pieces(self, source: str, line: int) -> Iterator[InlinePiece]:
        tokens = [*_HtmlScanner(source).tokens, _HtmlToken("", len(source))]
        if skipped := source[: tokens[0].offset]:  # the parser passes over `</>`
            yield InlinePiece("boundary", [skipped])
        for token, following in pairwise(tokens):
            raw = source[token.offset : following.offset]
            if token.kind == "text":
                yield from map(self.in_context, _text_pieces(raw))
            elif token.kind == "end":
                yield self._end(token.name, raw)
            elif token.kind in ("start", "empty"):
                yield self._start(token, raw, line)
            else:
                self.unfinished_line = line if token.kind == "unfinished" else 0
                is_comment = token.kind == "comment"
                yield self.in_context(InlinePiece("ordered" if is_comment else "boundary", [raw]))
            line += raw.count("\n")

    @property
    def is_translating(self) -> bool:
        return self._open[-1].is_translated

    def in_context(self, piece: InlinePiece) -> InlinePiece:
        """The piece, or what stands for it within an element that is not translated."""
        if self.is_translating:
            return piece
        return InlinePiece("word" if self._open[-1].is_word else "boundary", piece.parts)

    def _start(self, token: _HtmlToken, raw: str, line: int) -> InlinePiece:
        name, attributes = token.name, token.attributes or {}
        while name in _ENDED_BY.get(self._open[-1].name, ()):
            self._close()
        parent, is_wanted = self._open[-1], self._is_wanted(name, attributes)
        is_translated = is_wanted and name not in _VERBATIM
        is_word = not is_translated and (
            name in _INLINE if parent.is_translated else parent.is_word
        )
        parts = self._with_segments(raw, name, attributes, line) if is_wanted else [raw]
        if name == "html":
            self.root_language = attributes.get("lang") or attributes.get("xml:lang", ""), line
        if token.kind == "start":
            self._open.append(_OpenElement(name, is_translated, is_word))
            self._open_names[name] += 1
        if is_word or (name == "img" and parent.is_translated):
            return InlinePiece("word", parts)
        if name in _INLINE and parent.is_translated:
            return InlinePiece("lone" if name == "wbr" else "open", parts, name)
        return InlinePiece("boundary", parts)

    def _end(self, name: str, raw: str) -> InlinePiece:
        if not self._open_names[name]:
            return self.in_context(InlinePiece("close", [raw], name))
        while (element := self._close()).name != name:
            pass
        if element.is_word:
            return InlinePiece("word", [raw])
        return InlinePiece("close" if name in _INLINE else "boundary", [raw], name)

    def _close(self) -> _OpenElement:
        self._open_names[self._open[-1].name] -= 1
        return self._open.pop()

    def _is_wanted(self, name: str, attributes: dict[str, str]) -> bool:
        stated = attributes.get("translate", "inherit").lower()
        if stated == "no" or "notranslate" in attributes.get("class", "").split():
            return False
        if name != "html" and is_other_language(attributes.get("lang", ""), self._languages, 0):
            return False
        return stated in ("yes", "") or self.is_translating

    def _with_segments(
        self, raw: str, name: str, attributes: dict[str, str], line: int
    ) -> list[object]:
        """A start tag, with a segment for each attribute that is text."""
        wanted = set(_TEXT_ATTRIBUTES)
        if name == "input" and attributes.get("type", "").lower() in ("submit", "button", "reset"):
            wanted.add("value")
        subject = attributes.get("name") or attributes.get("property", "")
        if name == "meta" and _TEXT_METADATA.fullmatch(subject.lower()):
            wanted.add("content")
        parts, done = list[object](), 0
        for match in _ATTRIBUTE.finditer(raw, 1 + len(name)):
            if match[1].lower() in wanted and (value := match[2]):
                quote = value[0] if value[0] in "\"'" else ""
                start, stop = match.start(2) + len(quote), match.end(2) - len(quote)
                pieces = list(_text_pieces(raw[start:stop]))
                if quote or len(pieces) == 1:
                    writer = _write_quoted if quote else _write_with_quotes
                    parts += raw[done:start], *self._text.cut(pieces, line, writer)
                    done = stop
        return [*parts, raw[done:]]


def write_html(
    pieces: list[InlinePiece], source: Sequence[InlinePiece], quote: bool = False
) -> list[object]:
    return [
        with_entities_of(source, html.escape(piece.text, quote)) if piece.kind == "text" else piece
        for piece in pieces
    ]


def _write_quoted(pieces: list[InlinePiece], source: Sequence[InlinePiece]) -> list[object]:
    return write_html(pieces, source, quote=True)


def _write_with_quotes(pieces: list[InlinePiece], source: Sequence[InlinePiece]) -> list[object]:
    return ['"', *_write_quoted(pieces, source), '"']


def _text_pieces(raw: str) -> Iterator[InlinePiece]:
    """A template's `{{ variables }}` are words, and its `{% statements %}` end a segment."""
    for position, part in enumerate(_TEMPLATE.split(raw)):
        if position % 2:
            yield InlinePiece("word" if part.startswith("{{") else "boundary", [part])
        elif part:
            yield InlinePiece("text", [part], html.unescape(part))
