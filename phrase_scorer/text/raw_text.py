"""Reading and writing a model's text, which is either tokenised or raw."""

from collections.abc import Iterator

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions, read_lines
from phrase_scorer.text.moses_text import Casing, MosesText
from phrase_scorer.text.reversible_text import Conventions, ReversibleText

RawScheme = Conventions | Casing
"""What was learned from raw training text. Its type says which scheme the model uses."""


class TextFormat:
    """Turns the words of a line into a model's tokens, and back. Without a scheme, they are one."""

    def __init__(self, scheme: RawScheme | None) -> None:
        self._raw: ReversibleText | MosesText | None = None
        if isinstance(scheme, Conventions):
            self._raw = ReversibleText(scheme)
        elif scheme:
            self._raw = MosesText(scheme)

    def read(
        self, path: StrPath, options: ReadOptions, allow_empty: bool = False
    ) -> Iterator[Words]:
        for number, line in read_lines(path, options, allow_empty=allow_empty):
            yield self.words(line, options, path, number)

    def words(self, text: str, options: ReadOptions, path: StrPath, line: int) -> Words:
        """The tokens of a line. The limit on words holds before and after tokenising."""
        words = options.words(text, path, line)
        return options.words(" ".join(self.prepare(words)), path, line) if self._raw else words

    def prepare(self, words: Words) -> Words:
        return self._raw.prepare(" ".join(words)) if self._raw else words

    def spell(self, words: Words) -> str:
        return self._raw.restore(words) if self._raw else " ".join(words)
