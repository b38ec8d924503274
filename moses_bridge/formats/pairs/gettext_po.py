"""Gettext catalogues. Their messages are in one language, and the header names the other."""

import codecs
import gettext
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import polib

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import (
    closest_labels,
    labels_of_one_variety,
    matching_labels,
    parse_language,
)
from moses_bridge.formats.pairs.pair_list import PairList, sortable_date
from moses_bridge.io.reading import ReadOptions, holds_undecoded_bytes, read_saved_lines

log = logging.getLogger(__name__)

_CREDITS = re.compile(r"translator[-_]credits|(NAME|EMAIL) OF TRANSLATORS")  # GNOME's and KDE's
_ESCAPES = re.compile(r"\\\\|(?:\\(?:[0-3]?[0-7]{1,2}|x[\dA-Fa-f]{2}|a))+")
_STRING_LINE = re.compile(r'[^"]*"(?:[^"\\]|\\.)*+"')
_MARK = re.compile(r"^(#,|#~(?!\|)|msg(?:id|id_plural|str|ctxt)(?=\")|msgstr\[\d+\])")


class PluralRule(NamedTuple):
    """What a header's `Plural-Forms` says about the numbers from 0 to 1,000."""

    forms: int
    singular: int
    is_singular_frequent: bool
    """Whether the form for 1 also serves 21, 31 and so on, and must therefore show the number."""

    @classmethod
    def parse(cls, text: str) -> Self | None:
        rule = re.search(r"nplurals\s*=\s*([1-9]\d?)\s*;\s*plural\s*=([^;]+)", text)
        try:
            chosen = list(map(gettext.c2py(rule[2] if rule else ""), range(1001)))
        except (ValueError, ArithmeticError):  # a template's "EXPRESSION"
            return None
        return cls(int(rule[1]), chosen[1], chosen.count(chosen[1]) > 5) if rule else None

    def message(self, entry: Any, form: int) -> str:
        """What a form translates: `msgid` or `msgid_plural`."""
        if form != self.singular or self.forms == 1:
            return entry.msgid_plural
        lacks_number = any(entry.msgid.count(c) < entry.msgid_plural.count(c) for c in "%{")
        return entry.msgid_plural if lacks_number and self.is_singular_frequent else entry.msgid


def context_of(entry: Any, form: int | None = None) -> str:
    """By this a memory tells equal messages apart, and the plural forms of one message."""
    context = entry.msgctxt or ""
    return context if form is None else f"{context}|{entry.msgid}[{form}]"


def is_message(entry: Any) -> bool:
    is_credit = _CREDITS.fullmatch(entry.msgid) or _CREDITS.fullmatch(entry.msgctxt or "")
    return not (entry.obsolete or is_credit)


class _LfText(str):
    """polib would also end a line at U+2028 and the like."""

    def splitlines(self, keepends: bool = False) -> list[str]:
        return self.split("\n")


class Catalogue:
    def __init__(self, lines: Sequence[str], path: StrPath, encoding: str) -> None:
        """`encoding` is that of characters that are given by number."""
        self.path = path
        self.lines = [_for_polib(line, encoding) for line in lines]
        """In one spelling, and blank for each comment but flags and obsolete entries."""
        while self.lines and self.lines[-1][:2] in ("", "#,"):  # or polib drops the last entry
            self.lines.pop()
        for number, line in enumerate(self.lines, 1):
            if holds_undecoded_bytes(line):
                cure = "Correct the header's charset, or name the file's --encoding."
                raise InputError(f"the line is not valid {encoding}", path, number, cure)
            if line and not (line.startswith("#") or _STRING_LINE.fullmatch(line)):
                cause = "not a line of a PO file: it needs one string in quotation marks"
                raise InputError(cause, path, number)
        try:
            self.entries = polib.pofile(_LfText("\n".join(self.lines) + "\n"), encoding="utf-8")
        except (OSError, ValueError, IndexError) as error:
            place = re.search(r"\(line (\d+)\)", str(error))
            cause = f"not a valid PO file ({error})"
            raise InputError(cause, path, int(place[1]) if place else None) from None
        self.header = {key.strip().lower(): text for key, text in self.entries.metadata.items()}
        self.language: str = self.header.get("language", "")
        self.plural_rule = PluralRule.parse(self.header.get("plural-forms", ""))

    @classmethod
    def read(cls, path: StrPath, options: ReadOptions) -> Self:
        lines = read_saved_lines(path, options)
        stated = polib.detect_encoding("\n".join(lines) + "\n")
        if any(map(holds_undecoded_bytes, lines)):
            lines = read_saved_lines(path, replace(options, encoding=stated))
        return cls(lines, path, stated)

    @property
    def labels_in_path(self) -> list[str]:
        """What may be its language in a name such as `fr/LC_MESSAGES/app.po` or `app.fr.po`."""
        return re.split(r"[/\\.]", "/".join(Path(self.path).parts[-3:]))[::-1]

    def label_for(self, code: str, languages: Sequence[str]) -> str | None:
        """What the header, or else the path, calls the language `code`, if that is its language."""
        labels = [self.language] if self.language else self.labels_in_path
        return next(iter(matching_labels(code, labels, languages)), None)

    def add_to(self, pairs: PairList, languages: Sequence[str], is_reversed: bool) -> None:
        stated = self.header.get("x-source-language", "")
        source, wanted = parse_language(stated), languages[is_reversed] if languages else stated
        if source.english_name and source.code != parse_language(wanted).code:
            cause = f"the header gives the messages' language as {stated}, not {wanted}"
            raise InputError(cause, self.path, 1, "Check the languages, or correct the header.")
        date = sortable_date(self.header.get("po-revision-date", ""))
        for entry in filter(is_message, self.entries):
            place = str(self.path), entry.linenum or 1
            for message, translation, context in self._forms(entry):
                if entry.fuzzy or not translation:
                    pairs.drop("marked fuzzy" if translation else "untranslated", *place)
                elif is_reversed:
                    pairs.add(translation, message, *place, context, date)
                else:
                    pairs.add(message, translation, *place, context, date)

    def _forms(self, entry: Any) -> Iterator[tuple[str, str, str]]:
        """Each message, translation and context. A language's only form translates both."""
        if not entry.msgid_plural:
            yield entry.msgid, entry.msgstr, context_of(entry)
            return
        forms = entry.msgstr_plural
        rule = self.plural_rule or PluralRule(len(forms), 0, False)
        if rule.forms == 1:
            yield entry.msgid, forms.get(0, ""), context_of(entry, 0)
        for form in sorted(forms, key=lambda form: (form != rule.singular, form)):
            yield rule.message(entry, form), forms[form], context_of(entry, form)


def read_po(path: StrPath, languages: Sequence[str], into: PairList, options: ReadOptions) -> None:
    """A catalogue that translates into the source language is read the other way round."""
    catalogue = Catalogue.read(path, options)
    if not languages:
        catalogue.add_to(into, languages, is_reversed=False)
        return
    as_source, as_target = (catalogue.label_for(code, languages) for code in languages)
    if catalogue.language and not (as_source or as_target):
        cause = f"the header gives the language {catalogue.language}, not {' or '.join(languages)}"
        raise InputError(cause, path, 1, "Check --target-lang, or correct the header.")
    is_reversed = bool(as_source and not as_target)
    source, target = ("msgstr", "msgid") if is_reversed else ("msgid", "msgstr")
    log.info(f"{path}: taking {source} as the source and {target} as the target.")
    catalogue.add_to(into, languages, is_reversed)


def read_catalogues(
    paths: Sequence[Path], languages: Sequence[str], into: PairList, options: ReadOptions
) -> None:
    """Of a folder's catalogues, those of one variety of the target: `pt_BR`, not `pt` too."""
    catalogues, target = [Catalogue.read(path, options) for path in paths], languages[1]
    labels = [catalogue.label_for(target, languages) for catalogue in catalogues]
    closest = closest_labels(target, filter(None, labels), languages)
    accepted = labels_of_one_variety(1, closest, languages, paths[0].parent)
    for catalogue, label in zip(catalogues, labels, strict=True):
        if label in accepted:
            catalogue.add_to(into, languages, is_reversed=False)
            continue
        language = label or catalogue.language
        is_clear = label or matching_labels(language, catalogue.labels_in_path, ())
        reason = f"its language is {language}" if language else "its header names no language"
        level = logging.INFO if language and is_clear else logging.WARNING
        log.log(level, f"{catalogue.path}: left out, as {reason}.")


def _for_polib(line: str, encoding: str) -> str:
    """Rewrite what gettext reads and polib does not.

    That is a mark without a space after it, and a character given by its number. Comments other
    than flags are not needed.
    """

    def characters(match: re.Match[str]) -> str:
        data = codecs.decode(match[0], "unicode_escape").encode("latin-1")
        return polib.escape(data.decode(encoding, "surrogateescape"))

    line = _MARK.sub(r"\1 ", line.strip())
    if line.startswith("#") and not (line.startswith(("#, ", "#~ ")) and line[3:].strip()):
        return ""
    return _ESCAPES.sub(characters, line)
