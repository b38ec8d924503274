"""Blank lines in references. A blank line means that this file has no translation of a sentence."""

import logging
from collections.abc import Sequence, Sized
from typing import TypeVar

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)

Reference = TypeVar("Reference", bound=Sized)


def present(references: Sequence[Reference]) -> Sequence[Reference]:
    """One sentence's references without the blank ones. If all are blank, one is kept."""
    return [reference for reference in references if len(reference)] or references[:1]


def with_gaps(files: Sequence[Sequence[str]]) -> list[tuple[str | None, ...]]:
    """The lines of each file, with None for a blank one unless every file's is blank."""
    sentences = (
        [line or None for line in lines] if any(lines) else lines
        for lines in zip(*files, strict=True)
    )
    return list(zip(*sentences, strict=True))


def check_references(
    paths: Sequence[StrPath], texts: Sequence[Sequence[Words]], options: ReadOptions
) -> None:
    """Warn of sentences that are blank in every file, and refuse references that have no other."""
    blank = [line for line, sentence in enumerate(zip(*texts, strict=True), 1) if not any(sentence)]
    if len(blank) == len(texts[0]):
        raise InputError("every reference is blank", paths[0])
    if blank and options.warn:
        log.warning(
            f"{display_name(paths[0])}: {len(blank):,} sentence(s) have only blank references, "
            f"first on line {blank[0]}. Any word of their translations counts as wrong."
        )
