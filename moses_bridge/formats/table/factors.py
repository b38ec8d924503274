"""Factored words such as `chats|NNS|chat`."""

from typing import NamedTuple

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Integers
from moses_bridge.core.words import Words


class Factors(NamedTuple):
    """Which factor of each side's words to use, counted from 0 as they stand in the table."""

    source: int = 0
    target: int = 0

    def pairs(self, pairs: PairBatch, lines: Integers, path: StrPath) -> PairBatch:
        """Reduce each word to the chosen factor. `lines` and `path` are for error messages."""
        return PairBatch(
            _select(pairs.sources, self.source, lines, path),
            _select(pairs.targets, self.target, lines, path),
        )


def first_factor(word: str) -> str:
    return word.partition("|")[0] or word


def first_factors(words: Words) -> Words:
    return tuple(map(first_factor, words))


def _select(phrases: EncodedText, factor: int, lines: Integers, path: StrPath) -> EncodedText:
    if not factor:
        return phrases.respelled(first_factor) if "|" in "".join(phrases.words) else phrases
    lacking = phrases.total(lambda word: word.count("|") < factor).nonzero()[0]
    if len(lacking):
        word = next(word for word in phrases[lacking[0]] if word.count("|") < factor)
        cure = "Factors count from 0; --factor 0,1 chooses one for each side."
        raise InputError(f"{word!r} has no factor {factor}", path, int(lines[lacking[0]]), cure)
    return phrases.respelled(lambda word: word.split("|")[factor])
