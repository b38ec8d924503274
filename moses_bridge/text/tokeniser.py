"""One language's way from a line to tokens and back, by whichever scheme was stored for it."""

import unicodedata
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Self

import regex

from moses_bridge.core.words import Words, escape, split_words, unescape
from moses_bridge.io.json_files import Config
from moses_bridge.text.capitals import Capitals, UsualCase
from moses_bridge.text.moses_text import Casing, MosesText
from moses_bridge.text.number_style import NumberStyle, standard_style
from moses_bridge.text.placeholders import MASKS
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE, Conventions, ReversibleText
from moses_bridge.text.typography import Typography, normalised

BOUNDARY = "␣"
"""Stands for a space, and for both ends of a line, so that all words begin and end alike."""

_CHARACTERS = regex.compile(r" |\P{M}\p{M}*|\p{M}+").findall
_IS_AWKWARD = regex.compile(rf"[\p{{C}}\p{{Z}}{BOUNDARY}]").search
_BESIDE_MASK = regex.compile(rf"(?<=[^ \t])(?=[{MASKS}])|(?<=[{MASKS}])(?=[^ \t])")
_SIGN_IN_WORD = regex.compile(r"(?<=\p{L})(?:'|\p{P}(?=\p{L}))|[^\p{L}\p{M}\p{N}\p{P}\s]")
_CODE_POINT = regex.compile(r"U\+((?:10|[0-9A-F])?[0-9A-F]{4})")


class Prose(Config, frozen=True, tag_field="kind", tag="prose"):
    """Raw text, whose typography is normalised and whose placeholders are masked."""

    conventions: Conventions
    typography: Typography
    case: UsualCase | None = None
    numbers: NumberStyle | None = None
    """Without one, the language's standard style is used."""


class Characters(Config, frozen=True, tag_field="kind", tag="characters"):
    """A line is spelt out, one token for each character, so that it can be restored exactly."""

    of_words: bool = False
    """The training text had one word to a line, so running text is taken word by word."""
    signs: str = ""
    """What those words hold besides letters and digits."""
    is_lower_case: bool = False

    @classmethod
    def learn(cls, lines: Sequence[str]) -> Self:
        def share(pattern: str) -> float:
            return sum(map(bool, map(regex.compile(pattern).search, lines))) / max(len(lines), 1)

        if not any(lines) or share(r"\S\s+\S") > 0.05 or share(r"\p{P}$") > 0.2:
            return cls()
        signs = set(_SIGN_IN_WORD.findall(" ".join(lines)))
        return cls(True, "".join(sorted(signs)), is_lower_case=share(r"\p{Lu}") < 0.01)


Scheme = Prose | Characters | Conventions | Casing | None
"""None is tokenised text. `Conventions` and `Casing` are raw text of versions 2 and 1."""


def make_same_tokens(scheme: Scheme, other: Scheme) -> bool:
    if isinstance(scheme, Prose) and isinstance(other, Prose):
        return (scheme.conventions, scheme.typography) == (other.conventions, other.typography)
    return scheme == other or (isinstance(scheme, Characters) and isinstance(other, Characters))


class Tokeniser:
    def __init__(self, scheme: Scheme, natural: str | None = None) -> None:
        """`natural` is the language of ordinary text, of which only the masks are set apart."""
        self.scheme, self._conventions = scheme, Conventions(natural or "")
        self._is_natural = natural is not None
        self._raw: ReversibleText | MosesText | None = None
        if isinstance(scheme, Prose):
            self._raw, self._conventions = ReversibleText(scheme.conventions), scheme.conventions
        elif isinstance(scheme, Conventions):
            self._raw, self._conventions = ReversibleText(scheme, is_fine=False), scheme
        elif isinstance(scheme, Casing):
            self._raw, self._conventions = MosesText(scheme), Conventions(scheme.language)
        self.language = self._conventions.language

    @cached_property
    def capitals(self) -> Capitals:
        return Capitals(self._conventions, getattr(self.scheme, "case", None))

    @cached_property
    def numbers(self) -> NumberStyle:
        return getattr(self.scheme, "numbers", None) or standard_style(self.language)

    def tokens(self, line: str, is_sentence: bool = True) -> Words:
        """A term, or an entry of a word list, is no sentence, and so keeps its letter case."""
        if isinstance(self.scheme, Characters):
            return to_characters(line)
        if self._is_natural:
            return with_masks_apart(line)
        if isinstance(self.scheme, Prose):
            line = normalised(line)
        if isinstance(self._raw, ReversibleText):
            return self._raw.prepare(line, is_sentence)
        return self._raw.prepare(" ".join(split_words(line))) if self._raw else split_words(line)

    def text(self, words: Words) -> str:
        if isinstance(self.scheme, Characters):
            return from_characters(words)
        if self._is_natural:
            return regex.sub(f" ?{JOIN} ?", "", " ".join(words))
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


def with_masks_apart(text: str) -> Words:
    return split_words(_BESIDE_MASK.sub(f" {JOIN} ", text))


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
