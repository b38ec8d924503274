"""A set of phrases of fixed size, which may also claim a few that it was never given."""

from collections.abc import Iterable
from typing import Self

from moses_bridge.core.words import Words

_BITS = 1 << 27
_WORDS = 7  # longer phrases are known by their beginning


class PhraseSieve:
    """A Bloom filter with one hash."""

    def __init__(self) -> None:
        self._bits = bytearray(_BITS // 8)

    @classmethod
    def of_text(cls, sentences: Iterable[Words]) -> Self:
        sieve = cls()
        for words in sentences:
            for start in range(len(words)):
                for end in range(start + 1, min(start + _WORDS, len(words)) + 1):
                    sieve.add(words[start:end])
        return sieve

    def add(self, phrase: Words) -> None:
        place = hash(phrase[:_WORDS]) % _BITS
        self._bits[place >> 3] |= 1 << (place & 7)

    def __contains__(self, phrase: object) -> bool:
        assert isinstance(phrase, tuple)
        place = hash(phrase[:_WORDS]) % _BITS
        return bool(self._bits[place >> 3] >> (place & 7) & 1)
