"""Tokenised text, one sentence a line."""

import select
import sys
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple, Self

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import SEPARATOR, Words
from moses_bridge.io.blocks import Block
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_blocks, read_lines
from moses_bridge.io.streams import is_stream

_MOST_BLOCKS_AHEAD = 256


class SourceText(NamedTuple):
    """Text to translate, in blocks of lines as they arrive."""

    path: StrPath
    blocks: Iterable[Block]

    @classmethod
    def open(cls, path: StrPath, options: ReadOptions) -> Self:
        """Refuse a long line now, before models are loaded: in a file, or waiting on `-`."""
        blocks = read_blocks(path, options, allow_empty=True)
        at_hand: Iterable[Block] = ()
        if not is_stream(path):
            at_hand = read_blocks(path, options.silent(), allow_empty=True)
        elif str(path) == "-":
            at_hand = list(islice(_already_waiting(blocks), _MOST_BLOCKS_AHEAD))
            blocks = chain(at_hand, blocks)
        for block in at_hand:
            for number, line in block.lines():
                options.words(line, path, number)
        return cls(path, blocks)


def _already_waiting(blocks: Iterator[Block]) -> Iterator[Block]:
    while _input_is_waiting() and (block := next(blocks, None)):
        yield block


def _input_is_waiting() -> bool:
    with suppress(OSError, TypeError, ValueError):  # Windows cannot tell
        return bool(select.select([sys.stdin], [], [], 0)[0])
    return False


def read_sentences(path: StrPath, options: ReadOptions = DEFAULT_READING) -> Iterator[Words]:
    """The words of each line. An empty line is an empty sentence."""
    for number, line in read_lines(path, options):
        yield options.words(line, path, number)


def read_parallel(
    paths: Sequence[StrPath], options: ReadOptions = DEFAULT_READING
) -> list[list[Words]]:
    """The sentences of each of several files, which must have equally many lines."""
    sides = [list(read_sentences(path, options)) for path in paths]
    check_parallel(paths, sides)
    return sides


def check_parallel(paths: Sequence[StrPath], contents: Sequence[Sized]) -> None:
    """Refuse files that should correspond line by line but differ in length."""
    for path, content in zip(paths, contents, strict=True):
        if len(content) != len(contents[0]):
            cause = f"{len(content):,} lines, but {display_name(paths[0])} has {len(contents[0]):,}"
            raise InputError(cause, path, cure="The files must correspond line by line.")


def refuse_separators(
    sentences: Sequence[Words], path: StrPath | None = None, first_line: int = 1
) -> None:
    """Refuse decoder input with `|||`, which would be copied into n-best lists as a separator."""
    for line, words in enumerate(sentences, first_line):
        if any(SEPARATOR in word for word in words):
            cure = "Write | as &#124;, as Moses's tokeniser does."
            raise InputError(f"the input holds {SEPARATOR}, which divides fields", path, line, cure)
