"""Translating a whole document: its segments go through the `Translator`, and back into place."""

import logging
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, NamedTuple

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.parallel import chunks, ordered_map
from moses_bridge.documents.document import Document
from moses_bridge.formats.pairs.pair_files import XLIFF_SUFFIXES
from moses_bridge.formats.saved_text import SavedText
from moses_bridge.formats.segments import Segment
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import COMPRESSED_SUFFIXES, DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import atomic_text, check_outputs
from phrase_scorer.translators.requests import Request

if TYPE_CHECKING:
    from phrase_scorer.translators.translator import Translator

log = logging.getLogger(__name__)

_BATCH = 200


class DocumentFormat(NamedTuple):
    parser: str
    suffixes: tuple[str, ...]


FORMATS = {
    "po": DocumentFormat("po_file:PoFile", (".po", ".pot")),
    "xliff": DocumentFormat("xliff_file:XliffFile", XLIFF_SUFFIXES),
    "html": DocumentFormat("html_page:HtmlPage", (".html", ".htm", ".xhtml")),
    "markdown": DocumentFormat("markdown_page:MarkdownPage", (".md", ".markdown")),
}


def document_format(path: StrPath, format: str | None = None) -> str | None:
    """The stated format, or else that of the suffix. None is for `text`, a sentence to a line."""
    if format:
        check_choice("format", format, ["text", *FORMATS])
        return None if format == "text" else format
    name = Path(str(path).lower())
    suffix = Path(name.stem).suffix if name.suffix in COMPRESSED_SUFFIXES else name.suffix
    return next((format for format in FORMATS if suffix in FORMATS[format].suffixes), None)


def translate_document(
    translator: "Translator",
    source: StrPath,
    output: StrPath,
    format: str,
    options: ReadOptions = DEFAULT_READING,
    threads: int = 1,
) -> int:
    """Write the translated file, and return the number of segments that were translated."""
    check_outputs([output], [source])
    _check_takes_raw_text(translator, source)
    parser = _parser(format)
    document = parser(SavedText.read(source, options, parser.declaration), translator.languages)
    segments, failed = document.segments, 0

    def translate(batch: list[Segment]) -> list[InputError]:
        return _fill(batch, translator, source)

    with progress("Translating", "segments", len(segments)) as bar:
        batches = list(chunks(segments, _BATCH))
        for batch, errors in zip(batches, ordered_map(translate, batches, threads), strict=True):
            for error in errors:
                log.warning(f"{error.path}:{error.line}: left untranslated: {error.cause}.")
            failed += len(errors)
            bar.update(len(batch))
    # Latin-1 passes each byte on as it is, to the compression that the name asks for.
    with atomic_text(output, "latin-1") as file:
        file.write(document.translated().encoded().decode("latin-1"))
    done = len(segments) - failed
    message = f"{display_name(source)}: translated {done:,} of {len(segments):,} segments."
    log.log(logging.WARNING if failed else logging.INFO, message)
    return done


def translate_text(
    translator: "Translator", text: str, format: str
) -> tuple[str, list[InputError]]:
    """A document or fragment in memory, and the error of each segment that stays untranslated."""
    name = f"the {format} text"
    _check_takes_raw_text(translator, name)
    document = _parser(format)(SavedText(text, name), translator.languages)
    errors = _fill(document.segments, translator, name)
    return document.translated().text, errors


def source_texts(
    path: StrPath, options: ReadOptions, languages: Sequence[str] = ()
) -> list[str] | None:
    """A document's texts without their tags, translated or not. None if it is no document."""
    if not (format := document_format(path)):
        return None
    parser = _parser(format)
    file = SavedText.read(path, options, parser.declaration)
    return [text for text in parser.source_texts(file, languages) if text.strip()]


def _parser(format: str) -> type[Document]:
    return resolve_name(f"moses_bridge.documents.{FORMATS[format].parser}")


def _check_takes_raw_text(translator: "Translator", path: StrPath) -> None:
    if translator.kind == "tokens":
        cause = "this system takes tokenised text, so it cannot translate a document"
        cure = "Build or train one with --raw. If the file is tokenised lines, give --format text."
        raise InputError(cause, path, cure=cure)


def _fill(segments: Sequence[Segment], translator: "Translator", path: StrPath) -> list[InputError]:
    requests = [
        Request(s.text, format=s.format, context=s.context, numbered_arguments=s.numbered_arguments)
        for s in segments
    ]
    errors = []
    for segment, result in zip(segments, translator.translate_requests(requests), strict=True):
        try:
            if result.error:
                raise result.error
            if segment.text.strip() and not result.text.strip():
                raise InputError("the translation is empty")
            segment.fill(result.text)
        except InputError as error:
            errors.append(InputError(error.cause, path, segment.line))
        for warning in result.warnings:
            log.warning(f"{display_name(path)}:{segment.line}: {warning}")
    return errors
