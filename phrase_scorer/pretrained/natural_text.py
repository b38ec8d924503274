"""Between a system's tokens and the natural text that a pretrained model knows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

import regex

from moses_bridge.core.words import Words, canonical, escape, unescape
from moses_bridge.formats.languages import short_code
from moses_bridge.io.json_files import Config
from moses_bridge.text.placeholders import MASKS
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE
from moses_bridge.text.tokeniser import Characters, Prose, Tokeniser, with_masks_apart

_STAND_INS = regex.compile(r"(?<!\d)(?:\d\d)+(?!\d)")
_APOSTROPHE = regex.compile(r"(?<=\p{L})['\u2019](?=\p{L})")
_MASKS = frozenset(MASKS)
_QUOTES = frozenset("«»“”„")

_MARK = "['\u2019]"
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u3001-\u303f\uff01-\uff60]"
_ELIDED = r"[cdjlmnst]|\p{L}*(?:qu|ll)|un|aujourd|quest"  # in French, Italian and Catalan
_JOINS = [
    (rf" ?{JOIN} |(?<!\S)[{NO_CAPITAL}{SPACE}] ", ""),
    (r" @(\S)@ ", r"\1"),
    (rf"(?<=\p{{L}}) ({_MARK}) (?=\p{{L}})", r"\1"),
    (rf"(?i)(?<=(?<![\p{{L}}'])(?:{_ELIDED}){_MARK}) (?=\p{{L}})", ""),
    (rf"(?i)(?<=\w) (?=(?:{_MARK}(?:s|t|d|m|re|ve|ll)|n{_MARK}t)\b)", ""),
    (r'(?<!\S)" (.+?) "(?!\S)', r'"\1"'),
    (r" (?=(?:[.,)\]}]|\.\.\.|…)[\"”]?(?!\S))|(?<=(?<!\S)[\"“]?[(\[{¿¡„]) ", ""),
    (r"(?<=(?<!\d )(?<!\S)[$£]) (?=\d)", ""),
    (rf"(?<={_UNSPACED}) (?={_UNSPACED})", ""),
]
_NOT_IN_FRENCH = (r" (?=[!?:;%][\"”]?(?!\S))", "")
_FRENCH_RULES = [(regex.compile(pattern), joined) for pattern, joined in _JOINS]
_RULES = [*_FRENCH_RULES, (regex.compile(_NOT_IN_FRENCH[0]), _NOT_IN_FRENCH[1])]
_FIRST_WORD = regex.compile(r"^(\P{Alnum}*)(\p{Ll}[\p{Ll}\p{M}]*+)(?!\p{L})")


def detokenised(words: Words, language: str) -> str:
    """Join Moses's tokens, and capitalise a first word. Natural text otherwise stays as it is.

    Moses's own detokeniser would change it: it joins `5 € par` and `un po' di`.
    """
    text = " ".join(map(unescape, words))
    for pattern, joined in _FRENCH_RULES if language == "fr" else _RULES:
        text = pattern.sub(joined, text)
    return _FIRST_WORD.sub(lambda match: match[1] + match[2].capitalize(), text)


class TokenStyle(Config, frozen=True, tag_field="kind", tag="tokens"):
    """How a system's text was tokenised and cased, as far as the text itself shows."""

    case: Literal["lower", "true", "natural"] = "natural"
    names: tuple[str, ...] = ()
    """In truecased text, the words that keep their capital at the start of a sentence."""
    escaped: bool = True
    apostrophe: str = "'"
    lone_apostrophes: bool = False
    split_hyphens: bool = False
    plain_quotes: bool = False

    @classmethod
    def learn(cls, sentences: Iterable[Words]) -> Self:
        counts, first = Counter[str](), Counter[str]()
        for words in sentences:
            counts.update(words)
            first.update(words[:1])

        def having(pattern: str, among: Counter[str] = counts) -> int:
            return sum(n for word, n in among.items() if regex.search(pattern, unescape(word)))

        case: Any = "natural" if having(r"^\p{Lu}", first) > having(r"^\p{Ll}", first) else "true"
        case = case if having(r"\p{Lu}") > counts.total() / 1000 else "lower"
        names = (w for w, n in counts.items() if case == "true" and n > counts[w.lower()])
        entities = sum(n for word, n in counts.items() if unescape(word) != word)
        return cls(
            case,
            tuple(sorted(map(canonical, names))),
            escaped=2 * entities >= having("""[&<>'"\\[\\]]"""),
            apostrophe="\u2019" if having("\u2019") > having("'") else "'",
            lone_apostrophes=having("^['\u2019]$") > having(r"\p{L}['\u2019]|['\u2019]\p{L}"),
            split_hyphens="@-@" in counts,
            plain_quotes=counts['"'] + counts["&quot;"] > sum(counts[quote] for quote in _QUOTES),
        )


Style = TokenStyle | Prose | Characters | None
"""None is for a model on its own, whose output stays as it is."""


class NaturalText:
    """One language. Text that is natural already loses nothing, but gains a first capital."""

    def __init__(self, language: str, style: Style) -> None:
        self._language, self._style = short_code(language), style
        self._system_tokeniser = Tokeniser(style) if isinstance(style, Prose | Characters) else None
        self._names = frozenset(style.names if isinstance(style, TokenStyle) else ())

    def text(self, words: Words, source: Words) -> str:
        """The text of `source` itself, or of a translation of it."""
        text = (
            self._system_tokeniser.text(words)
            if self._system_tokeniser
            else detokenised(words, self._language)
        )
        # Tokenisers take only valid text, so undecoded bytes become U+FFFD.
        text = text.encode(errors="surrogateescape").decode(errors="replace")
        return unicodedata.normalize("NFC", text).translate(str.maketrans(self._numbers(source)))

    def words(self, text: str, source: Words) -> Words:
        """The system's tokens for a translation of `source`."""
        masks = {number: mask for mask, number in self._numbers(source).items()}

        def masked(digits: Any) -> str:
            restored = [masks.get(digits[0][at : at + 2], "") for at in range(0, len(digits[0]), 2)]
            return "".join(restored) if all(restored) else digits[0]

        text = _STAND_INS.sub(masked, text)
        if isinstance(self._style, TokenStyle):
            return self._tokenised(text, self._style)
        if self._system_tokeniser:
            return self._system_tokeniser.tokens(text)
        return with_masks_apart(text.replace("|||", escape("|||")))

    def _numbers(self, source: Words) -> dict[str, str]:
        """A model knows no masks, but it copies numbers. Each gets one that `source` lacks."""
        masks = [word for word in dict.fromkeys(source) if word in _MASKS]
        line = " ".join(source) if masks else ""
        free = (str(number) for number in range(21, 100) if str(number) not in line)
        return dict(zip(masks, free, strict=False))

    def _tokenised(self, text: str, style: TokenStyle) -> Words:
        text = self._normaliser.normalize(text) if style.plain_quotes else text
        text = _APOSTROPHE.sub(" ' " if style.lone_apostrophes else "'", text)
        words = self._tokeniser.tokenize(text, style.split_hyphens, escape=False)
        words = [word.replace("'", style.apostrophe) for word in words]
        if style.case == "lower":
            words = [word.lower() for word in words]
        elif style.case == "true":
            for at in [at for at, word in enumerate(words) if word[0].isalnum()][:1]:
                if words[at] not in self._names and words[at][1:] == words[at][1:].lower():
                    words[at] = words[at].lower()
        return tuple(escape(w) if style.escaped else w.replace("|", escape("|")) for w in words)

    @cached_property
    def _tokeniser(self) -> Any:
        from sacremoses import MosesTokenizer

        return MosesTokenizer(self._language or "en")

    @cached_property
    def _normaliser(self) -> Any:
        from sacremoses import MosesPunctNormalizer

        return MosesPunctNormalizer(self._language or "en", norm_numbers=False)
