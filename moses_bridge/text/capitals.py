"""Sentences in capitals or title case: giving their words the usual case, and the case back."""

from collections import Counter
from collections.abc import Iterable
from typing import Literal, Self

import regex

from moses_bridge.io.json_files import Config
from moses_bridge.text.reversible_text import DOTLESS_I, Conventions

Shape = Literal["usual", "upper", "title"]

_WORD = regex.compile(r"(?P<opens>(?:^|[.!?]\s)[^\p{L}\p{N}]*+)?(?P<word>\p{L}[\p{L}\p{M}-]*+)")
_DOTLESS = "\N{LATIN SMALL LETTER DOTLESS I}"
_LONGEST_MINOR_WORD = 3  # such words may stay in lower case in a title


class UsualCase(Config, frozen=True):
    """What the training text shows of the words that are not among a language's `lower_case`."""

    capitalised: tuple[str, ...] = ()
    """Their usual forms inside a sentence."""
    opening: tuple[str, ...] = ()
    """Those that were seen only at a sentence's start."""
    keeps_titles: bool | None = None
    """Whether a title in the other language usually has title case in this one.
    If the text has no titles, it is so only in English."""

    @classmethod
    def learn(cls, conventions: Conventions, lines: Iterable[str]) -> Self:
        inside, opening = Counter[str](), set[str]()
        for line in lines:
            for opens, word in ((m["opens"], m["word"]) for m in _WORD.finditer(line)):
                if opens is None or word[1:] != word[1:].lower():
                    inside[word] += 1
                else:
                    opening.add(word)
        seen = set(conventions.lower_case)
        forms = {word.lower(): word for word, _ in reversed(inside.most_common())}
        capitalised = (form for word, form in forms.items() if form != word and word not in seen)
        others = (
            word for word in opening if word.lower() not in seen and word.lower() not in forms
        )
        return cls(tuple(sorted(capitalised)), tuple(sorted(others)))


class Capitals:
    """One language's letter case. Without a vocabulary, all words are taken to be in lower case."""

    def __init__(self, conventions: Conventions, usual: UsualCase | None = None) -> None:
        language = regex.split("[-_@ ]", conventions.language.casefold())[0]
        self._has_dotless_i = language in DOTLESS_I
        usual, is_english = usual or UsualCase(), language in ("en", "eng", "english")
        self.keeps_titles = is_english if usual.keeps_titles is None else usual.keeps_titles
        self._opening = frozenset(usual.opening)
        self._forms = {self.lower(word): word for word in (*usual.opening, *usual.capitalised)}
        self._forms |= {word: word for word in conventions.lower_case}

    @property
    def has_vocabulary(self) -> bool:
        return bool(self._forms)

    def knows(self, word: str) -> bool:
        return self.lower(word) in self._forms

    def is_name(self, word: str) -> bool:
        """Whether a token has a capital that is not just that of a sentence's start."""
        return word[:1].isupper() and word not in self._opening

    def upper(self, text: str) -> str:
        return (text.replace("i", "İ") if self._has_dotless_i else text).upper()

    def lower(self, text: str) -> str:
        if self._has_dotless_i:
            text = text.replace("I", _DOTLESS).replace("İ", "i")
        return text.lower()

    def capitalised(self, word: str) -> str:
        return ("İ" if self._has_dotless_i and word[:1] == "i" else word[:1].title()) + word[1:]

    def shape_of(self, sentence: str) -> Shape:
        words = [match["word"] for match in _WORD.finditer(sentence)]
        if sentence.isupper():
            has_words = any(len(w) > 1 and self._forms.get(self.lower(w)) != w for w in words)
            return "upper" if has_words else "usual"
        major = (word for word in words if len(word) > _LONGEST_MINOR_WORD)
        if not (words and words[0][0].isupper()) or any(map(str.islower, major)):
            return "usual"
        return "usual" if self.usual(sentence, "title") == sentence else "title"

    def usual(self, sentence: str, shape: Shape) -> str:
        """A sentence of this shape as it would usually be written."""

        def recased(match: regex.Match[str]) -> str:
            word, opens = match["word"], match["opens"]
            lower = self.lower(word)
            if shape == "title":
                is_raised = opens is None and len(word) > 1 and word[1:] == lower[1:]
                return lower if is_raised and self._forms.get(lower) == lower else match[0]
            if sentence[: match.start("word")].endswith(("'", "\u2019")) and opens is None:
                return lower  # an ending, such as 's
            unknown = self.capitalised(lower) if self._forms else lower
            form = self._forms.get(lower, word if word == "I" else unknown)
            return (
                form
                if opens is None
                else opens + (self.capitalised(form) if form == lower else form)
            )

        return sentence if shape == "usual" else _WORD.sub(recased, sentence)

    def shaped(self, word: str, shape: Shape) -> str:
        """A word of the translation of a sentence of this shape."""
        if shape == "title" and self.keeps_titles and len(word) > _LONGEST_MINOR_WORD:
            return self.capitalised(word) if word.islower() else word
        return self.upper(word) if shape == "upper" else word
