"""Streaming a phrase table through scorers, each feature becoming a new column."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import dropwhile
from typing import NamedTuple

import numpy as np

from moses_bridge.augment.filter import SourceFilter
from moses_bridge.augment.resume import resumable_output
from moses_bridge.errors import InputError, RunError, StrPath
from moses_bridge.formats.factors import FIRST_FACTORS, Factors, first_factors
from moses_bridge.formats.phrase_table import LOG_FLOOR, Entry, format_log_scores
from moses_bridge.parallel import ordered_map
from moses_bridge.progress import progress
from moses_bridge.reading import DEFAULT_READING
from moses_bridge.scoring import Scorer, score_all

log = logging.getLogger(__name__)

# Enough for full batches of each source length, and little enough to keep memory flat.
_PIECE_WORDS = 80_000


class _Piece(NamedTuple):
    data: bytes
    last_line: int
    pairs: int
    at_floor: int


@dataclass(frozen=True)
class TableCounts:
    pairs: int
    at_floor: int
    """New scores that were raised to Moses's floor."""
    pairs_per_second: float


def keep_usable(entries: Iterator[Entry], usable: SourceFilter, path: StrPath) -> Iterator[Entry]:
    """The entries whose source, by its first factor, is in the filter."""
    source, keep, kept = None, False, 0
    for entry in entries:
        if entry.source != source:
            source = entry.source
            keep = first_factors(source) in usable
        if keep:
            kept += 1
            yield entry
    if not kept:
        cure = "The text must be in the table's source language, tokenised and cased alike."
        raise InputError("the --filter text can use no line of this table", path, cure=cure)


def add_columns(
    entries: Iterator[Entry],
    scorers: Sequence[Scorer],
    output: StrPath,
    *,
    table: StrPath,
    factors: Factors = FIRST_FACTORS,
    encoding: str = DEFAULT_READING.encoding,
    threads: int = 1,
    fingerprint: str | None = None,
    total: int | None = None,
) -> TableCounts:
    """Write the entries of `table` with the scorers' features appended, in order.

    An interrupted run with the same `fingerprint` is continued. `total` is for the progress bar.
    """

    def score(piece: list[Entry]) -> _Piece:
        scores = score_all(scorers, [factors.pair(entry, table) for entry in piece])
        if np.isnan(scores).any():
            line = piece[np.isnan(scores).any(1).argmax()].line
            raise RunError(f"{table}:{line}: a model's score for this pair is not a number")
        rows = zip(piece, scores.tolist(), strict=True)
        text = "".join([f"{entry.with_scores(format_log_scores(row))}\n" for entry, row in rows])
        data = text.encode(encoding, "surrogateescape")
        return _Piece(data, piece[-1].line, len(piece), int((scores <= LOG_FLOOR).sum()))

    with resumable_output(output, fingerprint) as out:
        done, pairs, at_floor = (out.counts.get(key, 0) for key in ("line", "pairs", "at_floor"))
        if done:
            log.info(f"Resuming after line {done:,}.")
        started, resumed_pairs = time.monotonic(), pairs
        remaining = dropwhile(lambda entry: entry.line <= done, entries)
        with progress("Scoring", "pairs", total, pairs) as bar:
            for piece in ordered_map(score, _pieces(remaining), threads):
                pairs, at_floor = pairs + piece.pairs, at_floor + piece.at_floor
                out.append(
                    piece.data, {"line": piece.last_line, "pairs": pairs, "at_floor": at_floor}
                )
                bar.update(piece.pairs)
    return TableCounts(pairs, at_floor, (pairs - resumed_pairs) / (time.monotonic() - started))


def _pieces(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    piece, size = [], 0
    for entry in entries:
        piece.append(entry)
        # Long trailing fields take memory too.
        size += len(entry.source) + len(entry.target) + 1 + (sum(map(len, entry.fields)) >> 8)
        if size >= _PIECE_WORDS:
            yield piece
            piece, size = [], 0
    if piece:
        yield piece
