"""Text as a model takes and gives it: tokenised already, or raw if it was trained on raw text."""

from collections.abc import Iterator

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions, read_lines
from phrase_scorer.text.raw_text import Casing, RawText


class TextFormat:
    def __init__(self, casing: Casing | None) -> None:
        self._raw = None if casing is None else RawText(casing)

    def read(
        self, path: StrPath, options: ReadOptions, allow_empty: bool = False
    ) -> Iterator[Words]:
        for number, line in read_lines(path, options, allow_empty=allow_empty):
            words = options.words(line, path, number)
            if self._raw:
                words = options.words(" ".join(self._raw.prepare(line)), path, number)
            yield words

    def spell(self, words: Words) -> str:
        return self._raw.restore(words) if self._raw else " ".join(words)
