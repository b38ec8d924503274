"""Reading the n-grams of an ARPA file into arrays, a block at a time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.hashing import Hashes, first_occurrences, word_hashes
from moses_bridge.core.ragged import Integers
from moses_bridge.formats.tokens import Tokens, tokenised
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import ReadOptions, read_blocks
from moses_bridge.lm.arpa import (
    BEGIN,
    CHECK_COUNTS,
    END,
    IMPOSSIBLE,
    LN_10,
    UNKNOWN,
    expect_heading,
    naming_binary_formats,
    read_header,
)


class Ngrams(NamedTuple):
    """Some n-grams of one order. Scores are natural logs."""

    words: NDArray[np.int64]  # [n-grams, order]
    log_probs: NDArray[np.float32]
    backoffs: NDArray[np.float32]
    lines: NDArray[np.int64]


class ArpaReader:
    """Iterating gives all n-grams, shortest first, and refuses a model that is cut short.

    A word is given as its position in `vocabulary`: the sorted hashes of the unigrams, which are
    known once those have been read. They include `<s>`, `</s>` and `<unk>`.
    """

    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self._path = path
        self._blocks = tokenised(read_blocks(path, options))
        self._rows: Integers = np.zeros(0, np.int64)  # the block's unread rows, but for blank ones
        self._last_line = 0
        self._unknown, self._alias = word_hashes([UNKNOWN, "<UNK>"])  # one word to KenLM
        self.vocabulary: Hashes = np.zeros(0, np.int64)
        with naming_binary_formats(path):
            self.counts, self._heading = read_header(self._lines(), path)

    def __iter__(self) -> Iterator[Ngrams]:
        heading = self._heading
        for order, count in enumerate(self.counts, 1):
            expect_heading(heading, f"\\{order}-grams:", self._path)
            parts = (self._parse(tokens, rows, order) for tokens, rows in self._take(count))
            unigrams = list(parts) if order == 1 else []
            yield from parts
            if not (heading := next(self._lines(), (0, "")))[1]:
                cause = f"the model ends among its {order}-grams"
                raise InputError(cause, self._path, self._last_line, "Copy or create it again.")
            if order == 1:
                yield self._numbered(unigrams)
        expect_heading(heading, "\\end\\", self._path)
        for _ in self._blocks:  # read to the end, to verify an archive's checksum and log warnings
            pass

    def _lines(self) -> Iterator[NumberedLine]:
        while taken := next(self._take(1), None):
            tokens, (row,) = taken
            yield self._last_line, tokens.line(row)

    def _take(self, count: int) -> Iterator[tuple[Tokens, Integers]]:
        """The next `count` lines that are not blank, or as many as there are."""
        while count:
            while not len(self._rows):
                if (tokens := next(self._blocks, None)) is None:
                    return
                self._tokens, self._rows = tokens, np.flatnonzero(tokens.lengths[0])
            rows, self._rows = self._rows[:count], self._rows[count:]
            count, self._last_line = count - len(rows), int(self._tokens.lines[rows[-1]])
            yield self._tokens, rows

    def _parse(self, tokens: Tokens, rows: Integers, order: int) -> Ngrams:
        firsts, lengths, lines = tokens.firsts[0, rows], tokens.lengths[0, rows], tokens.lines[rows]
        for index in np.flatnonzero((lengths <= order) | (lengths > order + 2))[:1].tolist():
            cause = f"expected a log probability, {order} word(s) and perhaps a back-off weight"
            cure = CHECK_COUNTS if tokens.word(firsts[index])[0] == "\\" else ""
            raise InputError(cause, self._path, int(lines[index]), cure)
        places = firsts[:, None] + np.arange(1, order + 1)
        words = tokens.hashes(places)
        words[words == self._alias] = self._unknown
        if order > 1:
            words = self._positions(words, tokens, places, lines)
        log_probs = self._natural_logs(tokens, firsts, lines, 0, "a log probability")
        backoffs, given = np.zeros(len(rows), np.float32), lengths == order + 2
        backoffs[given] = self._natural_logs(
            tokens, firsts[given] + order + 1, lines[given], -IMPOSSIBLE, "a back-off weight"
        )
        return Ngrams(words, log_probs, backoffs, lines)

    def _positions(
        self, words: Hashes, tokens: Tokens, places: Integers, lines: Integers
    ) -> NDArray[np.int64]:
        firsts, inverse = first_occurrences(words.ravel())
        positions = self.vocabulary.searchsorted(words.take(firsts))[inverse].reshape(words.shape)
        is_missing = self.vocabulary.take(positions, mode="clip") != words
        for row, column in np.argwhere(is_missing)[:1].tolist():
            cause = f"{tokens.word(places[row, column])!r} is not among the 1-grams"
            raise InputError(cause, self._path, int(lines[row]))
        return positions

    def _natural_logs(
        self, tokens: Tokens, places: Integers, lines: Integers, ceiling: float, meaning: str
    ) -> NDArray[np.float32]:
        values = tokens.numbers(places)
        for index in np.flatnonzero(~(values <= ceiling)).tolist():
            text = tokens.word(places[index])
            values[index] = _float_or_nan(text)
            if not values[index] <= ceiling:
                raise InputError(f"{text[:40]!r} is not {meaning}", self._path, int(lines[index]))
        return (np.where(values < -1e30, IMPOSSIBLE, values) * LN_10).astype(np.float32)

    def _numbered(self, parts: list[Ngrams]) -> Ngrams:
        """The unigrams, one for each word. Of a repeated word the first line counts, as in KenLM.

        For `<unk>` the last one counts, and one is supplied if there is none.
        """
        scores = np.array([[IMPOSSIBLE * LN_10], [0]], np.float32)
        supplied = Ngrams(np.array([[self._unknown]]), scores[0], scores[1], np.zeros(1, np.int64))
        hashes, *columns = map(np.concatenate, zip(supplied, *parts, strict=True))
        self.vocabulary, rows = np.unique(hashes, return_index=True)
        rows[self.vocabulary == self._unknown] = np.flatnonzero(hashes == self._unknown)[-1]
        for marker in (BEGIN, END):
            if word_hashes([marker])[0] not in self.vocabulary:
                raise InputError(f"{marker} is not among the 1-grams", self._path)
        return Ngrams(np.arange(len(rows)).reshape(-1, 1), *(column[rows] for column in columns))


def _float_or_nan(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
