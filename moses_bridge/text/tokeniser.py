"""One language's way from a line to tokens and back, by whichever scheme was stored for it."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache

import regex

from moses_bridge.core.words import Words, escape, split_words, unescape
from moses_bridge.io.json_files import Config
from moses_bridge.text.moses_text import Casing, MosesText
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE, Conventions, ReversibleText
from moses_bridge.text.typography import Typography, normalised

BOUNDARY = "␣"
"""Stands for a space, and for both ends of a line, so that all words begin and end alike."""

_CHARACTERS = regex.compile(r" |\P{M}\p{M}*|\p{M}+").findall
_IS_AWKWARD = regex.compile(rf"[\p{{C}}\p{{Z}}{BOUNDARY}]").search
_CODE_POINT = regex.compile(r"U\+((?:10|[0-9A-F])?[0-9A-F]{4})")


class Prose(Config, frozen=True, tag_field="kind", tag="prose"):
    """Raw text, whose typography is normalised and whose placeholders are masked."""

    conventions: Conventions
    typography: Typography


class Characters(Config, frozen=True, tag_field="kind", tag="characters"):
    """A line is spelt out, one token for each character, so that it can be restored exactly."""


Scheme = Prose | Characters | Conventions | Casing | None
"""None is tokenised text. `Conventions` and `Casing` are raw text of versions 2 and 1."""


def learn_scheme(language: str, lines: Sequence[str]) -> Prose:
    conventions = ReversibleText.learn(language, map(normalised, lines))
    return Prose(conventions, Typography.learn(lines))


class Tokeniser:
    def __init__(self, scheme: Scheme) -> None:
        self.scheme = scheme
        self._raw: ReversibleText | MosesText | None = None
        if isinstance(scheme, Prose):
            self._raw = ReversibleText(scheme.conventions)
        elif isinstance(scheme, Conventions):
            self._raw = ReversibleText(scheme, is_fine=False)
        elif isinstance(scheme, Casing):
            self._raw = MosesText(scheme)

    def tokens(self, line: str, is_sentence: bool = True) -> Words:
        """A term, or an entry of a word list, is no sentence, and so keeps its letter case."""
        if isinstance(self.scheme, Characters):
            return to_characters(line)
        if isinstance(self.scheme, Prose):
            line = normalised(line)
        if isinstance(self._raw, ReversibleText):
            return self._raw.prepare(line, is_sentence)
        return self._raw.prepare(" ".join(split_words(line))) if self._raw else split_words(line)

    def text(self, words: Words) -> str:
        if isinstance(self.scheme, Characters):
            return from_characters(words)
        text = self._raw.restore(words) if self._raw else " ".join(words)
        return self.scheme.typography.styled(text) if isinstance(self.scheme, Prose) else text

    def votes_for_tokens(self, lines: Iterable[Words]) -> int:
        """How many more of the lines are in tokens already than are the user's text.

        A line is in tokens if it has a marker, or if restoring and tokenising it gives it back.
        One that tokenising leaves as it is could be either, and does not count.
        """
        votes = 0
        for words in lines:
            if self.tokens(" ".join(words)) != words:
                has_marker = not {JOIN, SPACE, NO_CAPITAL}.isdisjoint(words)
                votes += 1 if has_marker or self.tokens(self.text(words)) == words else -1
        return votes


def to_characters(line: str) -> Words:
    """A letter and its combining marks are one token."""
    return (BOUNDARY, *map(_token, _CHARACTERS(line)), BOUNDARY) if line else ()


def from_characters(words: Words) -> str:
    return "".join(map(_character, words)).removeprefix(" ").removesuffix(" ")


@lru_cache(maxsize=1 << 14)
def _token(character: str) -> str:
    """What a file could not hold as a word, or a model would compose, is written as U+0009."""
    if character == " ":
        return BOUNDARY
    if _IS_AWKWARD(character) or not unicodedata.is_normalized("NFC", character):
        return "".join(f"U+{ord(part):04X}" for part in character)
    return escape(character)


@lru_cache(maxsize=1 << 14)
def _character(token: str) -> str:
    if token == BOUNDARY:
        return " "
    return _CODE_POINT.sub(lambda match: chr(int(match[1], 16)), unescape(token))
