"""Gettext catalogues. Their messages are in one language, and the header names the other."""

import gettext
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import polib

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import best_match, same_kind
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.reading import ReadOptions, holds_undecoded_bytes, read_lines

_SINGULAR, _PLURAL = 1, 5  # counts that pick the ordinary forms, in languages that have more


class Catalogue:
    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self._path = path
        lines = _lines(path, options)
        if any(map(holds_undecoded_bytes, lines)):
            stated = polib.detect_encoding("".join(lines))
            lines = _lines(path, options := replace(options, encoding=stated))
        for number, line in enumerate(lines, 1):
            if holds_undecoded_bytes(line):
                cure = "Correct the header's charset, or name the file's --encoding."
                raise InputError(f"the line is not valid {options.encoding}", path, number, cure)
            if line.strip() and not (line.lstrip().startswith("#") or line.rstrip().endswith('"')):
                cause = "not a line of a PO file: it lacks a closing quotation mark"
                raise InputError(cause, path, number)
        try:
            self._entries = polib.pofile("".join(lines), encoding="utf-8")
        except (OSError, ValueError, IndexError) as error:
            found = re.search(r"\(line (\d+)\)", str(error))
            cause = f"not a valid PO file ({error})"
            raise InputError(cause, path, int(found[1]) if found else None) from None
        self.language: str = self._entries.metadata.get("Language", "")

    def label_for(self, code: str, languages: Sequence[str]) -> str | None:
        """What it calls the language `code`, if it translates into that.

        The header says so or, if that is silent, a name such as `fr/LC_MESSAGES` or `fr.po`.
        """
        named = re.split(r"[/\\.]", "/".join(Path(self._path).parts[-3:]))
        labels = [self.language] if self.language else named
        return None if (at := best_match(code, labels, languages)) is None else labels[at]

    def add_to(self, pairs: PairList, is_reversed: bool) -> None:
        for entry in self._entries:
            if entry.obsolete:
                continue
            place = str(self._path), entry.linenum or 1
            for message, translation in self._forms(entry):
                if entry.fuzzy or not translation:
                    pairs.drop("marked fuzzy" if translation else "untranslated", *place)
                elif is_reversed:
                    pairs.add(translation, message, *place)
                else:
                    pairs.add(message, translation, *place)

    def _forms(self, entry: Any) -> Iterator[tuple[str, str]]:
        if not entry.msgid_plural:
            yield entry.msgid, entry.msgstr
            return
        rule = re.search(r"plural\s*=([^;]+)", self._entries.metadata.get("Plural-Forms", ""))
        try:
            form = gettext.c2py(rule[1] if rule else "n != 1")
            singular, plural = form(_SINGULAR), form(_PLURAL)
        except (ValueError, ArithmeticError):  # a template's "EXPRESSION"
            singular, plural = 0, 1
        yield entry.msgid, entry.msgstr_plural.get(singular, "")
        yield entry.msgid_plural, entry.msgstr_plural.get(plural, "")


def read_po(path: StrPath, languages: Sequence[str], into: PairList, options: ReadOptions) -> None:
    """A catalogue that translates into the source language is read the other way round."""
    catalogue = Catalogue(path, options)
    is_reversed, is_forward = (catalogue.label_for(code, languages) for code in languages)
    if catalogue.language and not (is_forward or is_reversed):
        cause = f"the header gives the language {catalogue.language}, not {' or '.join(languages)}"
        raise InputError(cause, path, 1, "Check --target-lang, or correct the header.")
    catalogue.add_to(into, bool(is_reversed and not is_forward))


def read_catalogues(
    paths: Sequence[Path], languages: Sequence[str], into: PairList, options: ReadOptions
) -> None:
    """Of a folder's catalogues, those of one kind of the target language: `pt_BR`, not `pt` too."""
    catalogues = (Catalogue(path, options) for path in paths)
    fitting = [(label, c) for c in catalogues if (label := c.label_for(languages[1], languages))]
    labels = sorted({label for label, _ in fitting})
    if not labels:
        return
    chosen = labels[best_match(languages[1], labels, languages) or 0]
    if not same_kind(chosen, languages[1]) and not all(same_kind(chosen, each) for each in labels):
        cause = f"the folder has several kinds of {languages[1]}: {', '.join(labels)}"
        raise InputError(cause, paths[0].parent, cure="Give one as --target-lang.")
    for label, catalogue in fitting:
        if same_kind(label, chosen):
            catalogue.add_to(into, is_reversed=False)


def _lines(path: StrPath, options: ReadOptions) -> list[str]:
    """polib would end a line at U+2028 and the like, so those become spaces."""
    return [" ".join(line.splitlines()) + "\n" for _, line in read_lines(path, options.silent())]
