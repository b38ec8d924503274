"""Counting a text's n-grams on disk, as Kneser-Ney smoothing needs them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from moses_bridge.core.ragged import Integers, Ragged, spread
from moses_bridge.io.disk_sort import (
    RecordFile,
    SortRecords,
    SortSpace,
    group_sizes,
    group_starts,
    whole_groups,
)
from moses_bridge.lm.arpa import BEGIN, END, UNKNOWN

SYMBOLS = (UNKNOWN, BEGIN, END)
"""The first words of the vocabulary. The text holds none of them."""
UNKNOWN_ID, BEGIN_ID, END_ID = range(3)
BLOCK = 1 << 14

_BATCH_WORDS = 1 << 17
_EXTENSION = np.dtype([("row", np.int64), ("suffix", np.int64)])


class CountedNgrams(NamedTuple):
    """The distinct n-grams of one order."""

    length: int
    ngrams: RecordFile
    """Sorted records of `context`, `word` and `counts`.

    Below the highest order, a count is the number of distinct words seen before the n-gram. Nothing
    precedes `<s>`, so the n-grams that begin with it keep their own counts. `<s>` itself is never
    predicted and has none.
    """
    extensions: RecordFile
    """Each `row` of the order above, and the row here of its `suffix`, sorted by the latter."""


def count_ngrams(text: Ragged, words: int, order: int, scratch: SortSpace) -> list[CountedNgrams]:
    """The orders from 1 up. Each but the highest is counted from the one above it."""
    orders: list[CountedNgrams] = []
    id_type = np.min_scalar_type(words).newbyteorder(">")
    for length in range(order, 0, -1):
        if length == 1:
            ngrams = scratch.file([_records(np.array([[UNKNOWN_ID], [BEGIN_ID]]), id_type, 0)])
        else:
            found = (
                _occurrences(part, length, length < order) for part in text.parts(_BATCH_WORDS)
            )
            ngrams = scratch.file(
                scratch.sort((_records(ids, id_type, 1) for ids in found), "word")
            )
        orders.append(CountedNgrams(length, ngrams, scratch.file()))
        if length < order:
            _add_suffixes(orders[-1], orders[-2].ngrams, id_type, scratch)
    return orders[::-1]


def word_ids(ngrams: SortRecords) -> Integers:
    """[n-grams, length]"""
    return np.column_stack([ngrams["context"], ngrams["word"]])


def _occurrences(sentences: Ragged, length: int, only_first: bool) -> Integers:
    """[occurrences, length]: the n-grams of sentences with their two ends, or each one's first."""
    boundaries = np.repeat(sentences.starts, 2)[1:-1]
    tokens = np.insert(sentences.values, boundaries, np.tile([BEGIN_ID, END_ID], len(sentences)))
    padded = Ragged(tokens, sentences.lengths + 2)
    counts = np.clip(padded.lengths - length + 1, 0, 1 if only_first else None)
    firsts, _ = spread(padded.starts[:-1], padded.starts[:-1] + counts)
    return tokens[firsts[:, None] + np.arange(length)]


def _add_suffixes(
    order: CountedNgrams, longer: RecordFile, id_type: np.dtype[np.generic], scratch: SortSpace
) -> None:
    """Append the suffixes of `longer`. They sort after the n-grams that begin with `<s>`."""

    def suffixes() -> Iterator[SortRecords]:
        for number, block in enumerate(longer.blocks(BLOCK)):
            rows = number * BLOCK + np.arange(len(block))
            yield _records(word_ids(block)[:, 1:], id_type, rows, ("row", np.int64))

    for block in whole_groups(scratch.sort(suffixes(), "word"), "word", BLOCK):
        starts = group_starts(block, "word")
        sizes = group_sizes(starts, len(block))
        own_rows = np.repeat(len(order.ngrams) + np.arange(len(starts)), sizes)
        order.extensions.append(np.rec.fromarrays([block["row"], own_rows], _EXTENSION))
        order.ngrams.append(_records(word_ids(block)[starts], id_type, sizes))


def _records(
    ids: Integers,
    id_type: np.dtype[np.generic],
    values: Integers | int,
    field: tuple[str, type] = ("counts", np.uint32),
) -> SortRecords:
    fields = [("context", id_type, (ids.shape[1] - 1,)), ("word", id_type), field]
    records = np.empty(len(ids), fields)
    records["context"], records["word"], records[field[0]] = ids[:, :-1], ids[:, -1], values
    return records
