"""Filtering a table down to the source phrases that occur in an input text."""

from collections.abc import Iterable

import numpy as np

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words, canonical

_INDEXED_LENGTH = 7


class SourceFilter:
    """Answers `phrase in source_filter`: does the phrase occur in any of the sentences?

    Spelling variants (escaped or not, composed or not) count as one word, so a filtered table
    never lacks a line that the decoder could have used.
    """

    def __init__(self, sentences: Iterable[Words]) -> None:
        self._short: set[Words] = set()
        # Longer phrases are rare, so they are checked against the places where they could start.
        self._starts: dict[Words, list[tuple[Words, int]]] = {}
        for sentence in {tuple(map(canonical, sentence)) for sentence in sentences}:
            for start in range(len(sentence)):
                window = sentence[start : start + _INDEXED_LENGTH]
                self._short.update(window[:length] for length in range(1, len(window) + 1))
                if start + _INDEXED_LENGTH < len(sentence):
                    self._starts.setdefault(window, []).append((sentence, start))

    def __contains__(self, phrase: Words) -> bool:
        words = tuple(map(canonical, phrase))
        if len(words) <= _INDEXED_LENGTH:
            return words in self._short
        places = self._starts.get(words[:_INDEXED_LENGTH], ())
        return any(sentence[start : start + len(words)] == words for sentence, start in places)

    def contains(self, phrases: EncodedText) -> Mask:
        """Test many phrases at once, first ruling out those with a word that the text lacks."""
        occurs = phrases.total(lambda word: (word,) not in self) == 0
        for row in np.flatnonzero(occurs).tolist():
            occurs[row] = phrases[row] in self
        return occurs


def unusable_table(table: StrPath) -> InputError:
    cure = "The text must be in the table's source language, tokenised and cased alike."
    return InputError("the --filter text can use no line of this table", table, cure=cure)
