"""What each format of document provides."""

import re
from collections.abc import Iterable, Sequence
from typing import Protocol

from moses_bridge.formats.saved_text import SavedText
from moses_bridge.formats.segments import Segment


class Document(Protocol):
    """A parsed file. A library finds its text, and only that is replaced."""

    declaration: re.Pattern[bytes] | None
    """Finds the name of the encoding, in a format that states it."""
    segments: Sequence[Segment]
    """What is still to be translated. One that is not filled stays as it was."""

    def __init__(self, file: SavedText, languages: Sequence[str]) -> None:
        """`languages` are those of the system, or none if they are not known."""

    @classmethod
    def source_texts(cls, file: SavedText, languages: Sequence[str]) -> Iterable[str]:
        """Without their tags. A bilingual format also gives those that have a translation."""
        return (segment.plain_text for segment in cls(file, languages).segments)

    def translated(self) -> SavedText: ...
