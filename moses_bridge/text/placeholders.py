"""Numbers, addresses, code, emoji and arguments, which must come through a translation whole.

Each is replaced by a mask: ① for a sentence's first, ② for its second. Training masks only those
that both sides of a pair have, so every model learns that a mask is copied.
"""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Self

import regex

from moses_bridge.core.words import Words
from moses_bridge.text.format_strings import ARGUMENT
from moses_bridge.text.number_style import SIGN, SPACES

MASKS = "".join(
    map(chr, chain(range(0x2460, 0x2474), range(0x3251, 0x3260), range(0x32B1, 0x32C0)))
)
"""The circled numbers from 1 to 50. A sentence's further placeholders get none."""

_IS_MASK = frozenset(MASKS).__contains__
_LETTER = r"\p{Lu}\p{Ll}\d"  # in scripts without case, words may touch a number
_PATH = r"""[^\s<>"«»“”]*[^\s<>"«»“”'.,;:!?)\]}。、]"""
_ADDRESS = rf"""
    \b(?:(?:https?|ftp)://|www\.){_PATH}
    | (?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)+
    | (?<![\w.-])(?:[a-z\d-]++\.)+(?:com|org|net|edu|gov|io)\b(?:/{_PATH})?
"""
_NUMBER = rf"""
    (?<![{_LETTER}]|\d[.,:/-])\d++(?:[.,:/-]\d++|[\xa0\u202f]\d{{3}})*+(?![{_LETTER}])
"""
_SIGN = rf"(?:(?<![^\s(\[=]){SIGN})?"
_QUANTITY = rf"""
    {_SIGN}(?<![{_LETTER}])\p{{Sc}}[{SPACES}]?{_NUMBER}
    | {_SIGN}{_NUMBER}(?:[{SPACES}]?(?!{ARGUMENT.pattern})[%\p{{Sc}}](?!\d))?
"""
CODE_SPAN = r"""
    (?<!`)`++[^`\n]{1,200}+`++ | <(?P<code>code|kbd|samp|tt|var)>[^<\n]{1,200}+</(?P=code)>
"""
_NAME = r"[A-Za-z\d_]"
_CODE = rf"""
    (?<![\w/.~])(?:(?:~|\.\.?)?/(?=[A-Za-z_.])|[A-Za-z]:\\|\\\\(?=\w)){_PATH}
    | (?<![\w-])(?:--[A-Za-z][A-Za-z\d_-]*+(?:={_PATH})?|-[A-Za-z](?![\w-]))
    | (?<![^\s(\["“])[:@][a-z_]{_NAME}*+(?::(?!\w))?
    | (?:(?<![\w*])\*|(?<![^\s(\["“„«»]))\.[a-z][a-z\d]++(?:\.[a-z\d]++)*+(?![{_LETTER}_/])
    | (?<![{_LETTER}])(?:\#[A-Za-z_]{_NAME}*+\# | [A-Z]{{1,3}}&[A-Z]{{1,2}}s?)(?![{_LETTER}])
    | (?<![{_LETTER}_./\\-])(?:[A-Za-z\d_-]++[/\\.])*[A-Za-z\d_-]{{2,}}+\.[a-z][a-z\d_]++(?:\(\))?
      (?![{_LETTER}])
    | (?<![{_LETTER}_])(?:
        {_NAME}++(?:(?:::|\.){_NAME}++){{0,9}}\(\) | {_NAME}++(?:::{_NAME}++)++
        | (?={_NAME}*_)(?={_NAME}*[A-Za-z]){_NAME}++ | [a-z]{{2,}}+[A-Z][a-z]{_NAME}*+
      )(?![{_LETTER}])
    | (?<!\S)(?:[-<=>]{{2,}}+|!=)(?!\S)
    | \\[nrt] | && | [*=_~]{{2,}}+ | (?<![{_LETTER}])\#++(?![{_LETTER}])
"""
_EMOJI = r"(?=[\p{Regional_Indicator}\p{Co}\p{Extended_Pictographic}]|[\d\#*]\ufe0f?\u20e3)\X"
TAG = r"""
    <(?P<closes>/?)(?P<name>[A-Za-z][\w:.-]*+)
    (?:\s++[\w:.@-]++(?:\s*+=\s*+(?:"[^"<]*+"|'[^'<]*+'|[^\s"'<>]+?(?=\s|/?>)))?)*+
    \s*+(?P<is_empty>/?)>
"""
ENTITY = r"&\#?\w{1,30};"
_DOTTED = rf"(?<![\w.@/-])(?:[A-Za-z_]{_NAME}++\.){{2,}}[A-Za-z_]{_NAME}++(?![/@(\w-])"
_LITERALS = "|".join(
    [f"[{MASKS}]", _DOTTED, _ADDRESS, ARGUMENT.pattern, CODE_SPAN, TAG, ENTITY, _EMOJI, _CODE]
)

# Compiling these would slow the start of every command, so `regex` does it when one is first used.
PLACEHOLDER = f"(?x){_LITERALS} | {_QUANTITY}"
WITHOUT_NUMBERS = rf"(?x){_LITERALS} | (?!°)\p{{So}}"
"""For a pretrained model on its own, which knows how to write numbers but drops rare symbols."""

_PRINTF = r"[-+#0]*+[\d*]*+(?:\.[\d*]+)?(?:hh?|ll?|z)?[diuoxXeEfFgGcsrp@]"
OF_FORMAT_1 = rf"""(?x)
    [{MASKS}] | {_ADDRESS} | %(?:\(\w++\)|\d++\$){_PRINTF}
    | (?<!\d)%(?:{_PRINTF}(?![a-z]{{2}})|\d++|%) | \{{\{{[^{{}}]{{1,100}}\}}\}}
    | [$%]?\{{(?:[\w.\[\]]{{0,100}}+(?:[!:,][^{{}}\s]{{0,100}})?)\}}
    | </?[A-Za-z][^<>]{{0,1000}}> | {ENTITY} | {_NUMBER}
"""
"""What was masked in the tokens that an experiment stored with a pipeline of format 1."""

_DIGITS_AND_UNIT = regex.compile(
    rf"({SIGN}?)(\p{{Sc}}?)[{SPACES}]?(\d[\d.,{SPACES}]*?)\s?([%\p{{Sc}}]?)"
)


class Placeholders:
    """The masks of one sentence, which its translations share."""

    def __init__(self, texts: Iterable[str] = (), pattern: str = PLACEHOLDER) -> None:
        # A circled number in the text itself must get a mask, or it would be taken for one.
        ordered = sorted(dict.fromkeys(texts), key=lambda text: not _IS_MASK(text))
        self.texts = dict(zip(MASKS, ordered, strict=False))
        """What each mask stands for."""
        self._pattern, self._masks = pattern, {text: mask for mask, text in self.texts.items()}
        self._masks_by_value = {_value(text): mask for text, mask in self._masks.items()}

    @classmethod
    def of(cls, line: str, translation: str | None = None, pattern: str = PLACEHOLDER) -> Self:
        """With `translation`, only the placeholders that it has too."""
        texts = [match[0] for match in regex.finditer(pattern, line)]
        if texts and translation is not None:
            translated = {_value(match[0]) for match in regex.finditer(pattern, translation)}
            texts = [text for text in texts if _value(text) in translated]
        return cls(texts, pattern)

    def masked(self, line: str) -> str:
        def mask(match: regex.Match[str]) -> str:
            text = match[0]
            return self._masks.get(text) or self._masks_by_value.get(_value(text), text)

        return regex.sub(self._pattern, mask, line) if self._masks else line


def blanked(text: str) -> str:
    """The text with `0` for each character of a placeholder."""
    return regex.sub(PLACEHOLDER, lambda match: "0" * len(match[0]), text)


def _value(text: str) -> str:
    """The same for a number in any style, as for `$1,250` and `1.250 $`."""
    if not (number := _DIGITS_AND_UNIT.fullmatch(text)):
        return text
    sign, before, digits, after = number.groups()
    return sign.replace("\N{MINUS SIGN}", "-") + regex.sub(r"\D", " ", digits) + before + after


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
