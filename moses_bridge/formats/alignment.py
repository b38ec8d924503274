"""Word alignments in Pharaoh format: `0-0 2-1`, source position first, counted from 0."""

import re
from collections.abc import Iterable, Sequence

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, split_words
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines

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
            raise InputError(
                f"the link {token} lies outside a pair of {len(pair[0])} and {len(pair[1])} words",
                path,
                line,
                "Links are source-target, count from 0, and must belong to this tokenisation.",
            )
        links.append((source, target))
    return links


def read_alignment(
    path: StrPath, pairs: Sequence[Pair], options: ReadOptions = DEFAULT_READING
) -> list[list[Link]]:
    """The links of each of `pairs`, from a file with a line for each."""
    lines = list(read_lines(path, options))
    if len(lines) != len(pairs):
        cause = f"{len(lines):,} lines, but the parallel text has {len(pairs):,}"
        raise InputError(cause, path, cure="The files must correspond line by line.")
    return [
        parse_links(text, pair, path, number)
        for (number, text), pair in zip(lines, pairs, strict=True)
    ]
