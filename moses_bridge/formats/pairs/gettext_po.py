"""Gettext catalogues. Their messages are in one language, and the header names the other."""

import codecs
import gettext
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polib

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import (
    closest_labels,
    labels_of_one_variety,
    matching_labels,
    parse_language,
)
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.reading import ReadOptions, holds_undecoded_bytes, read_saved_lines

log = logging.getLogger(__name__)

_CREDITS = re.compile(r"translator[-_]credits|(NAME|EMAIL) OF TRANSLATORS")  # GNOME's and KDE's
_ESCAPES = re.compile(r"\\\\|(?:\\(?:[0-3]?[0-7]{1,2}|x[\dA-Fa-f]{2}|a))+")
_MARK = re.compile(r"^(#,|#~(?!\|)|msg(?:id|id_plural|str|ctxt)(?=\")|msgstr\[\d+\])")


class Catalogue:
    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self.path = path
        lines = read_saved_lines(path, options)
        stated = polib.detect_encoding("\n".join(lines) + "\n")
        if any(map(holds_undecoded_bytes, lines)):
            lines = read_saved_lines(path, options := replace(options, encoding=stated))
        lines = [_for_polib(line, stated) for line in lines]
        for number, line in enumerate(lines, 1):
            if holds_undecoded_bytes(line):
                cure = "Correct the header's charset, or name the file's --encoding."
                raise InputError(f"the line is not valid {options.encoding}", path, number, cure)
            if line and not (line.startswith("#") or line.endswith('"')):
                cause = "not a line of a PO file: it lacks a closing quotation mark"
                raise InputError(cause, path, number)
        try:
            self._entries = polib.pofile("\n".join(lines) + "\n", encoding="utf-8")
        except (OSError, ValueError, IndexError) as error:
            place = re.search(r"\(line (\d+)\)", str(error))
            cause = f"not a valid PO file ({error})"
            raise InputError(cause, path, int(place[1]) if place else None) from None
        self._header = {key.strip().lower(): text for key, text in self._entries.metadata.items()}
        self.language: str = self._header.get("language", "")

    @property
    def labels_in_path(self) -> list[str]:
        """What may be its language in a name such as `fr/LC_MESSAGES/app.po` or `app.fr.po`."""
        return re.split(r"[/\\.]", "/".join(Path(self.path).parts[-3:]))[::-1]

    def label_for(self, code: str, languages: Sequence[str]) -> str | None:
        """What the header, or else the path, calls the language `code`, if that is its language."""
        labels = [self.language] if self.language else self.labels_in_path
        return next(iter(matching_labels(code, labels, languages)), None)

    def add_to(self, pairs: PairList, languages: Sequence[str], is_reversed: bool) -> None:
        stated, wanted = self._header.get("x-source-language", ""), languages[is_reversed]
        source = parse_language(stated)
        if source.english_name and source.code != parse_language(wanted).code:
            cause = f"the header gives the messages' language as {stated}, not {wanted}"
            raise InputError(cause, self.path, 1, "Check the languages, or correct the header.")
        for entry in self._entries:
            if entry.obsolete or _CREDITS.fullmatch(entry.msgid):
                continue
            if _CREDITS.fullmatch(entry.msgctxt or ""):
                continue
            place = str(self.path), entry.linenum or 1
            for message, translation in self._forms(entry):
                if entry.fuzzy or not translation:
                    pairs.drop("marked fuzzy" if translation else "untranslated", *place)
                elif is_reversed:
                    pairs.add(translation, message, *place)
                else:
                    pairs.add(message, translation, *place)

    def _forms(self, entry: Any) -> Iterator[tuple[str, str]]:
        """The form for one thing translates the singular, and every other form the plural."""
        if not entry.msgid_plural:
            yield entry.msgid, entry.msgstr
            return
        rule = re.search(r"plural\s*=([^;]+)", self._header.get("plural-forms", ""))
        try:
            singular = gettext.c2py(rule[1])(1) if rule else 0
        except (ValueError, ArithmeticError):  # a template's "EXPRESSION"
            singular = 0
        forms = entry.msgstr_plural
        yield entry.msgid, forms.get(singular, "")
        for number in sorted(forms.keys() - {singular}) or forms:
            yield entry.msgid_plural, forms[number]


def read_po(path: StrPath, languages: Sequence[str], into: PairList, options: ReadOptions) -> None:
    """A catalogue that translates into the source language is read the other way round."""
    catalogue = Catalogue(path, options)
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
    catalogues, target = [Catalogue(path, options) for path in paths], languages[1]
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

    That is a mark without a space after it, a character given by its number, and U+2028 and the
    like, at which polib would end the line. Comments other than flags are not needed.
    """

    def characters(match: re.Match[str]) -> str:
        data = codecs.decode(match[0], "unicode_escape").encode("latin-1")
        return polib.escape(data.decode(encoding, "surrogateescape"))

    line = _MARK.sub(r"\1 ", line.strip())
    if line.startswith("#") and not (line.startswith(("#, ", "#~ ")) and line[3:].strip()):
        return ""
    return " ".join(_ESCAPES.sub(characters, line).splitlines())
