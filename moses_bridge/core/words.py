"""Words as Moses sees them: what divides them, and how they are escaped."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

Words = tuple[str, ...]
Pair = tuple[Words, Words]

SEPARATOR = "|||"
"""Divides the fields of tables and n-best lists."""
NUMBER = re.compile(r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
UNTOKENISED = "The text does not look tokenised."
"""The warning for text that `looks_raw`."""

_ENTITIES = {
    "&": "&amp;",
    "|": "&#124;",
    "<": "&lt;",
    ">": "&gt;",
    "'": "&apos;",
    '"': "&quot;",
    "[": "&#91;",
    "]": "&#93;",
}
_CHARACTERS = {entity: character for character, entity in _ENTITIES.items()}
_ENTITY = re.compile("|".join(_CHARACTERS))
_ESCAPES = str.maketrans(_ENTITIES)
_ATTACHED_STOP = re.compile(r"\w[.!?]$")


def split_words(text: str) -> Words:
    """Split on ASCII space and tab alone; `str.split()` would also break at NBSP and the like."""
    return tuple(filter(None, text.replace("\t", " ").split(" ")))


def occurrences(phrase: Sequence[object], words: Sequence[object]) -> int:
    """How often `phrase` is in `words`, overlaps included. Both are tuples, or both lists."""
    return sum(words[at : at + len(phrase)] == phrase for at in range(len(words)))


def escape(text: str) -> str:
    """Replace the eight characters that Moses reserves by their entities."""
    return text.translate(_ESCAPES)


def unescape(text: str) -> str:
    """Undo one round of `escape`."""
    return _ENTITY.sub(lambda match: _CHARACTERS[match[0]], text)


@lru_cache(maxsize=1 << 16)
def canonical(word: str) -> str:
    """The one spelling under which models know a word: unescaped, with composed accents."""
    return unicodedata.normalize("NFC", unescape(word))


@lru_cache(maxsize=1 << 15)
def canonical_words(words: Words) -> Words:
    return tuple(map(canonical, words))


def looks_raw(lines: Sequence[str]) -> bool:
    """Whether clearly more lines end with a stop that touches a word than with a separate one."""
    attached = sum(_ATTACHED_STOP.search(line) is not None for line in lines)
    return attached > 5 + sum(line.endswith((" .", " !", " ?")) for line in lines)
