"""What the user's text is, as `--raw` and `--units` say, and how long its lines count as."""

from typing import Literal, get_args

import regex

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.words import split_words
from moses_bridge.text.reversible_text import UNSPACED

Units = Literal["words", "characters"]
TextKind = Literal["tokens", "raw", "characters"]

LONGEST_LINE: dict[TextKind, int] = {"tokens": 80, "raw": 80, "characters": 400}
"""Training drops a pair with a side of a greater `length_of`."""

# In a script without spaces, two letters with their marks count as a word.
_ROUGH_WORDS = regex.compile(
    rf"[\w--[{UNSPACED}]]+|(?:[{UNSPACED}]\p{{M}}*){{1,2}}|\S", regex.V1
).findall


def text_kind(raw: bool, units: str) -> TextKind:
    check_choice("kind of units", units, get_args(Units))
    return "characters" if units == "characters" else "raw" if raw else "tokens"


def length_of(line: str, kind: TextKind) -> int:
    """The number of words or characters, before anything has been learned of the text."""
    if kind == "characters":
        return len(line) + 2 if line else 0  # its two ends are tokens too
    return len(_ROUGH_WORDS(line) if kind == "raw" else split_words(line))
