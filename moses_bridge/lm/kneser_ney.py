"""Interpolated modified Kneser-Ney (Chen and Goodman 1998), estimated as KenLM's `lmplz` does.

The n-grams are counted and sorted on disk.
"""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.arguments import check_range
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers, Ragged, Reals, spread
from moses_bridge.core.row_texts import joined_rows
from moses_bridge.io.disk_sort import (
    DEFAULT_SORT_MEMORY,
    RecordFile,
    SortRecords,
    SortSpace,
    group_sizes,
    group_starts,
    whole_groups,
)
from moses_bridge.io.progress import progress
from moses_bridge.io.streams import is_stream
from moses_bridge.io.writing import atomic_text
from moses_bridge.lm.arpa import BEGIN, END, UNKNOWN

log = logging.getLogger(__name__)

HIGHEST_ORDER = 20
USUAL_ORDERS = {"words": 5, "characters": 10}

_HIGHEST_IN_MOSES = 6
_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # those of `lmplz --discount_fallback`
_BY_ROW = np.dtype([("row", ">i8"), ("probability", np.float64)])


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


def check_order(order: int) -> None:
    check_range("order", order, 2, HIGHEST_ORDER)
    if order > _HIGHEST_IN_MOSES:
        log.info(f"To load this order, Moses must be compiled with --max-kenlm-order={order}.")


def possible_order(text: EncodedText, order: int) -> int:
    """`order`, or less if even the longest sentence, with its two ends, holds no such n-gram."""
    return min(order, int(text.lengths.max()) + 2)


def write_language_model(
    text: EncodedText,
    path: StrPath,
    *,
    order: int,
    encoding: str,
    sort_bytes: int = DEFAULT_SORT_MEMORY << 20,
) -> int:
    """Write an ARPA file and return its number of n-grams. They are sorted in the file's folder."""
    # A carriage return is part of a word to Moses, but would divide the word in an ARPA file.
    text = text.respelled(lambda word: word.replace("\r", "&#13;"))
    text = text.renumbered([*SYMBOLS, *text.words])
    words, folder = np.array(text.words, object), Path(path).resolve().parent
    with (
        atomic_text(path, encoding) as arpa,
        SortSpace(None if is_stream(path) else folder, sort_bytes) as scratch,
    ):
        orders = count_ngrams(text.ids, len(words), order, scratch)
        total = sum(len(counted.ngrams) for counted in orders)
        arpa.write("\\data\\\n")
        for counted in orders:
            arpa.write(f"ngram {counted.length}={len(counted.ngrams)}\n")
        with progress("Language model", "n-grams", total) as bar:
            for counted, estimates in zip(orders, _estimate(orders, scratch), strict=True):
                arpa.write(f"\n\\{counted.length}-grams:\n")
                for lines in _lines(words, counted.ngrams, *estimates):
                    arpa.write("".join(lines))
                    bar.update(len(lines))
        arpa.write("\n\\end\\\n")
    log.info(f"Estimated a {order}-gram language model of {total:,} n-grams.")
    return total


def _lines(
    words: NDArray[np.object_],
    ngrams: RecordFile,
    probabilities: RecordFile,
    backoffs: RecordFile | None,
) -> Iterator[list[str]]:
    line = "%.8g\t%s\n" if backoffs is None else "%.8g\t%s\t%.8g\n"
    spaced = words + " "
    contexts = 0  # how many of the back-off weights have been written
    for block, block_probabilities in zip(
        ngrams.blocks(BLOCK), probabilities.blocks(BLOCK), strict=True
    ):
        spelt = joined_rows(spaced[block["context"]], words[block["word"]])
        columns = [np.log10(block_probabilities).tolist(), spelt]
        if backoffs is not None:
            is_context = (block["word"] != END_ID) & (block["word"] != UNKNOWN_ID)
            weights, count = np.ones(len(block)), int(is_context.sum())
            weights[is_context] = backoffs.read(contexts, count)
            contexts += count
            columns.append(np.log10(weights).tolist())
        yield list(map(line.__mod__, zip(*columns, strict=True)))


def _estimate(
    orders: Sequence[CountedNgrams], scratch: SortSpace
) -> Iterator[tuple[RecordFile, RecordFile | None]]:
    """Each order's probabilities and, below the highest, the back-off weights of its contexts.

    The lowest order is interpolated with a uniform distribution over all words but `<s>`.
    """
    counts = orders[0].ngrams.read(0, len(orders[0].ngrams))["counts"]
    discounts, uniform = _discounts(orders[0]), 1 / (len(counts) - 1)
    unigrams, _ = _interpolate(counts, np.zeros_like(counts), discounts, uniform)
    unigrams[BEGIN_ID] = 1
    lower = scratch.file([unigrams])
    for shorter, order in pairwise(orders):
        by_row = scratch.sort(_suffix_probabilities(shorter.extensions, lower), "row")
        of_suffixes = scratch.file(block["probability"] for block in by_row)
        discounts, probabilities, backoffs = _discounts(order), scratch.file(), scratch.file()
        for block in whole_groups(order.ngrams.blocks(BLOCK), "context", BLOCK):
            sizes = group_sizes(group_starts(block, "context"), len(block))
            contexts = np.repeat(np.arange(len(sizes)), sizes)
            below = of_suffixes.read(len(probabilities), len(block))
            interpolated, weights = _interpolate(block["counts"], contexts, discounts, below)
            probabilities.append(interpolated)
            backoffs.append(weights)
        yield lower, backoffs
        lower = probabilities
    yield lower, None


def _suffix_probabilities(extensions: RecordFile, lower: RecordFile) -> Iterator[SortRecords]:
    for block in extensions.blocks(BLOCK):
        first = int(block["suffix"][0])
        probabilities = lower.read(first, len(block))[block["suffix"] - first]
        yield np.rec.fromarrays([block["row"], probabilities], _BY_ROW)


def _interpolate(
    counts: Integers, contexts: Integers, discounts: Reals, lower: Reals | float
) -> tuple[Reals, Reals]:
    """The probabilities of all the n-grams of some contexts, and those contexts' back-off weights.

    p(w | h) = (a(hw) - D(a(hw))) / a(h.) + b(h) p(w | h without its first word), where a is the
    count and b(h) the share that the discounts D took from h.
    """
    taken, totals = discounts[np.minimum(counts, 3)], np.bincount(contexts, counts)
    backoffs = np.bincount(contexts, taken) / totals
    discounted = (counts - taken) / totals[contexts]
    return np.minimum(discounted + backoffs[contexts] * lower, 1), backoffs


def _discounts(order: CountedNgrams) -> Reals:
    """The discounts for counts of 0, 1, 2, and 3 or more: Chen and Goodman's equation 26."""
    seen = np.zeros(6, np.int64)
    for block in order.ngrams.blocks(BLOCK):
        seen += np.bincount(np.minimum(block["counts"], 5), minlength=6)
    if seen[1:4].all():
        times = np.arange(1, 4)
        scale = seen[1] / (seen[1] + 2 * seen[2])
        discounts = times - (times + 1) * scale * seen[2:5] / seen[1:4]
        if (discounts > 0).all():
            return np.concatenate(([0], discounts))
    is_alphabet = order.length == 1 and seen[4:].sum() >= seen[:4].sum()  # few members are rare
    log.log(
        logging.INFO if is_alphabet else logging.WARNING,
        f"The text is too small or too repetitive to estimate discounts for {order.length}-grams; "
        "using 0.5, 1 and 1.5.",
    )
    return np.array(_FALLBACK_DISCOUNTS)


def count_ngrams(text: Ragged, words: int, order: int, scratch: SortSpace) -> list[CountedNgrams]:
    """The orders from 1 up. Each but the highest is counted from the one above it."""
    orders: list[CountedNgrams] = []
    id_type = np.min_scalar_type(words).newbyteorder(">")
    for length in range(order, 0, -1):
        if length == 1:
            ngrams = scratch.file([_records(np.array([[UNKNOWN_ID], [BEGIN_ID]]), id_type, 0)])
        else:
            batches = (
                _occurrences(part, length, length < order) for part in text.parts(_BATCH_WORDS)
            )
            ngrams = scratch.file(
                scratch.sort((_records(ids, id_type, 1) for ids in batches), "word")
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
        suffix_rows = np.repeat(len(order.ngrams) + np.arange(len(starts)), sizes)
        order.extensions.append(np.rec.fromarrays([block["row"], suffix_rows], _EXTENSION))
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
