"""Between a system's tokens and the natural text that a pretrained model knows."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any, Literal, Self

import regex

from moses_bridge.core.words import Words, canonical, escape, split_words, unescape
from moses_bridge.io.json_files import Config
from moses_bridge.text.literals import MASKS
from moses_bridge.text.reversible_text import JOIN, NO_CAPITAL, SPACE
from moses_bridge.text.text_format import Characters, Prose, TextFormat

# A model knows no masks, but it copies numbers. All of the text's own numbers have been masked.
_NUMBERS = {mask: str(number) for number, mask in enumerate(MASKS, 21)}
_MASKS = {number: mask for mask, number in _NUMBERS.items()}
_AS_NUMBERS = str.maketrans(_NUMBERS)
_NUMBER = regex.compile(r"(?<!\d)\d\d(?!\d)")
_MARKER = regex.compile(rf" ?{JOIN} |(?<!\S)[{NO_CAPITAL}{SPACE}] ")
_LONE_APOSTROPHE = regex.compile(r"(?<=\p{L}) (['\u2019]) (?=\p{L})")
_APOSTROPHE = regex.compile(r"(?<=\p{L})['\u2019](?=\p{L})")
_FIRST_WORD = regex.compile(r"^(\P{Alnum}*)(\p{Ll}[\p{Ll}\p{M}]*+)(?!\p{L})")
_QUOTES = frozenset("«»“”„")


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
            plain_quotes=counts['"'] + counts["&quot;"] > sum(counts[each] for each in _QUOTES),
        )


Style = TokenStyle | Prose | Characters | None
"""None is for a model on its own, whose output stays as it is."""


class NaturalText:
    """One language. Text that is natural already loses nothing, but gains a first capital."""

    def __init__(self, language: str, style: Style) -> None:
        self._language, self._style = language[:2].lower(), style
        self._format = TextFormat(style) if isinstance(style, Prose | Characters) else None
        self._names = frozenset(style.names if isinstance(style, TokenStyle) else ())

    def text(self, words: Words) -> str:
        text = self._format.text(words) if self._format else self._detokenised(words)
        # Tokenisers take only valid text, so undecoded bytes become U+FFFD.
        text = text.encode(errors="surrogateescape").decode(errors="replace")
        return unicodedata.normalize("NFC", text).translate(_AS_NUMBERS)

    def words(self, text: str, source: Words) -> Words:
        """The system's tokens for a translation of `source`."""
        if isinstance(self._style, TokenStyle):
            return self._tokenised(text, self._style)
        if not self._format:
            return split_words(text.replace("|||", escape("|||")))
        masks = {number: mask for number, mask in _MASKS.items() if mask in source}
        return self._format.tokens(_NUMBER.sub(lambda found: masks.get(found[0], found[0]), text))

    def _detokenised(self, words: Words) -> str:
        line = _MARKER.sub("", " ".join(map(unescape, words)))
        tokens = _LONE_APOSTROPHE.sub(r"\1", line).replace("\u2019 ", "' ").split(" ")
        text = self._detokeniser.detokenize(tokens, unescape=False)
        return _FIRST_WORD.sub(lambda found: found[1] + found[2].capitalize(), text)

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
    def _detokeniser(self) -> Any:
        from sacremoses import MosesDetokenizer

        return MosesDetokenizer(self._language or "en")

    @cached_property
    def _tokeniser(self) -> Any:
        from sacremoses import MosesTokenizer

        return MosesTokenizer(self._language or "en")

    @cached_property
    def _normaliser(self) -> Any:
        from sacremoses import MosesPunctNormalizer

        return MosesPunctNormalizer(self._language or "en", norm_numbers=False)
