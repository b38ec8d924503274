"""Factored words such as `chats|NNS|chat`."""

from typing import NamedTuple

from moses_bridge.errors import InputError, StrPath
from moses_bridge.formats.phrase_table import Entry
from moses_bridge.phrases import Integers, PairBatch, Phrases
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

    def pairs(self, pairs: PairBatch, lines: Integers, path: StrPath) -> PairBatch:
        """The same for many pairs, which stand on these lines."""
        return PairBatch(
            _select_all(pairs.sources, self.source, lines, path),
            _select_all(pairs.targets, self.target, lines, path),
        )


FIRST_FACTORS = Factors()


def first_factor(word: str) -> str:
    return word.partition("|")[0] or word


def first_factors(words: Words) -> Words:
    return tuple(map(first_factor, words))


def _select(words: Words, factor: int, path: StrPath, line: int) -> Words:
    if not factor:
        return first_factors(words)
    for word in words:
        if word.count("|") < factor:
            cure = "Factors count from 0; --factor 0,1 chooses one for each side."
            raise InputError(f"{word!r} has no factor {factor}", path, line, cure)
    return tuple(word.split("|")[factor] for word in words)


def _select_all(phrases: Phrases, factor: int, lines: Integers, path: StrPath) -> Phrases:
    if not factor:
        return phrases.respelled(first_factor) if "|" in "".join(phrases.words) else phrases
    lacking = phrases.total(lambda word: word.count("|") < factor).nonzero()[0]
    if len(lacking):
        _select(phrases[lacking[0]], factor, path, int(lines[lacking[0]]))  # raises
    return phrases.respelled(lambda word: word.split("|")[factor])
