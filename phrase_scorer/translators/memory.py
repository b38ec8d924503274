"""A translation memory: exact matches, and the corrections that a translator has been given."""

import threading
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.corrections import (
    Correction,
    append_correction,
    check_appendable,
    read_corrections,
)
from moses_bridge.formats.markup import GivenTranslation

MEMORY = "the memory"


class Memory:
    """Several threads may use it at once.

    `pairs` are sources, targets and contexts, the earliest first, and `files` is where they came
    from. The file `corrections` is read now, and gets each new correction.
    """

    def __init__(
        self,
        pairs: Iterable[tuple[str, str, str]] = (),
        files: Sequence[Path] = (),
        corrections: Path | None = None,
    ) -> None:
        self.files = [*files, corrections] if corrections else list(files)
        self._corrections, self._learning = corrections, threading.Lock()
        self._targets: dict[tuple[str, str | None], str] = {}
        for pair in pairs:
            self._add(*pair)
        if corrections:
            check_appendable(corrections)
            for _, correction in read_corrections(corrections):
                self._add(*correction[:3])

    def find(self, text: str, context: str = "") -> str | None:
        """The latest translation of `text` in this context, or else the latest in any."""
        key = _key(text)
        return self._targets.get((key, context)) or self._targets.get((key, None))

    def learn(
        self, source: str, target: str, context: str = "", links: Sequence[Link] = ()
    ) -> None:
        """The correction is on disk when this returns. `links` join words as spaces divide them."""
        correction = Correction(source, target, context, links)
        correction.check()
        with self._learning:
            if self._corrections:
                append_correction(self._corrections, correction)
            self._add(source, target, context)

    def phrases(self, words: Words) -> tuple[GivenTranslation, ...]:
        """What the corrections suggest for spans of a sentence in the system's tokens."""
        return ()

    def _add(self, source: str, target: str, context: str) -> None:
        key = _key(source)
        self._targets[key, context] = self._targets[key, None] = target


def _key(text: str) -> str:
    return unicodedata.normalize("NFC", text)
