"""Spelling a line out, one token for each character, so that it can be restored exactly."""

import unicodedata
from functools import lru_cache

import regex

from moses_bridge.core.words import Words, escape, unescape

BOUNDARY = "␣"
"""Stands for a space, and for both ends of a line, so that all words begin and end alike."""

_CHARACTERS = regex.compile(r" |\P{M}\p{M}*|\p{M}+").findall
_IS_AWKWARD = regex.compile(rf"[\p{{C}}\p{{Z}}{BOUNDARY}]").search
_CODE_POINT = regex.compile(r"U\+((?:10|[0-9A-F])?[0-9A-F]{4})")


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
