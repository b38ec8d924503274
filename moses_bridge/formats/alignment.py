"""Word alignments in Pharaoh format: `0-0 2-1`, source position first, counted from 0."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import compress

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Pair, Words, split_words
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.io.reading import ReadOptions, read_lines

log = logging.getLogger(__name__)

Link = tuple[int, int]

_LINK = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


def format_links(links: Iterable[Link]) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)


def parse_links(text: str, pair: Pair, path: StrPath, line: int) -> list[Link]:
    """The links of one pair, each checked to lie inside it."""
    links = []
    for token in split_words(text):
        match = _LINK.fullmatch(token)
        if not match:
            raise InputError(f"{token!r} is not a link such as 0-1", path, line)
        source, target = int(match[1]), int(match[2])
        if source >= len(pair[0]) or target >= len(pair[1]):
            sizes = f"{len(pair[0])} and {len(pair[1])} words"
            cure = "Links are source-target, count from 0, and must belong to this tokenisation."
            raise InputError(f"the link {token} lies outside a pair of {sizes}", path, line, cure)
        links.append((source, target))
    return links


def read_alignment(
    path: StrPath, sides: Sequence[Collection[Words]], source: StrPath, options: ReadOptions
) -> Iterator[list[Link]]:
    """Read the links of each pair of `sides`. `source` names the source file in messages."""
    lines = list(read_lines(path, options))
    check_parallel([source, path], [sides[0], lines])
    for (number, text), pair in zip(lines, zip(*sides, strict=True), strict=True):
        yield parse_links(text, pair, path, number) if all(pair) else []


def check_linked(counts: Iterable[int], used: Iterable[bool], path: StrPath) -> None:
    """Warn of the used pairs whose count of links is 0, and refuse the file if that is all."""
    pairs = list(compress(enumerate(counts, 1), used))
    unlinked = [line for line, count in pairs if not count]
    if unlinked and len(unlinked) == len(pairs):
        cause = f"all {len(pairs):,} pair(s) are without links: their lines are blank"
        raise InputError(cause, path, cure="Check that the aligner finished.")
    if unlinked:
        log.warning(
            f"{display_name(path)}: {len(unlinked):,} of {len(pairs):,} pairs have no links, first "
            f"on line {unlinked[0]}. No word or phrase translations are learned from them."
        )
