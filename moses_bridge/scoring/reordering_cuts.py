"""Cutting an ini's reordering tables down to the pairs that its phrase tables still hold."""

import logging
from array import array
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import chain, compress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks
from moses_bridge.core.words import SEPARATOR, split_words
from moses_bridge.formats.ini.ini_features import REORDERING, Feature
from moses_bridge.formats.ini.ini_paths import ini_spelling, named_files, text_table, with_path
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.ini.old_ini import all_features
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.formats.table.reordering_table import read_reordering_table, reordering_beside
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines
from moses_bridge.io.writing import same_file

log = logging.getLogger(__name__)

_BATCH_LINES = 10_000


class PairKey(NamedTuple):
    """What a reordering table is looked up by: some factors of the words on each of its sides.

    `positions` says where those factors stand in the words of one particular table.
    """

    positions: Sequence[Sequence[int]]

    def digest(self, line: str) -> int:
        """A 64-bit hash of the line's key. A collision only keeps a line that is not needed."""
        sides = []
        for text, positions in zip(line.split(SEPARATOR, 2), self.positions, strict=False):
            words = split_words(text)
            if "|" in text:
                words = tuple(_reduced(word.split("|"), positions) for word in words)
            sides.append(" ".join(words))
        key = "\n".join(sides).encode("utf-8", "surrogatepass")
        return int.from_bytes(blake2b(key, digest_size=8).digest())


def _reduced(factors: Sequence[str], positions: Sequence[int]) -> str:
    return "|".join(factors[position] for position in positions if position < len(factors))


@dataclass(frozen=True)
class ReorderingCut:
    """The text table of a reordering feature, and where to write the part that is still needed."""

    feature: Feature
    table: Path
    output: Path
    pruned_key: PairKey
    other_tables: Sequence[tuple[Path, PairKey]]
    """The ini's other phrase tables, whose pairs keep their lines too."""
    options: ReadOptions

    def check(self) -> None:
        """Read every input to its end, so that a bad line is refused before the long work."""
        options = self.options.silent()
        entries = read_reordering_table(self.table, self.feature.reordering_type, (), options)
        deque(chain(entries, *(read_table(path, options) for path, _ in self.other_tables)), 0)

    def lines(self, pruned: Iterable[str], sizes: Counter[str]) -> Iterator[str]:
        """Yield the lines needed beside the phrase table `pruned`, holding 8 bytes for each pair.

        `sizes` counts the "lines" and the "kept" ones.
        """
        digests = array("Q", map(self.pruned_key.digest, pruned))
        for path, key in self.other_tables:
            digests.extend(map(key.digest, _text(path, self.options.silent())))
        needed = np.asarray(digests)
        needed.sort()
        reordering_key = PairKey([range(len(side)) for side in self.pruned_key.positions])
        for batch in chunks(_text(self.table, self.options), _BATCH_LINES):
            keys = np.fromiter(map(reordering_key.digest, batch), np.uint64)
            is_needed = needed.take(needed.searchsorted(keys), mode="clip") == keys
            sizes.update(lines=len(batch), kept=int(is_needed.sum()))
            yield from compress(batch, is_needed)
        if not sizes["kept"]:
            cure = "Give an ini whose reordering table was made with this phrase table."
            raise InputError("it has none of the pairs that were kept", self.table, cure=cure)


def _text(path: Path, options: ReadOptions) -> Iterator[str]:
    lines = read_lines(path, options, keep_cr=True)
    return (line for _, line in without_blank_lines(lines, path, options))


def plan_cuts(
    ini: MosesIni, pruned: StrPath, options: ReadOptions
) -> tuple[MosesIni, list[ReorderingCut]]:
    """The reordering tables to cut, and a copy of `ini`, which loads `pruned`, that names them.

    A table stays whole, with a warning, where there is no telling which of its lines are needed.
    """
    features = all_features(ini)
    tables = [feature for feature in features if feature.is_phrase_table]
    pruned_table = next(
        t for t in tables if same_file(Path(t.arguments.get("path", "")), Path(pruned))
    )
    others = [(table, text_table(ini, table)) for table in tables if table is not pruned_table]
    cuts: list[ReorderingCut] = []
    for feature in (f for f in features if f.kind == REORDERING and "path" in f.arguments):
        file = text_table(ini, feature)
        if file is None or (obstacle := _obstacle(feature, pruned_table, others)):
            reason = obstacle if file else "it is binarised or missing"
            path = feature.arguments["path"]
            log.warning(f"{ini.path}:{feature.line}: {path} is not pruned, because {reason}.")
            continue
        output = reordering_beside(pruned, len(cuts))
        sharing = [(path, _key(feature, table)) for table, path in others if path]
        cuts.append(
            ReorderingCut(feature, file, output, _key(feature, pruned_table), sharing, options)
        )
        lines = feature.line, *ini.overwriting_lines(feature)
        named = next(n for n in named_files(ini) if n.line in lines and n.prefix in ("", "path="))
        ini = with_path(ini, named, ini_spelling(output))
    return ini, cuts


def _obstacle(
    reordering: Feature, pruned_table: Feature, others: Sequence[tuple[Feature, Path | None]]
) -> str | None:
    for table, path in others:
        if path is None:
            return f"{table.name} uses it too, and has no text table to read"
    for table in (pruned_table, *(table for table, _ in others)):
        sides = zip(_factors(reordering), _factors(table), strict=False)
        if not all(set(wanted) <= set(held) for wanted, held in sides):
            return f"it goes by factors that {table.name} does not hold"
    return None


def _key(reordering: Feature, table: Feature) -> PairKey:
    sides = zip(_factors(reordering), _factors(table), strict=False)
    return PairKey([[held.index(factor) for factor in wanted] for wanted, held in sides])


def _factors(feature: Feature) -> list[list[str]]:
    """The factors of the source and, if the table has one, the target, in either ini format."""
    given = feature.arguments
    source, _, target = given.get("factors", "").partition("-")
    source = given.get("input-factor") or given.get("input") or source or "0"
    target = given.get("output-factor") or given.get("output") or target or "0"
    if feature.kind == REORDERING and not feature.reordering_type.has_targets:
        return [source.split(",")]
    return [source.split(","), target.split(",")]
