"""Filling the empty messages of a gettext catalogue or template, and marking them fuzzy."""

import codecs
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import polib
from babel import UnknownLocaleError
from babel.messages.plurals import PLURALS, get_plural

from moses_bridge.core.errors import InputError
from moses_bridge.documents.document import Document
from moses_bridge.documents.po_formats import check_arguments, numbers_arguments
from moses_bridge.formats.languages import check_languages, parse_language, short_code
from moses_bridge.formats.pairs.gettext_po import Catalogue, PluralRule, context_of, is_message
from moses_bridge.formats.saved_text import LINE_END, Edit, SavedText
from moses_bridge.formats.segments import Segment

_KEYWORD = re.compile(r"(msgctxt|msgid|msgid_plural|msgstr)(?:\[(\d+)\])?\s")
_NEW_HEADER = {"MIME-Version": "1.0", "Content-Transfer-Encoding": "8bit"}


@dataclass(slots=True)
class _EntryLines:
    """Where an entry lies, in lines counted from 0. polib does not say."""

    first: int
    flags: int | None
    has_message: bool = False
    has_context: bool = False
    strings: dict[int | None, range] = field(default_factory=dict)
    """Of `msgstr`, or of each plural form by its number."""


class PoFile(Document):
    declaration = re.compile(
        rb'(?is)\A(?>.*?"Content-Type:[^"]*?charset=)(?!CHARSET|(?:US-)?ASCII|UTF-16)([\w.:-]+)'
    )

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        self._file, self._lines = file, LINE_END.split(file.text)
        self._catalogue = catalogue = Catalogue(self._lines, file.path, file.encoding)
        places = list(self._places())
        self._header = next((p for p in places if not (p.has_message or p.has_context)), None)
        entries = [entry for entry in catalogue.entries if entry.msgid and not entry.obsolete]
        self._is_template = not any(e.msgstr or any(e.msgstr_plural.values()) for e in entries)
        self._fields = self._header_fields(languages)
        self._rule = PluralRule.parse(self._fields.get("Plural-Forms", "")) or catalogue.plural_rule
        self._entries = [
            (entry, place, segments)
            for entry, place in zip(entries, (p for p in places if p.has_message), strict=True)
            if is_message(entry) and (segments := self._segments(entry, place))
        ]
        self.segments = [s for _, _, segments in self._entries for s in segments.values()]

    @classmethod
    def source_texts(cls, file: SavedText, languages: Sequence[str]) -> Iterator[str]:
        entries = Catalogue(LINE_END.split(file.text), file.path, file.encoding).entries
        return (text for e in filter(is_message, entries) for text in (e.msgid, e.msgid_plural))

    def translated(self) -> SavedText:
        """An entry gets all of its missing forms, or none."""
        edits = [
            edit
            for entry, place, segments in self._entries
            if all(segment.is_filled for segment in segments.values())
            for edit in self._entry_edits(entry, place, segments)
        ]
        if not edits:
            return self._file
        file, fields = self._file, dict(self._fields)
        if not self._charset_holds(file.text + "".join(text for _, _, text in edits)):
            file = replace(file, encoding="utf-8", byte_order_mark="")
            fields["Content-Type"] = "text/plain; charset=UTF-8"
        return file.edited([*self._header_edits(fields), *edits])

    # Reading

    def _places(self) -> Iterator[_EntryLines]:
        places, flags, keyword, form = list[_EntryLines](), None, "", None
        for number, line in enumerate(self._catalogue.lines):
            if line.startswith("#"):
                flags = number if line.startswith("#,") else None
                continue
            if match := _KEYWORD.match(line):
                if match[1] == "msgctxt" or (match[1] == "msgid" and keyword != "msgctxt"):
                    places.append(_EntryLines(number, flags, has_context=match[1] == "msgctxt"))
                keyword, form, flags = match[1], int(match[2]) if match[2] else None, None
            if line and keyword == "msgid":
                places[-1].has_message |= bool(line.partition('"')[2][:-1])
            elif line and keyword == "msgstr" and places:
                first = places[-1].strings.get(form, [number])[0]
                places[-1].strings[form] = range(first, number + 1)
        for place in places:
            if not place.strings:
                raise InputError("the entry has no msgstr", self._file.path, place.first + 1)
            yield place

    def _header_fields(self, languages: Sequence[str]) -> dict[str, str]:
        """What the header still needs. Until a template has a language, its rule is English."""
        catalogue, fields = self._catalogue, dict[str, str]()
        language = catalogue.language if parse_language(catalogue.language).english_name else ""
        if self._is_template and languages and short_code(language) == short_code(languages[0]):
            language = ""
        stated = catalogue.header.get("x-source-language", ""), language
        check_languages(stated, languages, self._file.path, 1)
        if self._is_template and languages and not language:
            code, script, region, _ = parse_language(languages[1])
            fields["Language"] = "_".join(filter(None, (code, script, region)))
        target = parse_language(language or (languages[1] if languages else ""))
        needs_rule = self._is_template or any(entry.msgid_plural for entry in catalogue.entries)
        if needs_rule and (fields or not catalogue.plural_rule) and target.english_name:
            variety = f"{target.code}_{target.region}"
            with suppress(UnknownLocaleError):
                fields["Plural-Forms"] = str(
                    get_plural(variety if variety in PLURALS else target.code)
                )
        return fields

    def _segments(self, entry: Any, place: _EntryLines) -> dict[int | None, Segment]:
        path, line = self._file.path, place.first + 1
        if (None in place.strings) == bool(entry.msgid_plural):
            raise InputError("msgid_plural and msgstr[0] go only with each other", path, line)
        messages: dict[int | None, str]
        if not entry.msgid_plural:
            messages = {} if entry.msgstr else {None: entry.msgid}
        elif self._rule:
            forms = (form for form in range(self._rule.forms) if not entry.msgstr_plural.get(form))
            messages = {form: self._rule.message(entry, form) for form in forms}
        else:
            cause = "this entry has plural forms, and the rule of its language is not known"
            raise InputError(cause, path, line, "Give the header a Language or Plural-Forms.")
        return {
            form: Segment(
                text,
                line,
                (),
                partial(self._write, entry, form),
                "text",
                context_of(entry, form),
                numbers_arguments(entry),
            )
            for form, text in messages.items()
        }

    # Writing

    def _write(self, entry: Any, form: int | None, translation: str) -> list[str]:
        check_arguments(entry, translation)
        for has in (str.startswith, str.endswith):
            if has(translation, "\n") != has(entry.msgid, "\n"):
                raise InputError("the translation begins or ends with other line breaks")
        keyword = "msgstr" if form is None else f"msgstr[{form}]"
        return [_string(keyword, translation, 0 if "no-wrap" in entry.flags else 78)]

    def _entry_edits(
        self, entry: Any, place: _EntryLines, segments: dict[int | None, Segment]
    ) -> Iterator[Edit]:
        strings = {form: str(segment) for form, segment in segments.items()}
        for form, lines in place.strings.items():
            if entry.msgstr_plural.get(form):
                strings[form] = "\n".join(self._lines[lines.start : lines.stop])
        text = "\n".join(strings[form] for form in sorted(strings, key=lambda form: form or 0))
        yield self._replaced(_string_lines(place), text)
        if entry.fuzzy:
            return
        if place.flags is not None:
            flags = self._lines[place.flags].replace("#,", "#, fuzzy,", 1)
            yield self._replaced(range(place.flags, place.flags + 1), flags)
            return
        first = place.first
        while first and self._lines[first - 1].startswith("#|"):
            first -= 1
        yield self._inserted(first, "#, fuzzy\n")

    def _header_edits(self, fields: dict[str, str]) -> Iterator[Edit]:
        if not fields:
            return
        spelling = {key.lower(): key for key in self._catalogue.entries.metadata}
        header = dict(self._catalogue.entries.metadata if self._header else _NEW_HEADER)
        header |= {spelling.get(key.lower(), key): text for key, text in fields.items()}
        lines = (polib.escape(f"{key}: {text}\n") for key, text in header.items())
        string = "\n".join(['msgstr ""', *(f'"{line}"' for line in lines)])
        if not self._header:
            yield self._inserted(0, f'msgid ""\n{string}\n\n')
            return
        yield self._replaced(_string_lines(self._header), string)
        flags, starts = self._header.flags, self._file.line_starts
        if self._is_template and flags is not None and self._lines[flags].strip() == "#, fuzzy":
            yield starts[flags], starts[flags + 1], ""

    def _charset_holds(self, text: str) -> bool:
        """Whether the header names the file's encoding, and that has all the characters."""
        charset = self._catalogue.header.get("content-type", "").partition("charset=")[2]
        try:
            text.encode(charset)
        except (LookupError, ValueError):
            return False
        return codecs.lookup(charset).name in (codecs.lookup(self._file.encoding).name, "ascii")

    def _replaced(self, lines: range, text: str) -> Edit:
        starts = self._file.line_starts
        stop = starts[lines[-1]] + len(self._lines[lines[-1]])
        return starts[lines.start], stop, text.replace("\n", self._file.newline)

    def _inserted(self, line: int, text: str) -> Edit:
        start = self._file.line_starts[line]
        return start, start, text.replace("\n", self._file.newline)


def _string_lines(place: _EntryLines) -> range:
    ranges = place.strings.values()
    return range(min(lines.start for lines in ranges), max(lines.stop for lines in ranges))


def _string(keyword: str, text: str, width: int) -> str:
    entry = polib.POEntry(msgstr=text).__unicode__(width)
    return keyword + entry.partition("msgstr")[2].removesuffix("\n")
