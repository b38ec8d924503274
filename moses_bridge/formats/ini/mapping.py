"""`[mapping]`: how the phrase tables of an ini work together.

A line `1 T 2` adds table 2 to path 1. A phrase pair may come from any path, and must be in all the
tables of its path.
"""

import re
from itertools import chain, repeat
from typing import NamedTuple

from moses_bridge.core.errors import USE_MOSES
from moses_bridge.core.words import split_words
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch

_STEP = re.compile("(?:([0-9]{1,9}) )?([TG]) ([0-9]{1,9}) ", re.IGNORECASE)


class DecodingPath(NamedTuple):
    tables: tuple[int, ...]  # positions among the ini's phrase tables
    backoff: int = 0  # from [decoding-graph-backoff]


def mapped_tables(mapping: Switch) -> list[tuple[int, ...]]:
    """The tables of each path."""
    text = "".join(f"{word} " for word in split_words(" ".join(mapping.values)))
    if not text or _STEP.sub("", text):
        raise mapping.error("takes lines such as '0 T 0': a path, T and a table")
    paths: list[tuple[int, ...]] = []
    for number, kind, table in _STEP.findall(text):
        if kind.upper() == "G":
            cause = "has a generation step, which the built-in decoder does not support"
            raise mapping.error(cause, USE_MOSES)
        if int(number or 0) == len(paths):
            paths.append(())
        elif int(number or 0) != len(paths) - 1:
            raise mapping.error("must number its paths 0, 1, 2 and so on, in order")
        paths[-1] += (int(table),)
    return paths


def used_tables(ini: MosesIni) -> set[int]:
    """The positions of the tables that Moses looks phrases up in. By default, only the first."""
    steps = _STEP.findall("".join(f"{word} " for word in ini.values("mapping")))
    return {int(table) for _, kind, table in steps if kind.upper() == "T"} or {0}


def backoff_lengths(backoff: Switch) -> list[int]:
    words = split_words(" ".join(backoff.values))
    return [backoff._replace(values=[word]).integer(0) for word in words]


def decoding_paths(
    mapping: Switch | None, backoff: Switch | None, count: int
) -> list[DecodingPath]:
    """The paths of an ini with `count` tables. Without a mapping, only the first is used."""
    paths = mapped_tables(mapping) if mapping else [(0,)]
    if mapping and (last := max(map(max, paths))) >= count:
        raise mapping.error(f"names table {last}, but the ini has {count}, counted from 0")
    lengths = chain(backoff_lengths(backoff) if backoff else (), repeat(0))
    return list(map(DecodingPath, paths, lengths))
