"""Tokenised text, one sentence a line."""

from collections.abc import Iterator, Sequence, Sized

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import SEPARATOR, Words
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, read_lines


def read_sentences(
    path: StrPath, options: ReadOptions = DEFAULT_READING, *, allow_empty: bool = False
) -> Iterator[Words]:
    """The words of each line. An empty line is an empty sentence."""
    for number, line in read_lines(path, options, allow_empty=allow_empty):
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


def refuse_separators(sentences: Sequence[Words], path: StrPath, first_line: int = 1) -> None:
    """Refuse decoder input with `|||`, which would be copied into n-best lists as a separator."""
    for line, words in enumerate(sentences, first_line):
        if any(SEPARATOR in word for word in words):
            cure = "Write | as &#124;, as Moses's tokeniser does."
            raise InputError(f"the input holds {SEPARATOR}, which divides fields", path, line, cure)
