"""Holding development and test sets out of a list of pairs."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from moses_bridge.core.errors import InputError
from moses_bridge.formats.pairs.pair_list import PairList, TextPair
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.typography import normalised

FEWEST_SOURCES = 100
MOST_REFERENCES = 20

_LARGEST_SET = 1000


class Example(NamedTuple):
    """A sentence to translate. Its first reference is that of `pair`."""

    pair: TextPair
    further_references: Sequence[str] = ()


def split_off(
    pairs: PairList, count: int, seed: int, size: int | None, kind: TextKind = "raw"
) -> list[list[Example]]:
    """Move `count` sets out of `pairs`, each of `size` sources with all their translations.

    The file is cut into `size` even stretches, and every set takes one source from each stretch,
    since a file may be sorted by length or by topic.
    """
    groups: dict[str, list[TextPair]] = {}
    keys = [source_key(pair.source, kind) for pair in pairs.pairs]
    for key, pair in zip(keys, pairs.pairs, strict=True):
        groups.setdefault(key, []).append(pair)
    sources = list(groups)
    if len(sources) < (needed := max(FEWEST_SOURCES, (count + 1) * (size or 0))):
        cause = f"{len(sources):,} distinct source texts are too few to split: it takes {needed:,}"
        raise InputError(cause, pairs.name, cure="Add pairs, or give --dev and --test.")
    size = size or min(len(sources) // 10, max(200, len(sources) // 20), _LARGEST_SET)
    random, stretches = np.random.default_rng(seed), np.array_split(np.arange(len(sources)), size)
    drawn = np.array([random.choice(stretch, count, replace=False) for stretch in stretches]).T
    taken = {sources[at] for rows in drawn for at in rows}
    pairs.pairs = [pair for key, pair in zip(keys, pairs.pairs, strict=True) if key not in taken]
    return [[_example(groups[sources[at]]) for at in rows] for rows in drawn]


def overlap(sources: Iterable[str], training: Iterable[str], kind: TextKind) -> int:
    """How many of the sources the training text has too."""
    keys = [source_key(source, kind) for source in sources if source]
    seen = set(keys).intersection(source_key(source, kind) for source in training)
    return sum(key in seen for key in keys)


def source_key(text: str, kind: TextKind) -> str:
    """Sentences count as the same if they differ only in case, spacing or typography."""
    if kind == "characters":  # where case may tell letters apart
        return text
    return "".join(unicodedata.normalize("NFC", normalised(text).casefold()).split())


def _example(group: Sequence[TextPair]) -> Example:
    _, *others = dict.fromkeys(pair.target for pair in group)
    return Example(group[0], others[: MOST_REFERENCES - 1])
