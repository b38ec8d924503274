"""Numbers, addresses and placeholders, which must come through a translation unchanged.

Each is replaced by a mask: ① for a sentence's first, ② for its second. Training masks only those
that both sides of a pair have, so every model learns that a mask is copied.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Self

import regex

from moses_bridge.core.words import Words

MASKS = "".join(
    map(chr, chain(range(0x2460, 0x2474), range(0x3251, 0x3260), range(0x32B1, 0x32C0)))
)
"""The circled numbers from 1 to 50. A sentence's further placeholders are translated like words."""

_IS_MASK = frozenset(MASKS).__contains__
_LETTER = r"\p{Lu}\p{Ll}\d"  # in scripts without case, words may touch a number
_PATH = r"""[^\s<>"«»“”]*[^\s<>"«»“”'.,;:!?)\]}。、]"""
_PRINTF = r"[-+#0]*+[\d*]*+(?:\.[\d*]+)?(?:hh?|ll?|z)?[diuoxXeEfFgGcsrp@]"
_PLACEHOLDER = regex.compile(
    rf"""
    [{MASKS}]
    | \b(?:(?:https?|ftp)://|www\.){_PATH}
    | (?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+
    | (?<![\w.-])(?:[a-z\d-]++\.)+(?:com|org|net|edu|gov|io)\b(?:/{_PATH})?
    | %(?:\(\w++\)|\d++\$){_PRINTF}
    | (?<!\d)%(?:{_PRINTF}(?![a-z]{{2}})|\d++|%)
    | \{{\{{[^{{}}]{{1,100}}\}}\}}
    | [$%]?\{{(?:[\w.\[\]]{{0,100}}+(?:[!:,][^{{}}\s]{{0,100}})?)\}}
    | </?[A-Za-z][^<>]{{0,1000}}>
    | &\#?\w{{1,30}};
    | (?<![{_LETTER}]|\d[.,:/-])\d++(?:[.,:/-]\d++|[\xa0\u202f]\d{{3}})*+(?![{_LETTER}])
    """,
    regex.VERBOSE,
)


class Placeholders:
    """The masks of one sentence, which its translations share."""

    def __init__(self, texts: Iterable[str] = ()) -> None:
        # A circled number in the text itself must get a mask, or it would be taken for one.
        ordered = sorted(dict.fromkeys(texts), key=lambda text: not _IS_MASK(text))
        self._masks = dict(zip(ordered, MASKS, strict=False))
        self.texts = {mask: text for text, mask in self._masks.items()}
        """What each mask stands for."""

    @classmethod
    def of(cls, line: str, translation: str | None = None) -> Self:
        """With `translation`, only the placeholders that it has too."""
        texts = _PLACEHOLDER.findall(line)
        if texts and translation is not None:
            translated = set(_PLACEHOLDER.findall(translation))
            texts = [text for text in texts if text in translated]
        return cls(texts)

    def masked(self, line: str) -> str:
        if not self._masks:
            return line
        return _PLACEHOLDER.sub(lambda match: self._masks.get(match[0], match[0]), line)

    def unmasked(self, text: str) -> str:
        return text.translate(str.maketrans(self.texts))


def with_masks_of(source: Words, translation: Words) -> Words:
    """The translation, holding each mask exactly as often as the source does.

    A surplus mask gives its place to a missing one. Any other goes as far along as in the source.
    """
    unplaced = Counter(filter(_IS_MASK, source))
    surplus = []
    for position, word in enumerate(translation):
        if unplaced[word]:
            unplaced[word] -= 1
        elif _IS_MASK(word):
            surplus.append(position)
    missing, words = list(unplaced.elements()), list(translation)
    for position in surplus:
        words[position] = missing.pop(0) if missing else ""
    words = list(filter(None, words))
    for mask in missing:
        words.insert(round(source.index(mask) / max(len(source) - 1, 1) * len(words)), mask)
    return tuple(words)
