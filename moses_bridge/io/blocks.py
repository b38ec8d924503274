"""Blocks of whole lines, so that text can be passed around without splitting it into lines."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

NumberedLine = tuple[int, str]
"""A line's number, from 1, and its text without the LF."""


class Block(NamedTuple):
    """The lines from number `start` up to but excluding `end`, each ended by LF."""

    start: int
    end: int
    text: str

    @classmethod
    def at(cls, start: int, text: str) -> Self:
        return cls(start, start + text.count("\n"), text)

    def lines(self) -> Iterator[NumberedLine]:
        return enumerate(self.text.split("\n")[:-1], self.start)


def recut(blocks: Iterable[Block], size: int, done: int = 0) -> Iterator[Block]:
    """Skip `done` lines, and regroup the rest into blocks of about `size` characters."""
    parts: list[str] = []
    start, held = done + 1, 0
    for block in blocks:
        if block.end <= start:
            continue
        text = block.text.split("\n", max(start - block.start, 0))[-1]
        while held + len(text) >= size:
            cut = text.index("\n", size - held - 1) + 1
            shard = Block.at(start, "".join([*parts, text[:cut]]))
            yield shard
            start, parts, held, text = shard.end, [], 0, text[cut:]
        parts.append(text)
        held += len(text)
    if held:
        yield Block.at(start, "".join(parts))
