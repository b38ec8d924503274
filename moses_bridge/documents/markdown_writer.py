"""Writing a translation so that Markdown reads its text as text, and its marks as marks."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from moses_bridge.core.errors import InputError
from moses_bridge.documents.markdown_parser import markdown_parser
from moses_bridge.documents.running_text import with_entities_of
from moses_bridge.formats.segments import InlinePiece, joined

_SPECIAL = re.compile(r"[\\`*~\[\]]|<(?!\s)|&(?=#?\w+;)|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_START = re.compile(r"\A(\d{1,9}(?=[.)](?: |\Z))|(?=>|(?:#{1,6}|[-+])(?: |\Z)|[-=: |]+\Z))")
# Two neighbours, with a NUL between them: code and code, or a bare address and anything.
_WOULD_MERGE = re.compile(r"`\0`|\Ahttps?://\S*\0[.,:;?!)*_~\]]*+\S|[^\s(*_~\[]\0https?://")
_TOUCHING = re.compile(r"[*_]\\?~|~[*_]")  # GitHub and CommonMark read these differently
_EMPHASIS = ("em", "strong", "s")


def write_markdown(
    references: dict[str, Any], block: str, pieces: list[InlinePiece], source: Sequence[InlinePiece]
) -> list[object]:
    """Where `*` or `_` would not be read as emphasis, as beside punctuation, HTML is used."""
    parts = list(_kept_apart(list(_escaped(pieces, source, block))))
    as_html = [_as_html(part) if isinstance(part, InlinePiece) else part for part in parts]
    structure = partial(_structure, references)
    text, original = joined(parts), joined(source)
    is_ambiguous = len(_TOUCHING.findall(text)) > len(_TOUCHING.findall(original))
    if not is_ambiguous and structure(text) == structure(original):
        return parts
    if structure(joined(as_html)) == structure(joined(map(_as_html, source))):
        return as_html
    raise InputError("the translation would be read as other Markdown than its source")


def _structure(references: dict[str, Any], text: str) -> Counter[tuple[object, ...]]:
    """Each link, emphasis, image, code and tag, with the marks around it."""
    structure, around = Counter[tuple[object, ...]](), list[str]()
    for token in markdown_parser().parseInline(text, references)[0].children or []:
        if token.nesting < 0:
            around.pop()
        elif token.type not in ("text", "text_special", "softbreak", "verbatim"):
            structure[*around, token.type, token.attrs.get("href")] += 1
            around += [token.type] if token.nesting else []
    return structure


def _escaped(
    pieces: list[InlinePiece], source: Sequence[InlinePiece], block: str
) -> Iterator[object]:
    """`block` is a heading's mark, or else the tag of the paragraph or cell."""
    for position, piece in enumerate(pieces):
        following = pieces[position + 1 : position + 2]
        if piece.kind != "text":
            yield piece
            continue
        text = with_entities_of(source, _SPECIAL.sub(r"\\\g<0>", piece.text))
        if text.endswith("!") and joined(following).startswith("["):
            text = text[:-1] + r"\!"
        if block.startswith("#") and not following:
            text = re.sub(r"(?<!\S)(?=#+$)", r"\\", text)
        if block in ("p", "-", "=") and not position:
            text = _BLOCK_START.sub(r"\1\\", text)
        yield text.replace("|", "&#124;") if block == "-" else text  # or it would head a table


def _kept_apart(parts: list[object]) -> Iterator[object]:
    for position, part in enumerate(parts):
        yield part
        if _WOULD_MERGE.search(f"{part}\0{joined(parts[position + 1 : position + 3])}"):
            yield " "


def _as_html(piece: InlinePiece) -> InlinePiece:
    if piece.kind == "text" or piece.text not in _EMPHASIS or str(piece).startswith("<"):
        return piece
    return piece._replace(parts=[f"<{piece.text}>" if piece.kind == "open" else f"</{piece.text}>"])


def write_title(
    quote: str, pieces: list[InlinePiece], source: Sequence[InlinePiece]
) -> list[object]:
    special = rf"[\\{'()' if quote == ')' else quote}]|&(?=#?\w+;)"
    text = re.sub(special, r"\\\g<0>", "".join(piece.text for piece in pieces))
    return [re.sub(r"\\\\\Z", "&#92;", text)]  # GitHub would take the closing mark as escaped
