"""The sources and targets of XLIFF 1.1, 1.2 and 2.0."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import check_languages, is_other_language
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.formats.saved_text import SavedText
from moses_bridge.formats.segments import InlinePiece, InlineText
from moses_bridge.formats.xml_tree import DECLARED_ENCODING, XmlElement, parse_xml
from moses_bridge.io.reading import ReadOptions

NEEDS_REVIEW = "mt:needs-review"
"""The `subState` of a new target in version 2, whose `state` cannot say so."""

_HALVES: dict[str, Literal["open", "close"]] = {
    **dict.fromkeys(("bpt", "bx", "sc", "sm"), "open"),
    **dict.fromkeys(("ept", "ex", "ec", "em"), "close"),
}
_UNFINISHED = re.compile(f"new|initial|needs-|{NEEDS_REVIEW}|Draft|Rejected")


class XliffSegment(NamedTuple):
    """A source and its target. In version 1, both may be `<mrk>`s of a segmented unit."""

    file: XmlElement
    unit: XmlElement
    """The `<trans-unit>` of version 1, or the `<segment>` of version 2."""
    source: XmlElement
    target: XmlElement | None
    context: str
    trados_status: XmlElement | None = None

    @property
    def states(self) -> list[str]:
        holders = self.unit, self.unit.child("target"), self.trados_status
        names = "state", "subState", "conf"
        return [state for holder in holders if holder for n in names if (state := holder.get(n))]


class Xliff:
    def __init__(self, file: SavedText) -> None:
        self._saved, self.root = file, parse_xml(file)
        if self.root.name != "xliff":
            cause = f"not XLIFF: it begins with <{self.root.tag}>"
            raise InputError(cause, file.path, file.line_at(self.root.start))
        self.is_version_2 = self.root.get("version").startswith("2")

    def segments(self) -> Iterator[XliffSegment]:
        """All but those that are marked as not for translation."""
        for file in self.root.children("file"):
            for unit in _units(file, file.get("translate") != "no"):
                split = _segments_2 if self.is_version_2 else _segments_1
                yield from split(file, unit, _context(file, unit))

    def languages(self, file: XmlElement) -> tuple[str, str]:
        if self.is_version_2:
            return self.root.get("srcLang"), self.root.get("trgLang")
        return file.get("source-language"), file.get("target-language")

    def pieces(self, element: XmlElement) -> list[InlinePiece]:
        """A lone code that touches no letter is taken to stand for a word."""
        pieces = list(self._pieces(element))
        texts = ["", *(piece.text if piece.kind == "text" else "" for piece in pieces), ""]
        return [
            piece._replace(kind="word")
            if piece.kind == "lone" and not re.search(r"\w", before[-1:] + after[:1])
            else piece
            for before, piece, after in zip(texts, pieces, texts[2:], strict=False)
        ]

    def _pieces(self, element: XmlElement) -> Iterator[InlinePiece]:
        text = self._saved.text
        for child in element.content:
            if isinstance(child, str):
                yield InlinePiece("text", (), child)
                continue
            name, whole = child.name, [text[child.start : child.stop]]
            key = child.get("rid") or child.get("startRef") or child.get("id") or child.get("mid")
            if child.get("mtype") == "x-sdl-deleted":
                continue
            if child.get("translate") == "no" or child.get("mtype") == "protected":
                yield InlinePiece("word", whole, name + key)
            elif name in ("g", "pc", "mrk") and child.content:
                yield InlinePiece("open", [text[child.start : child.inner_start]], name + key)
                yield from self._pieces(child)
                yield InlinePiece("close", [text[child.inner_stop : child.stop]], name + key)
            elif name in _HALVES:
                yield InlinePiece(_HALVES[name], whole, key)
            elif name == "it" or child.get("canReorder", "yes") != "yes":
                yield InlinePiece("ordered", whole, name + key)
            else:
                yield InlinePiece("lone", whole, name + key)


def read_xliff(
    path: StrPath, languages: Sequence[str], into: PairList, options: ReadOptions
) -> None:
    """A file that translates the other way is read the other way round."""
    saved = SavedText.read(path, options, DECLARED_ENCODING)
    xliff = Xliff(saved)
    for segment in xliff.segments():
        stated, line = xliff.languages(segment.file), saved.line_at(segment.source.start)
        is_reversed = is_other_language(stated[0], languages, 0) and not any(
            is_other_language(label, languages, side) for side, label in enumerate(stated[::-1])
        )
        order = -1 if is_reversed else 1
        check_languages(stated[::order], languages, path, saved.line_at(segment.file.start))
        sides = [xliff.pieces(side) for side in (segment.source, segment.target) if side]
        if len(sides) < 2 or not holds_text(sides[1]):
            into.drop("untranslated", str(path), line)
        elif any(map(_UNFINISHED.match, segment.states)):
            into.drop("marked as unfinished", str(path), line)
        elif texts := _as_pair(*sides[::order], is_exact=into.is_exact):
            into.add(*texts, str(path), line, segment.context)
        else:
            into.drop("with a code that the source lacks", str(path), line)


def holds_text(pieces: Sequence[InlinePiece]) -> bool:
    return any(piece.kind == "text" and piece.text.strip() for piece in pieces)


def _as_pair(
    source: list[InlinePiece], target: list[InlinePiece], *, is_exact: bool
) -> tuple[str, str] | None:
    """Both texts, in which each code has the name that it has in the source."""

    def identity(code: InlinePiece) -> tuple[str, str]:
        return code.kind if code.kind in ("open", "close") else "", code.text

    inline, names, parts = InlineText(source), defaultdict(list), []
    for code, name in zip((p for p in source if p.kind != "text"), inline.codes, strict=True):
        names[identity(code)].append(name)
    for piece in target:
        if piece.kind == "text":
            parts.append(inline.escaped(piece.text))
        elif names[identity(piece)]:
            parts.append(names[identity(piece)].pop(0))
        elif not piece.text.startswith("mrk"):  # a translator's comment or tracked change
            return None
    if is_exact or inline.format == "text":
        return inline.text, "".join(parts)
    return html.unescape(inline.text), html.unescape("".join(parts))


def _units(parent: XmlElement, is_wanted: bool) -> Iterator[XmlElement]:
    for child in parent.children("body", "group", "bin-unit", "trans-unit", "unit"):
        wants_child = child.get("translate", "yes" if is_wanted else "no") == "yes"
        if child.name not in ("trans-unit", "unit"):
            yield from _units(child, wants_child)
        elif wants_child and child.get("restype") != "x-gettext-domain-header":
            yield child


def _context(file: XmlElement, unit: XmlElement) -> str:
    """The unit's name, and its plural form if it came from gettext. A bare number is no name."""
    key = unit.get("id")
    if name := unit.get("resname") or unit.get("name"):
        return name + "".join(re.findall(r"\[\d+\]$", key))
    return f"{file.get('original')}#{key}" if key.isdecimal() else key


def _segments_1(file: XmlElement, unit: XmlElement, context: str) -> Iterator[XliffSegment]:
    source, target = unit.child("source"), unit.child("target")
    sources, targets = _marked_segments(unit.child("seg-source")), _marked_segments(target)
    content = target.content if target and not targets else []
    is_unsegmented = any(isinstance(part, XmlElement) or part.strip() for part in content)
    if source and (not sources or is_unsegmented):
        yield XliffSegment(file, unit, source, target, context)
        return
    statuses = {seg.get("id"): seg for defs in unit.children("seg-defs") for seg in defs.children()}
    for key, mark in sources.items():
        if key in targets or not targets:
            name = f"{context}#{key}" if len(sources) > 1 else context
            yield XliffSegment(file, unit, mark, targets.get(key), name, statuses.get(key))


def _marked_segments(element: XmlElement | None) -> dict[str, XmlElement]:
    marks = element.descendants() if element else ()
    return {mark.get("mid"): mark for mark in marks if mark.get("mtype") == "seg"}


def _segments_2(file: XmlElement, unit: XmlElement, context: str) -> Iterator[XliffSegment]:
    for number, segment in enumerate(unit.children("segment")):
        if source := segment.child("source"):
            name = f"{context}#{number}" if number else context
            yield XliffSegment(file, segment, source, segment.child("target"), name)
