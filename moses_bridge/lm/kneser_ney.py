"""Interpolated modified Kneser-Ney (Chen and Goodman 1998), estimated as KenLM's `lmplz` does."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers, Reals
from moses_bridge.io.progress import progress
from moses_bridge.io.writing import atomic_text
from moses_bridge.lm.arpa import BEGIN, END, UNKNOWN

log = logging.getLogger(__name__)

_SYMBOLS = (UNKNOWN, BEGIN, END)
_START, _END = 1, 2
_FALLBACK_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)  # those of `lmplz --discount_fallback`
_BLOCK_LINES = 1 << 14


@dataclass(frozen=True)
class _CountedNgrams:
    """The distinct n-grams of one order. `context` and `suffix` are rows of the order below."""

    context: Integers
    """The n-gram without its last word."""
    suffix: Integers
    """The n-gram without its first word."""
    last_word: Integers
    counts: Integers


def possible_order(text: EncodedText, order: int) -> int:
    """`order`, or less if even the longest sentence, with its two ends, holds no such n-gram."""
    return min(order, int(text.lengths.max()) + 2)


def write_language_model(text: EncodedText, path: StrPath, *, order: int, encoding: str) -> int:
    """Write an ARPA file and return its number of n-grams."""
    # A carriage return is part of a word to Moses, but would divide the word in an ARPA file.
    text = text.respelled(lambda word: word.replace("\r", "&#13;"))
    text = text.renumbered([*_SYMBOLS, *text.words])
    orders = _count(text, order)
    total = sum(len(ngrams.counts) for ngrams in orders)
    words = np.array(text.words, object)
    with atomic_text(path, encoding) as arpa, progress("Language model", "n-grams", total) as bar:
        arpa.write("\\data\\\n")
        for length, ngrams in enumerate(orders, 1):
            arpa.write(f"ngram {length}={len(ngrams.counts)}\n")
        for length, (probabilities, *backoffs) in enumerate(_estimate(orders), 1):
            arpa.write(f"\n\\{length}-grams:\n")
            line = "%.8g\t%s" + "\t%.8g" * len(backoffs) + "\n"
            for start in range(0, len(probabilities), _BLOCK_LINES):
                rows = np.arange(start, min(start + _BLOCK_LINES, len(probabilities)))
                texts = map(" ".join, words[_word_ids(orders[:length], rows)].tolist())
                first, *last = (np.log10(c[rows]).tolist() for c in (probabilities, *backoffs))
                arpa.write("".join(map(line.__mod__, zip(first, texts, *last, strict=True))))
                bar.update(len(rows))
        arpa.write("\n\\end\\\n")
    log.info(f"Estimated a {order}-gram language model of {total:,} n-grams.")
    return total


def _count(text: EncodedText, order: int) -> list[_CountedNgrams]:
    """Number the n-grams of each order in turn: an n-gram is a numbered context and a word."""
    sentences, size = text.ids, len(text.words)
    boundaries = np.repeat(sentences.starts, 2)[1:-1]
    tokens = np.insert(sentences.values, boundaries, np.tile([_START, _END], len(sentences)))
    empty = np.zeros(size, np.int64)
    orders = [_CountedNgrams(empty, empty, np.arange(size), np.bincount(tokens, minlength=size))]
    # Each occurrence of the current order: where it ends, and the row of its n-gram.
    ends, rows = np.arange(len(tokens)), tokens.astype(np.int64)
    for _ in range(1, order):
        # An occurrence grows by the next word, and the occurrence after it is then its suffix.
        growing = np.flatnonzero(tokens[ends] != _END)
        ends, suffixes = ends[growing] + 1, rows[growing + 1]
        keys, first, rows, counts = np.unique(
            rows[growing] * size + tokens[ends],
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        orders.append(_CountedNgrams(keys // size, suffixes[first], keys % size, counts))
    return orders


def _adjusted_counts(orders: Sequence[_CountedNgrams], length: int) -> Integers:
    """Below the highest order, the number of distinct words seen before each n-gram.

    Nothing precedes `<s>`, so the n-grams that begin with it keep their counts. `<s>` itself is
    never predicted and has none.
    """
    counts = orders[length - 1].counts
    if length == len(orders):
        return counts
    preceding = np.bincount(orders[length].suffix, minlength=len(counts))
    return preceding if length == 1 else np.where(preceding > 0, preceding, counts)


def _estimate(orders: Sequence[_CountedNgrams]) -> Iterator[tuple[Reals, ...]]:
    """Each order's probabilities and, below the highest, its back-off weights.

    p(w | h) = (a(hw) - D(a(hw))) / a(h.) + b(h) p(w | h without its first word), where a is the
    adjusted count and b(h) the share that the discounts D took from h. The lowest order is
    interpolated with a uniform distribution over all words but `<s>`.
    """
    lower: Reals = np.array([1 / (len(orders[0].counts) - 1)])
    for length, ngrams in enumerate(orders, 1):
        counts = _adjusted_counts(orders, length)
        discounts = _discounts(counts, length)[np.minimum(counts, 3)]
        totals = np.bincount(ngrams.context, counts, len(lower))
        freed = np.bincount(ngrams.context, discounts, len(lower))
        backoffs = np.divide(freed, totals, out=np.ones(len(lower)), where=totals > 0)
        if length > 1:
            yield lower, backoffs
        own = (counts - discounts) / totals[ngrams.context]
        lower = np.minimum(own + backoffs[ngrams.context] * lower[ngrams.suffix], 1)
        if length == 1:
            lower[_START] = 1
    yield (lower,)


def _discounts(counts: Integers, length: int) -> Reals:
    """The discounts for counts of 0, 1, 2, and 3 or more: Chen and Goodman's equation 26."""
    seen = np.bincount(np.minimum(counts, 5), minlength=6)
    if seen[1:4].all():
        times = np.arange(1, 4)
        scale = seen[1] / (seen[1] + 2 * seen[2])
        discounts = times - (times + 1) * scale * seen[2:5] / seen[1:4]
        if (discounts > 0).all():
            return np.concatenate(([0], discounts))
    is_alphabet = length == 1 and np.median(counts) > 3  # it has hardly any rare members
    log.log(
        logging.INFO if is_alphabet else logging.WARNING,
        f"The text is too small or too repetitive to estimate discounts for {length}-grams; "
        "using 0.5, 1 and 1.5.",
    )
    return np.array(_FALLBACK_DISCOUNTS)


def _word_ids(orders: Sequence[_CountedNgrams], rows: Integers) -> Integers:
    """[rows, length]: the words of some n-grams of the last of `orders`."""
    columns = []
    for ngrams in reversed(orders):
        columns.append(ngrams.last_word[rows])
        rows = ngrams.context[rows]
    return np.stack(columns[::-1], axis=1)
