"""Turning raw text into tokens from which it can be restored.

The tokens are like those of Moses's tokeniser and truecaser: `The end, then.` becomes
`the end , then .` The usual spacing of each punctuation mark, and whether sentences open with a
capital, are learned from the training text. Wherever a line departs from that, a marker token says
so. The round trip changes only runs of spaces and tabs, and the choice between canonically
equivalent spellings, such as composed and decomposed accents.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import regex
from msgspec import field

from moses_bridge.core.words import Words, escape, unescape
from moses_bridge.io.json_files import Config
from moses_bridge.text.placeholders import MASKS

JOIN, SPACE, NO_CAPITAL = "￭", "␣", "⇣"
"""The markers. Each is about the token after it. Where the text itself has one, it is doubled."""
_DOUBLED = {marker: 2 * marker for marker in (JOIN, SPACE, NO_CAPITAL)}
_UNDOUBLED = {doubled: marker for marker, doubled in _DOUBLED.items()}

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
"""The scripts that have no spaces between words, as the inside of a character class."""

# Marks, joiners and soft hyphens stay in their word, and so do hyphens and a number's separators.
_INNER = r"[\p{L}\p{M}\p{N}\u200c\u200d\u2060\xad]"
_WORD = r"{0}+(?:(?:-|(?<=\d)[.,](?=\d)){0}+)*"
_APOSTROPHE = r"(?:(?<=\p{L}\p{M}*)['\u2019](?=\p{L}))?"
_OTHER = r"[^ \t]\p{M}*"
# A stored pipeline's tokens depend on these names, so they do not come from a library's data.
_FRENCH = ("fr", "fra", "french", "français", "francais", "französisch", "francés")
_ITALIAN = ("it", "ita", "italian", "italien", "italienisch", "italiano")
_ELIDING = (*_FRENCH, *_ITALIAN, "ca", "ga")  # l' homme, where other languages get don 't
DOTLESS_I = ("tr", "tur", "turkish", "az")
_HAS_LETTER = regex.compile(r"[\p{L}\p{N}]").search
_IS_INNER = regex.compile(_INNER).match
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]").match
_SENTENCE_ENDS = frozenset(".!?")


class Conventions(Config, frozen=True):
    """How the training text of one language is written."""

    language: str
    joins_left: str = ""
    """The punctuation that usually touches the word before it."""
    joins_right: str = ""
    capitalises: bool = False
    """Whether sentences usually open with a capital."""
    lower_case: tuple[str, ...] = ()
    """The words that are usually in lower case inside a sentence."""
    spellings: dict[str, str] = field(default_factory=dict)
    """The usual spelling of each token for which that is not the composed one (NFC)."""


class _Token(NamedTuple):
    text: str
    follows_space: bool


class ReversibleText:
    """Each mask and each character of a script without spaces is a token.

    `is_fine` is False only for stored pipelines of version 2, in which they are parts of words.
    """

    def __init__(self, conventions: Conventions, is_fine: bool = True) -> None:
        self._conventions, self._is_fine = conventions, is_fine
        self._lower_case = frozenset(conventions.lower_case)
        label = conventions.language.casefold()
        language = regex.split("[-_@ ]", label)[0] if is_fine else label[:2]
        self._has_dotless_i = language in DOTLESS_I
        word = _WORD.format(f"[{_INNER}--[{MASKS}{UNSPACED}]]" if is_fine else _INNER)
        word = word + _APOSTROPHE if language in _ELIDING else _APOSTROPHE + word
        self._find_tokens = regex.compile(rf"([ \t]*+)({word}|{_OTHER})", regex.V1).findall

    @classmethod
    def learn(cls, language: str, lines: Iterable[str]) -> Conventions:
        untrained = cls(Conventions(language))
        left, right, inside, opening, spelt = (Counter[str]() for _ in range(5))
        for line in lines:
            tokens = untrained._tokenise(line)
            spelt.update(text for _, text in untrained._find_tokens(line))
            for token, opens in zip(tokens, _opens_sentence(tokens), strict=True):
                (opening if opens else inside)[token.text] += 1
            for (before, _), (after, follows_space) in pairwise(tokens):
                vote = -2 if follows_space else 1  # so a mark must touch two words in three
                if _IS_INNER(before[-1]) and not _IS_INNER(after[0]):
                    left[after[0]] += vote
                elif _IS_INNER(after[0]) and not _IS_INNER(before[-1]):
                    right[before[-1]] += vote
        upper, lower = untrained._upper, untrained._lower
        capitals = sum(n * ((lower(w) != w) - (upper(w) != w)) for w, n in opening.items())
        lower_case = (w for w, n in inside.items() if upper(w) != w and n >= inside[upper(w)])
        usual = {_composed(text): text for text, _ in reversed(spelt.most_common())}
        return Conventions(
            language,
            joins_left="".join(sorted(+left)),
            joins_right="".join(sorted(+right)),
            capitalises=capitals > 0,
            lower_case=tuple(sorted(lower_case)),
            spellings={composed: text for composed, text in usual.items() if composed != text},
        )

    def prepare(self, line: str, is_sentence: bool = True) -> Words:
        """Only a sentence is truecased."""
        tokens, words = self._tokenise(line), []
        for position, opens in enumerate(_opens_sentence(tokens)):
            text, follows_space = tokens[position]
            if position and follows_space != self._is_spaced(tokens[position - 1].text, text):
                words.append(SPACE if follows_space else JOIN)
            if opens and is_sentence and self._conventions.capitalises:
                lowered = self._lower(text)
                if lowered in self._lower_case and self._upper(lowered) == text:
                    text = lowered
                elif self._upper(text) != text:
                    words.append(NO_CAPITAL)
            words.append(escape(_DOUBLED.get(text, text)))
        return tuple(words)

    def restore(self, words: Words) -> str:
        """The inverse of `prepare`. It takes any tokens, since a model may misplace a marker."""
        tokens: list[_Token] = []
        keeps_case, markers = [], set()
        for word in map(unescape, words):
            if word in _DOUBLED:
                markers.add(word)
                continue
            text = _UNDOUBLED.get(word, word)
            is_spaced = bool(tokens) and JOIN not in markers
            is_spaced = is_spaced and (SPACE in markers or self._is_spaced(tokens[-1].text, text))
            tokens.append(_Token(text, is_spaced))
            keeps_case.append(NO_CAPITAL in markers or not self._conventions.capitalises)
            markers.clear()
        parts: list[str] = []
        for token, opens, keeps in zip(tokens, _opens_sentence(tokens), keeps_case, strict=True):
            text = self._upper(token.text) if opens and not keeps else token.text
            parts += " " if token.follows_space else "", self._conventions.spellings.get(text, text)
        return "".join(parts)

    def _tokenise(self, line: str) -> list[_Token]:
        matches = self._find_tokens(line.strip(" \t"))
        return [_Token(_composed(text), bool(space)) for space, text in matches]

    def _is_spaced(self, before: str, after: str) -> bool:
        """Whether a space usually stands between two tokens."""
        if self._is_fine and (_IS_UNSPACED(before) or _IS_UNSPACED(after)):
            return False
        usual = self._conventions
        return before[-1] not in usual.joins_right and after[0] not in usual.joins_left

    def _upper(self, word: str) -> str:
        """Title case, unlike upper case, leaves Georgian alone."""
        return ("İ" if self._has_dotless_i and word[0] == "i" else word[0].title()) + word[1:]

    def _lower(self, word: str) -> str:
        if self._has_dotless_i and word[0] in "Iİ":
            return ("\N{LATIN SMALL LETTER DOTLESS I}" if word[0] == "I" else "i") + word[1:]
        return word[0].lower() + word[1:]


def _opens_sentence(tokens: Sequence[_Token]) -> Iterator[bool]:
    """For each token, whether it is the line's first word, or the first after a stop and space."""
    is_due, has_stop = True, False
    for text, follows_space in tokens:
        is_due |= has_stop and follows_space
        is_word = bool(_HAS_LETTER(text))
        yield is_due and is_word
        if is_word:
            is_due = has_stop = False
        has_stop |= text in _SENTENCE_ENDS


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)
