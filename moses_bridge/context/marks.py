"""Renaming a text's words, so that each occurrence matches only the lines made for it."""

import re
from collections.abc import Iterable
from typing import NamedTuple, Self

from moses_bridge.core.words import Words

_MARK = re.compile(r"[0-9]+\.[0-9]+(@+)")


class Marks(NamedTuple):
    """Word 3 of sentence 12 becomes `012.3@word`. The padding keeps the table in sorted order."""

    sentences: int
    separator: str

    @classmethod
    def for_text(cls, sentences: Iterable[Words]) -> Self:
        """Choose marks that no word of the text has, since unknown words keep their names."""
        count = longest = 0
        for words in sentences:
            count += 1
            longest = max([longest, *(len(m[1]) for m in map(_MARK.match, words) if m)])
        return cls(count, "@" * (longest + 1))

    def marked(self, words: Words, line: int) -> list[str]:
        number = str(line).zfill(len(str(self.sentences)))
        return [f"{number}.{place}{self.separator}{word}" for place, word in enumerate(words, 1)]
