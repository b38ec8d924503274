"""Giving quotation marks, apostrophes and the spaces before punctuation one form, and back.

Real text mixes their variants, which would be different words to a model. A translation gets the
variant that is usual in the target language's training text.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import takewhile
from typing import Self

import regex
from msgspec import field

from moses_bridge.core.words import Words, unescape
from moses_bridge.io.json_files import Config
from moses_bridge.text.number_style import SPACES
from moses_bridge.text.reversible_text import JOIN, SPACE

_OPENING, _CLOSING = "“", "”"
_QUOTATION = regex.compile(
    r"""(?<![\p{Lu}\p{Ll}\d])(?:"[^"]++"|”[^”]++”|»[^«»]++«)|«[^«»]++»|“[^“”]++”|„[^„“”]++[“”]"""
)
_APOSTROPHE = regex.compile(r"(?<=\p{L}\p{M}*)['\u2019](?=\p{L})")
_SPACE_BEFORE = regex.compile(rf"([{SPACES}])([!?:;%€])")
_PAIRED = ((_OPENING, _CLOSING), ("(", ")"), ("&#91;", "&#93;"))


class Typography(Config, frozen=True):
    quotes: tuple[str, str] = ('"', '"')
    """The marks that open and close a quotation, with any spaces inside them."""
    apostrophe: str = "'"
    spaces: dict[str, str] = field(default_factory=dict)
    """The space before each punctuation mark for which that is not the ordinary one."""

    @classmethod
    def learn(cls, lines: Iterable[str]) -> Self:
        quotes = Counter({cls().quotes: 0})
        apostrophes, spaces = Counter({"'": 0}), Counter[tuple[str, str]]()
        for line in lines:
            quotes.update(_divided(quotation)[::2] for quotation in _QUOTATION.findall(line))
            apostrophes.update(_APOSTROPHE.findall(line))
            spaces.update(_SPACE_BEFORE.findall(line))
        usual = {mark: space for (space, mark), _ in reversed(spaces.most_common())}
        return cls(
            max(quotes, key=quotes.__getitem__),
            max(apostrophes, key=apostrophes.__getitem__),
            {mark: space for mark, space in sorted(usual.items()) if space != " "},
        )

    def styled(self, text: str) -> str:
        """The reverse of `normalised`."""
        text = _SPACE_BEFORE.sub(lambda match: self.spaces.get(match[2], " ") + match[2], text)
        marks = dict(zip((_OPENING, _CLOSING), self.quotes, strict=True))
        return _APOSTROPHE.sub(self.apostrophe, text).translate(str.maketrans(marks))


def normalised(line: str) -> str:
    line = _QUOTATION.sub(lambda match: _OPENING + _divided(match[0])[1] + _CLOSING, line)
    return _SPACE_BEFORE.sub(r" \2", _APOSTROPHE.sub("'", line))


def without_loose_punctuation(translation: Words, source: Words) -> Words:
    """Phrases bring along half a pair of quotation marks or brackets, or a comma that ends up
    before the first word. These are dropped, unless the source has such a mark too.
    """
    if not (loose := _loose_marks(translation)):
        return translation
    excused = {source[at] for at in _loose_marks(source)}
    if "&quot;" in source:
        excused |= {_OPENING, _CLOSING}
    if "(" in source:  # a list's (a) may become a)
        excused.add(")")
    dropped = {at for at in loose if translation[at] not in excused}
    markers = (at for at, word in enumerate(translation) if word in (JOIN, SPACE))
    dropped |= {at for at in markers if not dropped.isdisjoint((at - 1, at + 1))}
    return tuple(word for at, word in enumerate(translation) if at not in dropped)


def _loose_marks(words: Words) -> list[int]:
    loose = []
    for opening, closing in _PAIRED:
        unclosed = []
        for at, word in enumerate(words):
            if word == opening:
                unclosed.append(at)
            elif word == closing and unclosed:
                unclosed.pop()
            elif word == closing:
                loose.append(at)
        loose += unclosed
    leading = takewhile(lambda word: not unescape(word)[-1:].isalnum(), words)
    return loose + [at for at, word in enumerate(leading) if word in (",", ";")]


def _divided(quotation: str) -> tuple[str, str, str]:
    """The opening mark with its spaces, the words, and the closing mark with its spaces."""
    start = len(quotation) - len(quotation[1:].lstrip(SPACES))
    words = quotation[start:-1].rstrip(SPACES)
    return quotation[:start], words, quotation[start + len(words) :]
