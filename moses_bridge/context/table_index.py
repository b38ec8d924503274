"""The lines of a phrase table and its reordering tables that a text may use, indexed on disk."""

import math
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple, Self

from moses_bridge.core.errors import StrPath
from moses_bridge.core.hashing import CODEC
from moses_bridge.core.words import SEPARATOR, Words, split_words
from moses_bridge.formats.ini.ini_features import ReorderingType
from moses_bridge.formats.table.phrase_table import LOG_FLOOR
from moses_bridge.formats.table.reordering_table import read_reordering_table
from moses_bridge.formats.table.table_rows import read_rows
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions

_TRANSLATIONS = 10  # of each source phrase
_CACHED_SOURCES = 1 << 12
_FILTER_BITS = 1 << 27
_FILTER_WORDS = 7  # longer phrases are known by their beginning


class Reordering(NamedTuple):
    path: StrPath
    kind: ReorderingType


class Line(NamedTuple):
    """A table line without its source, cut where new columns go."""

    target: Words
    scores: str
    rest: str  # the fields after the scores, with their first separator
    orientations: Sequence[str | None]  # its scores in each reordering table that has the pair


class _PhraseFilter:
    """A set of phrases in fixed memory, which may claim a few others too: a Bloom filter."""

    def __init__(self) -> None:
        self._bits = bytearray(_FILTER_BITS // 8)

    @classmethod
    def of_text(cls, sentences: Iterable[Words]) -> Self:
        phrases = cls()
        for words in sentences:
            for start in range(len(words)):
                for end in range(start + 1, min(start + _FILTER_WORDS, len(words)) + 1):
                    phrases.add(words[start:end])
        return phrases

    def add(self, phrase: Words) -> None:
        bit = hash(phrase[:_FILTER_WORDS]) % _FILTER_BITS
        self._bits[bit >> 3] |= 1 << (bit & 7)

    def __contains__(self, phrase: object) -> bool:
        assert isinstance(phrase, tuple)
        bit = hash(phrase[:_FILTER_WORDS]) % _FILTER_BITS
        return bool(self._bits[bit >> 3] >> (bit & 7) & 1)


class TableIndex:
    """Reads each table once. Its memory does not depend on the size of the tables or the text."""

    def __init__(
        self,
        table: StrPath,
        reorderings: Sequence[Reordering],
        sentences: Iterable[Words],
        options: ReadOptions,
    ) -> None:
        self.reorderings = reorderings
        self.longest_source, self.has_alignments = 0, False
        self._sources = _PhraseFilter()
        self._best_lines = lru_cache(_CACHED_SOURCES)(self._find_best_lines)
        self._lock = threading.Lock()
        # Without a name, the database is a temporary file that even a kill does not leave behind.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._add_table(table, _PhraseFilter.of_text(sentences), options)
        for number, reordering in enumerate(reorderings):
            self._add_reordering(f"reordering{number}", reordering, options)
        names = [f"reordering{number}" for number in range(len(reorderings))]
        self._select = "SELECT line.target, line.scores, rest"
        self._select += "".join(f", {name}.scores" for name in names) + " FROM line"
        for name, (_, kind) in zip(names, reorderings, strict=True):
            target = "line.target" if kind.has_targets else "x''"
            self._select += f" LEFT JOIN {name} ON ({name}.source, {name}.target)"
            self._select += f" = (line.source, {target})"

    def close(self) -> None:
        self._database.close()

    def best_lines(self, source: Words) -> list[Line]:
        """The source's lines that have the highest product of scores."""
        return self._best_lines(source) if source in self._sources else []

    def further_lines(self, source: Words, target: Words) -> list[Line]:
        """The lines of a pair that is not among `best_lines`."""
        if len(self.best_lines(source)) < _TRANSLATIONS:
            return []
        return self._lines("line.source = ? AND line.target = ?", source, target)

    def _find_best_lines(self, source: Words) -> list[Line]:
        order = f"ORDER BY cost, line.rowid LIMIT {_TRANSLATIONS}"
        return self._lines(f"line.source = ? {order}", source)

    def _lines(self, condition: str, *phrases: Words) -> list[Line]:
        with self._lock:
            query = f"{self._select} WHERE {condition}"
            rows = self._database.execute(query, list(map(_stored, phrases))).fetchall()
        return [
            Line(_phrase(target), scores, rest.decode(*CODEC), orientations)
            for target, scores, rest, *orientations in rows
        ]

    def _add_table(self, table: StrPath, text: _PhraseFilter, options: ReadOptions) -> None:
        def rows() -> Iterator[tuple[bytes, bytes, float, str, bytes]]:
            for source, line in _usable_lines(table, text, options):
                self._sources.add(source)
                self.longest_source = max(self.longest_source, len(source))
                _, target, scores, *others = line.removesuffix("\r").split(SEPARATOR)
                self.has_alignments |= bool("".join(others[:1]).strip())
                cost = -sum(math.log(p) if p else LOG_FLOOR for p in map(float, scores.split()))
                rest = "".join(SEPARATOR + field for field in others).encode(*CODEC)
                yield _stored(source), _stored(split_words(target)), cost, scores.strip(), rest

        self._database.execute("CREATE TABLE line (source, target, cost, scores, rest)")
        self._database.executemany("INSERT INTO line VALUES (?, ?, ?, ?, ?)", rows())
        self._database.execute("CREATE INDEX by_cost ON line (source, cost)")
        self._database.execute("CREATE INDEX by_target ON line (source, target)")

    def _add_reordering(self, name: str, table: Reordering, options: ReadOptions) -> None:
        entries = read_reordering_table(table.path, table.kind, self._sources, options)
        rows = (
            (_stored(source), _stored(target), " ".join(map(repr, scores)))
            for source, target, scores in entries
        )
        layout = "(source, target, scores, PRIMARY KEY (source, target)) WITHOUT ROWID"
        self._database.execute(f"CREATE TABLE {name} {layout}")
        # Of duplicates, Moses uses the last.
        self._database.executemany(f"REPLACE INTO {name} VALUES (?, ?, ?)", rows)


def _usable_lines(
    table: StrPath, text: _PhraseFilter, options: ReadOptions
) -> Iterator[tuple[Words, str]]:
    """Check every line, and yield the source and text of those whose source may be in `text`."""
    with progress("Reading", "lines") as bar:
        for rows in read_rows(table, options):
            sources = rows.pairs.sources
            rows_left = rows.select(sources.total(lambda word: (word,) not in text) == 0)
            texts = rows_left.pairs.sources.texts()
            for spelling, group in groupby(range(len(texts)), texts.__getitem__):
                if (source := split_words(spelling)) in text:
                    yield from ((source, rows_left.text(row)) for row in group)
            bar.update(len(sources))


def _stored(phrase: Words) -> bytes:
    return " ".join(phrase).encode(*CODEC)


def _phrase(stored: bytes) -> Words:
    return tuple(stored.decode(*CODEC).split(" ")) if stored else ()
