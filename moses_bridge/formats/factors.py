"""Factored words such as `chats|NNS|chat`."""

from typing import NamedTuple

from moses_bridge.errors import InputError, StrPath
from moses_bridge.formats.phrase_table import Entry
from moses_bridge.text import Pair, Words


class Factors(NamedTuple):
    """Which factor of each side's words to use, counted from 0 as they stand in the table."""

    source: int = 0
    target: int = 0

    def pair(self, entry: Entry, path: StrPath) -> Pair:
        source, target = entry.source, entry.target
        if self.source or "|" in entry.fields[0]:
            source = _select(source, self.source, path, entry.line)
        if self.target or "|" in entry.fields[1]:
            target = _select(target, self.target, path, entry.line)
        return source, target


FIRST_FACTORS = Factors()


def first_factors(words: Words) -> Words:
    return tuple(word.partition("|")[0] or word for word in words)


def _select(words: Words, factor: int, path: StrPath, line: int) -> Words:
    if not factor:
        return first_factors(words)
    for word in words:
        if word.count("|") < factor:
            cure = "Factors count from 0; --factor 0,1 chooses one for each side."
            raise InputError(f"{word!r} has no factor {factor}", path, line, cure)
    return tuple(word.split("|")[factor] for word in words)
