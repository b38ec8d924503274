"""Joining the phrase pairs of a teacher's translations with those of the user's tables.

Every line gains three columns: p(source | target) and p(target | source) by the teacher's counts,
and 1/e if the pair is new. The user's probability counts as `_PRIOR` occurrences, so it stands
where the teacher never met the phrase.

A decoder stops copying a word once the table has it. So each word that the user's table lacks gets
a line that copies it and does not count as new. Barring the new pairs then gives the old system.
"""

import heapq
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.building.pair_scorer import PairCounts, PairScorer
from moses_bridge.building.phrase_scores import ORIENTATIONS, SMOOTHING
from moses_bridge.core.errors import StrPath
from moses_bridge.core.parallel import chunks
from moses_bridge.core.ragged import Integers, Mask, Reals
from moses_bridge.core.words import SEPARATOR, split_words
from moses_bridge.formats.ini.ini_features import ReorderingType
from moses_bridge.formats.table.phrase_table import Entry, read_table, refuse_unusable_scores
from moses_bridge.formats.table.reordering_table import reordering_fields
from moses_bridge.io.disk_sort import SortRecords, SortSpace
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines

NEW_COLUMNS, USUAL_COLUMNS = 3, 4

_PRIOR = 2.0
_LEAST_PROBABILITY = 0.05  # of a new pair's target, given its source
_MOST_COUNTED, _LONGEST = 255, 64
_BLOCK = 1 << 13
_TINY = 1e-30
_COUNTS = np.dtype([(name, np.uint32) for name in PairCounts._fields])


class _Keys(NamedTuple):
    """64-bit hashes of the two sides of some pairs. They hold only within one process."""

    sources: Integers
    targets: Integers

    @classmethod
    def of(cls, sources: Iterable[str], targets: Iterable[str]) -> "_Keys":
        """Each word of a phrase is followed by a space."""
        return cls(*(np.fromiter(map(hash, side), np.int64) for side in (sources, targets)))

    @classmethod
    def of_fields(cls, lines: Sequence[Sequence[str]]) -> "_Keys":
        return cls.of(*([" ".join(split_words(line[n])) + " " for line in lines] for n in (0, 1)))

    def all(self) -> tuple[Integers, Integers, Integers]:
        """Those of the pairs, the sources and the targets, like `PairCounts`."""
        return self.sources * 1_000_003 + self.targets, self.sources, self.targets


class _Counter:
    """A count for each of a fixed set of keys."""

    def __init__(self, keys: Sequence[Integers]) -> None:
        self._keys = np.unique(np.concatenate(keys))
        self._counts = np.zeros(len(self._keys), np.uint32)

    def has(self, keys: Integers) -> Mask:
        return self._keys.take(self._keys.searchsorted(keys), mode="clip") == keys

    def __getitem__(self, keys: Integers) -> Integers:
        return self._counts[self._keys.searchsorted(keys)]

    def __setitem__(self, keys: Integers, counts: Integers) -> None:
        is_known = self.has(keys)
        self._counts[self._keys.searchsorted(keys[is_known])] = counts[is_known]


class UserTable:
    """A phrase table that has been read once, which refuses any bad line."""

    def __init__(self, path: StrPath, options: ReadOptions) -> None:
        self.path, self.options, self.lines = path, options.silent(), 0
        self.source_words: set[str] = set()
        self.single_words: set[str] = set()
        keys, logs = [], []
        with progress("Reading the table", "lines") as bar:
            for entries in chunks(read_table(path, options), _BLOCK):
                scores = _scores(entries, path)
                logs.append(np.log(scores.clip(_TINY)).sum(axis=0))
                keys.append(_Keys.of_fields([entry.fields for entry in entries]).all())
                self.source_words.update(*(entry.source for entry in entries))
                self.single_words.update(e.source[0] for e in entries if len(e.source) == 1)
                self.lines += len(entries)
                bar.update(len(entries))
        self.fields = len(entries[-1].fields)
        self.usual_scores: Reals = np.exp(np.sum(logs, axis=0) / self.lines)
        self.keys = [np.unique(np.concatenate(side)) for side in zip(*keys, strict=True)]


def _scores(entries: Sequence[Entry], path: StrPath) -> Reals:
    scores = np.array([entry.scores for entry in entries])
    for row in np.flatnonzero(~((scores >= 0) & (scores <= 1)).all(axis=1)).tolist():
        refuse_unusable_scores(entries[row].scores, path, entries[row].line)
    return scores


class UserReordering:
    """A reordering table that has been read once."""

    def __init__(self, path: Path, kind: ReorderingType, options: ReadOptions) -> None:
        self.path, self.kind = path, kind
        lines = without_blank_lines(read_lines(path, options), path, options)
        fields = (reordering_fields(line, kind.table_columns, True, path) for line in lines)
        self.pairs = _Counter([_Keys.of_fields(part).all()[0] for part in chunks(fields, _BLOCK)])


class MergedTables:
    """Counts the teacher's pairs, and keeps at most as many new ones as the user has lines.

    The most frequent are kept and, of equally frequent ones, the shortest.
    """

    def __init__(
        self, table: UserTable, scorer: PairScorer, words: Iterable[str], scratch: SortSpace
    ) -> None:
        """`words` are those of the teacher's sources."""
        self._table, self._scorer = table, scorer
        copied = sorted((f"{word} " for word in set(words) - table.single_words), key=self._bytes)
        self._copy_heads = [f"{word}||| {word}||| " for word in copied]
        self._copy_keys = _Keys.of(copied, copied).all()
        self._counters = list(map(_Counter, zip(table.keys, self._copy_keys, strict=True)))
        self._pairs, self._counts = scratch.file(), scratch.file()
        merits = np.zeros((_MOST_COUNTED + 1) * _LONGEST, np.int64)
        blocks = scorer.sorted_pairs()
        first = list(islice(blocks, 1))  # the sorting shows its own progress
        with progress("Comparing the tables", "pairs") as bar:
            for pairs in chain(first, blocks):
                counts, keys = PairCounts.of(pairs), _Keys.of(*scorer.phrases(pairs)).all()
                for counter, side, count in zip(self._counters, keys, counts, strict=True):
                    counter[side] = count
                is_new = ~self._counters[0].has(keys[0])
                is_new &= counts.joint >= _LEAST_PROBABILITY * counts.source
                self._pairs.append(pairs[is_new])
                self._counts.append(np.rec.fromarrays([*counts], _COUNTS)[is_new])
                np.add.at(merits, self._merits(pairs, counts.joint)[is_new], 1)
                bar.update(len(pairs))
        at_least = merits[::-1].cumsum()[::-1]
        self._least_merit = int((at_least > table.lines - len(copied)).sum())
        self.new_pairs = int(merits[self._least_merit :].sum()) + len(copied)

    def phrase_table(self) -> Iterator[str]:
        return self._merged(self._user_lines(), self._copy_lines(), self._new_lines())

    def reordering_table(self, table: UserReordering) -> Iterator[str]:
        layout = " ".join(["%g"] * table.kind.table_columns)
        evenly = layout % tuple(_orientations(np.zeros((1, 2 * ORIENTATIONS), int), table.kind)[0])
        heads = compress(self._copy_heads, ~table.pairs.has(self._copy_keys[0]))

        def new_lines() -> Iterator[str]:
            for pairs, _ in self._kept():
                scores = map(tuple, _orientations(pairs["counts"], table.kind).tolist())
                lines = map(str.__add__, self._scorer.heads(pairs), map(layout.__mod__, scores))
                keys = _Keys.of(*self._scorer.phrases(pairs)).all()[0]
                yield from compress(lines, ~table.pairs.has(keys))

        lines = read_lines(table.path, self._table.options, keep_cr=True)
        old = (line for _, line in lines if line.strip(" \t\r"))
        return self._merged(old, (head + evenly for head in heads), new_lines())

    def _merged(self, *tables: Iterator[str]) -> Iterator[str]:
        """If the user's table is sorted as Moses's binarisers need it, then so is this."""
        return heapq.merge(*tables, key=self._bytes)

    def _bytes(self, text: str) -> bytes:
        return text.encode(self._table.options.output_encoding, "surrogateescape")

    def _taught(self, keys: Sequence[Integers]) -> PairCounts:
        return PairCounts(*map(_Counter.__getitem__, self._counters, keys))

    def _with_users_fields(self, line: str) -> str:
        return SEPARATOR.join(line.split(SEPARATOR)[: self._table.fields]).rstrip(" ")

    def _merits(self, pairs: SortRecords, counts: Integers) -> Integers:
        shortness = _LONGEST - 1 - self._scorer.lengths(pairs)
        return counts.clip(max=_MOST_COUNTED) * _LONGEST + shortness

    def _kept(self) -> Iterator[tuple[SortRecords, PairCounts]]:
        for pairs, rows in zip(
            self._pairs.blocks(_BLOCK), self._counts.blocks(_BLOCK), strict=True
        ):
            is_kept = self._merits(pairs, rows["joint"]) >= self._least_merit
            if is_kept.any():
                yield pairs[is_kept], PairCounts(*(rows[is_kept][n] for n in PairCounts._fields))

    def _user_lines(self) -> Iterator[str]:
        table = self._table
        for entries in chunks(read_table(table.path, table.options), _BLOCK):
            keys = _Keys.of_fields([entry.fields for entry in entries]).all()
            counts, scores = self._taught(keys), _scores(entries, table.path)
            columns = _probabilities(counts, scores[:, 0], scores[:, 2]).tolist()
            for entry, (inverse, direct) in zip(entries, columns, strict=True):
                source, target, old, *others = entry.fields
                end = len(old.rstrip())
                new = f"{old[:end]} {inverse:g} {direct:g} 1{old[end:]}"
                yield SEPARATOR.join([source, target, new, *others])

    def _copy_lines(self) -> Iterator[str]:
        """As for an unknown word, the user's scores are 1."""
        layout = "%s" + "1 " * len(self._table.usual_scores) + "%g %g 1 ||| 0-0 ||| 1 1 1 ||| |||"
        columns = _probabilities(self._taught(self._copy_keys), 0.0, 0.0).T.tolist()
        lines = map(layout.__mod__, zip(self._copy_heads, *columns, strict=True))
        return map(self._with_users_fields, lines)

    def _new_lines(self) -> Iterator[str]:
        """The teacher's scores also fill the user's first four columns. Others get their mean."""
        further = "".join(f" {score:g}" for score in self._table.usual_scores[USUAL_COLUMNS:])
        layout = "%s%g %g %g %g" + further + f" %g %g {1 / math.e:g}"
        for pairs, counts in self._kept():
            inverse, direct = _probabilities(counts, 0.0, 0.0).T.tolist()
            lexical = self._scorer.lexical_weights(pairs)
            heads, tails = self._scorer.heads(pairs), self._scorer.tails(pairs, counts)
            rows = zip(heads, inverse, lexical[0], direct, lexical[1], inverse, direct, strict=True)
            for row, tail in zip(rows, tails, strict=True):
                yield self._with_users_fields(f"{layout % row} {tail}")


def _probabilities(counts: PairCounts, inverse: Reals | float, direct: Reals | float) -> Reals:
    """[pairs, 2], given the user's p(source | target) and p(target | source)."""
    sides = (inverse, counts.target), (direct, counts.source)
    columns = [(counts.joint + _PRIOR * prior) / (total + _PRIOR) for prior, total in sides]
    return np.column_stack(columns).clip(_TINY)


def _orientations(counts: Integers, kind: ReorderingType) -> Reals:
    """The columns of any type of table. Discontinuous jumps count half to each side."""
    columns = np.eye(len(set(kind.orientations)))[list(kind.orientations)]
    shares = np.vstack([columns[0], columns[1], columns[2:].mean(axis=0)])
    seen = {"backward": counts[:, :ORIENTATIONS], "forward": counts[:, ORIENTATIONS:]}
    smoothed = [seen[direction] @ shares + SMOOTHING for direction in kind.directions]
    return np.hstack([part / part.sum(axis=1, keepdims=True) for part in smoothed])
