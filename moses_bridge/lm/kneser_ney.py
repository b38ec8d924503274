"""Interpolated modified Kneser-Ney (Chen and Goodman 1998), estimated as KenLM's `lmplz` does."""

import logging
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers, Reals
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
from moses_bridge.io.writing import atomic_text, is_stream
from moses_bridge.lm.ngram_counts import (
    BEGIN_ID,
    BLOCK,
    END_ID,
    SYMBOLS,
    UNKNOWN_ID,
    CountedNgrams,
    count_ngrams,
    word_ids,
)

log = logging.getLogger(__name__)

_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # those of `lmplz --discount_fallback`
_BY_ROW = np.dtype([("row", ">i8"), ("probability", np.float64)])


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
        total = sum(len(each.ngrams) for each in orders)
        arpa.write("\\data\\\n")
        for each in orders:
            arpa.write(f"ngram {each.length}={len(each.ngrams)}\n")
        with progress("Language model", "n-grams", total) as bar:
            for each, estimates in zip(orders, _estimate(orders, scratch), strict=True):
                arpa.write(f"\n\\{each.length}-grams:\n")
                for lines in _lines(words, each.ngrams, *estimates):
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
    contexts = 0  # how many of the back-off weights have been written
    for block, own in zip(ngrams.blocks(BLOCK), probabilities.blocks(BLOCK), strict=True):
        columns = [np.log10(own).tolist(), map(" ".join, words[word_ids(block)].tolist())]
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
            own, weights = _interpolate(block["counts"], contexts, discounts, below)
            probabilities.append(own)
            backoffs.append(weights)
        yield lower, backoffs
        lower = probabilities
    yield lower, None


def _suffix_probabilities(extensions: RecordFile, lower: RecordFile) -> Iterator[SortRecords]:
    for block in extensions.blocks(BLOCK):
        first = int(block["suffix"][0])
        found = lower.read(first, len(block))[block["suffix"] - first]
        yield np.rec.fromarrays([block["row"], found], _BY_ROW)


def _interpolate(
    counts: Integers, contexts: Integers, discounts: Reals, lower: Reals | float
) -> tuple[Reals, Reals]:
    """The probabilities of all the n-grams of some contexts, and those contexts' back-off weights.

    p(w | h) = (a(hw) - D(a(hw))) / a(h.) + b(h) p(w | h without its first word), where a is the
    count and b(h) the share that the discounts D took from h.
    """
    taken, totals = discounts[np.minimum(counts, 3)], np.bincount(contexts, counts)
    backoffs = np.bincount(contexts, taken) / totals
    own = (counts - taken) / totals[contexts]
    return np.minimum(own + backoffs[contexts] * lower, 1), backoffs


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
