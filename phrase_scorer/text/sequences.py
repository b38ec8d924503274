"""Id sequences of uneven length: stored flat, and cut into batches."""

from collections.abc import Iterable
from typing import Self

import numpy as np

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.ragged import Integers, Ragged, spread
from phrase_scorer.text.vocabulary import END, Vocabulary

_SORTED_IDS = 8
_PART_WORDS = 1 << 20


class IdSequences(Ragged):
    """Sentences or phrases as a model's ids, each with END appended."""

    @classmethod
    def of(cls, sequences: Iterable[Iterable[int]]) -> Self:
        return super().of([*sequence, END] for sequence in sequences)

    @classmethod
    def encoding(cls, text: EncodedText, vocabulary: Vocabulary, backwards: bool = False) -> Self:
        """Like `of(map(vocabulary.encode, text))`, with one look-up for each distinct word."""
        pieces = Ragged.of(map(vocabulary.word_ids, text.words))
        values, lengths = [np.empty(0, np.int32)], [np.empty(0, np.int64)]
        for part in text.ids.parts(_PART_WORDS):
            places, bounds = spread(pieces.starts[part.values], pieces.starts[part.values + 1])
            ids, ends = pieces.values[places], bounds[part.starts[1:]]
            sizes = np.diff(ends, prepend=0)
            if backwards:
                ids = ids[np.repeat(2 * ends - sizes - 1, sizes) - np.arange(len(ids))]
            values.append(np.insert(ids, ends, END))
            lengths.append(sizes + 1)
        return cls(np.concatenate(values), np.concatenate(lengths))

    def alphabetical(self) -> Integers:
        """The rows in a stable order of their first few ids."""
        first, last = self.starts[:-1], self.starts[1:] - 1
        places = reversed(range(_SORTED_IDS))
        return np.lexsort([self.values[np.minimum(first + place, last)] for place in places])

    def matrix(self, rows: Integers) -> Integers:
        """The chosen sequences, `[rows, longest]`, padded with END."""
        lengths = self.lengths[rows, None]
        positions = np.minimum(np.arange(lengths.max()), lengths - 1)
        return self.values[self.starts[rows, None] + positions].astype(np.int64)


def split_by_area(order: Integers, widths: Integers, area: int) -> list[Integers]:
    """Cut `order` into batches of at least one row, whose rows times width fit in `area`."""
    ordered, runs, start = widths[order], [], 0
    while start < len(order):
        widest = np.maximum.accumulate(ordered[start : start + area // max(ordered[start], 1)])
        rows = max(int((widest * np.arange(1, len(widest) + 1) <= area).sum()), 1)
        runs.append(order[start : start + rows])
        start += rows
    return runs
