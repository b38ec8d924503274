"""Filling the empty targets of an XLIFF file, and marking them as needing review."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.sax.saxutils import escape, quoteattr

from moses_bridge.core.errors import InputError
from moses_bridge.documents.document import Document
from moses_bridge.formats.languages import check_languages
from moses_bridge.formats.pairs.xliff import NEEDS_REVIEW, Xliff, XliffSegment, holds_text
from moses_bridge.formats.saved_text import Edit, SavedText
from moses_bridge.formats.segments import InlineText, Segment, without_tags
from moses_bridge.formats.xml_tree import DECLARED_ENCODING, XmlElement

_NOT_XML = re.compile(r"[\0-\x08\v\f\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ATTRIBUTE = re.compile(r"""([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')""")
_FINISHED = {"signed-off", "final", "reviewed"}
_NOT_BEGUN = {"new", "needs-translation", "initial"}
_FOR_REVIEW = {"state": "needs-review-translation"}


class XliffFile(Document):
    declaration = DECLARED_ENCODING

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        self._file, self._languages, self._xliff = file, languages, Xliff(file)
        self._places = list(filter(self._lacks_translation, self._xliff.segments()))
        for part in dict.fromkeys(place.file for place in self._places):
            stated, line = self._xliff.languages(part), file.line_at(part.start)
            check_languages(stated, languages, file.path, line)
            if self._xliff.is_version_2 and not (stated[1] or languages):
                cause = "neither the file nor the system names the target language"
                raise InputError(cause, file.path, line, "Give <xliff> a trgLang.")
        self.segments = list(map(self._segment, self._places))

    @classmethod
    def source_texts(cls, file: SavedText, languages: Sequence[str]) -> Iterator[str]:
        xliff = Xliff(file)
        texts = (InlineText(xliff.pieces(segment.source)) for segment in xliff.segments())
        return (without_tags(text.text, text.format) for text in texts)

    def translated(self) -> SavedText:
        units: defaultdict[XmlElement, list[tuple[XliffSegment, str]]] = defaultdict(list)
        for place, segment in zip(self._places, self.segments, strict=True):
            if segment.is_filled:
                units[place.unit].append((place, str(segment)))
        edits = [edit for filled in units.values() for edit in self._unit_edits(filled)]
        files = {filled[0][0].file for filled in units.values()}
        if unnamed := [
            file for file in files if self._languages and not self._xliff.languages(file)[1]
        ]:
            name = "trgLang" if self._xliff.is_version_2 else "target-language"
            for element in [self._xliff.root] if self._xliff.is_version_2 else unnamed:
                edits.append(self._marked(element, {name: self._languages[1].replace("_", "-")}))
        return self._file.edited(edits)

    def _lacks_translation(self, place: XliffSegment) -> bool:
        """Some tools begin with a copy of the source, and say that it is no translation."""
        source, states = self._xliff.pieces(place.source), set(place.states)
        is_locked = place.trados_status and place.trados_status.get("locked") == "true"
        is_protected = any(sm.get("translate") == "no" for sm in place.source.children("sm"))
        if is_locked or is_protected or states & _FINISHED or place.unit.get("approved") == "yes":
            return False
        target = self._xliff.pieces(place.target) if place.target else []
        if not holds_text(source):
            return bool(source) and not target
        is_copy = InlineText(source).text == InlineText(target).text
        return not holds_text(target) or (is_copy and bool(states & _NOT_BEGUN))

    def _segment(self, place: XliffSegment) -> Segment:
        inline = InlineText(self._xliff.pieces(place.source))

        def write(translation: str) -> list[object]:
            if _NOT_XML.search(translation):
                raise InputError("the translation holds a control character, which XML forbids")
            escapes = {"\r": "&#13;", "\n": self._file.newline}
            pieces = inline.pieces_of(translation, may_omit_codes=True)
            return [escape(p.text, escapes) if p.kind == "text" else p for p in pieces]

        line = self._file.line_at(place.source.start)
        return Segment(inline.text, line, (), write, inline.format, place.context)

    def _unit_edits(self, filled: list[tuple[XliffSegment, str]]) -> Iterator[Edit]:
        (place, content), is_version_2 = filled[0], self._xliff.is_version_2
        target, segmented = place.unit.child("target"), place.unit.child("seg-source")
        marks = {} if is_version_2 else _FOR_REVIEW
        if is_version_2:
            yield self._marked(place.unit, {"state": "translated", "subState": NEEDS_REVIEW})
        for part, _ in filled:
            if part.trados_status:
                yield self._marked(part.trados_status, {"conf": "Draft", "origin": "mt"})
        if target and place.target and place.target is not target:
            yield self._marked(target, marks)
            yield from (self._filled(p.target, {}, text) for p, text in filled if p.target)
            return
        if segmented and place.source.name == "mrk":
            content = self._segmented_target(segmented, filled)
        if target:
            yield self._filled(target, marks, content)
        else:
            yield self._new_target(segmented or place.source, marks, content)

    def _segmented_target(
        self, segmented: XmlElement, filled: list[tuple[XliffSegment, str]]
    ) -> str:
        """A copy of `<seg-source>`, whose segments hold their translations or nothing."""
        contents, text = {place.source: content for place, content in filled}, self._file.text
        parts, done = list[str](), segmented.inner_start
        for mark in segmented.descendants():
            if mark.get("mtype") == "seg" and mark.start >= done:
                parts += text[done : mark.inner_start], contents.get(mark, "")
                done = mark.inner_stop
        return "".join([*parts, text[done : segmented.inner_stop]])

    def _new_target(self, source: XmlElement, marks: dict[str, str], content: str) -> Edit:
        """After the source, with its prefix, its `xml:space` and its indentation."""
        start = source.start
        while self._file.text[start - 1] in " \t":
            start -= 1
        indent = self._file.newline + self._file.text[start : source.start]
        tag = source.tag.removesuffix(source.name) + "target"
        if space := source.get("xml:space"):
            marks = {"xml:space": space, **marks}
        element = f"{_with_attributes(f'<{tag}>', marks)}{content}</{tag}>"
        return (
            source.stop,
            source.stop,
            indent + element if self._file.text[start - 1] in "\r\n" else element,
        )

    def _marked(self, element: XmlElement, marks: dict[str, str]) -> Edit:
        tag = self._file.text[element.start : element.inner_start]
        return element.start, element.inner_start, _with_attributes(tag, marks)

    def _filled(self, element: XmlElement, marks: dict[str, str], content: str) -> Edit:
        tag = self._marked(element, marks)[2]
        tag = tag.removesuffix("/>").rstrip() + ">" if tag.endswith("/>") else tag
        return element.start, element.stop, f"{tag}{content}</{element.tag}>"


def _with_attributes(tag: str, attributes: dict[str, str]) -> str:
    new = {name: f"{name}={quoteattr(value)}" for name, value in attributes.items()}
    tag = _ATTRIBUTE.sub(lambda old: new.pop(old[1], old[0]), tag)
    end = len(tag.rstrip("/> \t\r\n"))
    return " ".join([tag[:end], *new.values()]) + tag[end:]
