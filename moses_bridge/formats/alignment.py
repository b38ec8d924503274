"""Word alignments in Pharaoh format: `0-0 2-1`, source position first, counted from 0."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, compress

import numpy as np

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.core.words import Pair, split_words
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.io.reading import ReadOptions, read_lines, rereadable

log = logging.getLogger(__name__)

_FEW_PAIRS = 10

Link = tuple[int, int]

_LINK = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


def format_links(links: Iterable[Link]) -> str:
    return " ".join(f"{source}-{target}" for source, target in links)


def link_rows(alignment: Iterable[Iterable[Link]]) -> Ragged:
    """Each pair's links as rows of (source position, target position), as a rule a byte each."""
    flat = Ragged.of(map(chain.from_iterable, alignment))
    positions = flat.values.astype(np.min_scalar_type(flat.values.max(initial=0)))
    return Ragged(positions.reshape(-1, 2), flat.lengths // 2)


def encode_links(alignment: Iterable[Iterable[Link]]) -> Ragged:
    """The `link_rows` of each pair's distinct links, in order, as phrase extraction needs them."""
    return link_rows(sorted(set(links)) for links in alignment)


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
    path: StrPath, pairs: Iterable[Pair], kept: Mask, source: StrPath, options: ReadOptions
) -> Iterator[list[Link]]:
    """The links of `pairs`, whose lines `kept` marks. `source` names their file in messages."""
    with rereadable(path) as file:  # a wrong number of lines is the likelier cause of a bad link
        check_parallel([source, path], [kept, range(sum(1 for _ in read_lines(file, options)))])
        lines = compress(read_lines(file, options.silent()), kept)
        for (number, text), pair in zip(lines, pairs, strict=True):
            yield parse_links(text, pair, path, number) if all(pair) else []


def check_linked(counts: Integers, lines: Integers, path: StrPath) -> None:
    """Warn of the `lines` whose count of links is 0, and refuse the file if that is most."""
    pairs, unlinked = len(lines), lines[counts == 0].tolist()
    if unlinked and len(unlinked) == pairs:
        cause = f"all {pairs:,} pair(s) are without links: their lines are blank"
        raise InputError(cause, path, cure="Check that the aligner finished.")
    if len(unlinked) > max(pairs // 2, _FEW_PAIRS):
        cause = f"{len(unlinked):,} of {pairs:,} pairs are without links: their lines are blank"
        raise InputError(cause, path, unlinked[0], "Check that the aligner finished.")
    if unlinked:
        log.warning(
            f"{display_name(path)}: {len(unlinked):,} of {pairs:,} pairs have no links, first "
            f"on line {unlinked[0]}. No word or phrase translations are learned from them."
        )
