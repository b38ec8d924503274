"""What each format of document provides, and the checks that they share."""

import re
from collections.abc import Sequence
from typing import Protocol

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import parse_language
from moses_bridge.formats.saved_text import SavedText
from moses_bridge.formats.segments import Segment


class Document(Protocol):
    """A parsed file. Its library finds the text, and the file is then edited and never rewritten."""

    declaration: re.Pattern[bytes] | None
    """Finds the name of the encoding, in a format that states it."""
    segments: Sequence[Segment]
    """What is still to be translated. One that is not filled stays as it was."""

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        """`languages` are those of the system, or none if they are not known."""

    def translated(self) -> SavedText: ...


def is_other_language(stated: str, languages: Sequence[str], side: int) -> bool:
    """Whether a file's source (0) or target (1) language is certainly not the system's.

    A source may be of another region.
    """
    if not languages:
        return False
    language, wanted = parse_language(stated), parse_language(languages[side])
    if not (language.english_name and wanted.english_name):
        return False
    return not wanted.fits(language if side else language._replace(region="", variant=""))


def check_languages(
    stated: Sequence[str], languages: Sequence[str], path: StrPath, line: int
) -> None:
    for side, name in enumerate(("source", "target")):
        if is_other_language(stated[side], languages, side):
            system = " into ".join(languages)
            cause = f"the {name} language is {stated[side]}, but the system translates {system}"
            cure = "Use a system for the file's languages, or correct them in the file."
            raise InputError(cause, path, line, cure)
