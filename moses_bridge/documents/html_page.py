"""HTML pages and fragments."""

import html
import re
from collections.abc import Sequence
from dataclasses import replace

from moses_bridge.core.errors import InputError
from moses_bridge.documents.document import Document
from moses_bridge.documents.html_reader import HtmlReader, write_html
from moses_bridge.documents.running_text import RunningText
from moses_bridge.formats.languages import check_languages
from moses_bridge.formats.saved_text import SavedText
from moses_bridge.formats.segments import joined

_DECLARATION = re.compile(
    rb"""(?is)\A.{0,2048}?<(?:meta|\?xml)[^<>]*?(?:charset|encoding)\s*=\s*["']?(?!utf-16)([\w-]+)"""
)
_ROOT = re.compile(r"(?i)<html(?:\s[^<>]*)?>")


class HtmlPage(Document):
    declaration = _DECLARATION

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        text = RunningText()
        reader = HtmlReader(text, languages)
        pieces = list(reader.pieces(file.text, 1))
        if reader.unfinished_line:
            cause = "a tag, a quotation mark in it or a comment is never closed"
            raise InputError(cause, file.path, reader.unfinished_line)
        self._language, line = reader.root_language
        check_languages((self._language, ""), languages, file.path, line)
        self._file, self._languages = file, languages
        self._parts = text.cut(pieces, 1, write_html)
        self.segments = text.segments

    def translated(self) -> SavedText:
        file, text = self._file, joined(self._parts)
        if text == file.text or not (root := _ROOT.search(text)):
            return replace(file, text=text)
        is_unlabelled = file.text.isascii() and not _DECLARATION.match(file.text.encode())
        if is_unlabelled and not file.byte_order_mark:  # a browser would have to guess
            file = replace(file, encoding="ascii")
        tag = root[0]
        if self._language and self._languages:
            old = rf"""(?i)([\s:]lang\s*=\s*["']?){re.escape(self._language)}"""
            new = html.escape(self._languages[1].replace("_", "-"))
            tag = re.sub(old, lambda match: match[1] + new, tag)
        return replace(file, text=text).edited([(*root.span(), tag)])
