"""The header of a back-off n-gram model in ARPA format, and telling other formats from it."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import (
    DEFAULT_READING,
    BinaryFileError,
    ReadOptions,
    open_binary,
    read_lines,
)

BEGIN, END, UNKNOWN = "<s>", "</s>", "<unk>"
LN_10 = math.log(10)
IMPOSSIBLE = -100.0
"""The log10 probability that KenLM gives to unknown words if the model has no `<unk>`."""
KENLM_MARK = "mmap lm "
CHECK_COUNTS = "Check that the counts after \\data\\ are right."

_COUNT = re.compile(r"ngram[ \t]+([0-9]{1,3})[ \t]*=[ \t]*([0-9]{1,18})")
_COMPILE = "Convert it to ARPA with IRSTLM's `compile-lm --text=yes MODEL MODEL.arpa`."
# How the files of other toolkits begin, what they are, and how to get an ARPA file.
_OTHER_FORMATS = {
    "iARPA": ("IRSTLM's intermediate format, iARPA", _COMPILE),
    "qARPA": ("IRSTLM's quantised format, qARPA", _COMPILE),
    "blmt": ("IRSTLM's binary format", _COMPILE),
    "Qblmt": ("IRSTLM's quantised binary format", _COMPILE),
    "SRILM_BINARY": ("SRILM's binary format", "Convert it with `ngram -lm MODEL -write-lm ARPA`."),
}


class OtherToolkitError(InputError):
    """A model is in a format that only IRSTLM or SRILM reads."""


def read_counts(path: StrPath, options: ReadOptions = DEFAULT_READING) -> list[int]:
    """The number of n-grams of each order that the header promises."""
    with naming_binary_formats(path):
        lines = (line for line in read_lines(path, options.silent()) if line[1].strip(" \t"))
        counts, heading = read_header(lines, path)
    expect_heading(heading, "\\1-grams:", path)
    return counts


@contextmanager
def naming_binary_formats(path: StrPath) -> Iterator[None]:
    """If the model that the block reads is not text, say what it is."""
    try:
        yield
    except BinaryFileError:
        if Path(path).is_file():
            with open_binary(path) as stream:
                _refuse_other_formats(stream.read(16).decode("latin-1"), path)
        cause = "this is a binarised language model, but not KenLM's"
        raise InputError(cause, path, cure="Give its ARPA file.") from None


def read_header(lines: Iterator[NumberedLine], path: StrPath) -> tuple[list[int], NumberedLine]:
    """From the lines that are not blank: the number of n-grams of each order, and the next line."""
    for _, text in islice(lines, 100):  # comments may come first
        _refuse_other_formats(text.lstrip(" \t"), path)
        if text.strip(" \t") == "\\data\\":
            break
    counts: list[int] = []
    for number, text in lines:
        match = _COUNT.fullmatch(text.strip(" \t"))
        if match and int(match[1]) == len(counts) + 1:
            counts.append(int(match[2]))
        elif counts:
            return counts, (number, text)
        else:
            break
    raise InputError("not an ARPA model: it lacks '\\data\\', the counts or the n-grams", path, 1)


def expect_heading(line: NumberedLine, heading: str, path: StrPath) -> None:
    if line[1].strip(" \t") != heading:
        cause = f"expected '{heading}', not '{line[1][:40]}'"
        raise InputError(cause, path, line[0], CHECK_COUNTS)


def _refuse_other_formats(beginning: str, path: StrPath) -> None:
    if beginning.startswith(KENLM_MARK):
        cause = "this KenLM binary is compressed or comes through a pipe, so it cannot be mapped"
        raise InputError(cause, path, cure="Give the file as build_binary wrote it.")
    for mark, (name, cure) in _OTHER_FORMATS.items():
        if beginning.startswith(mark):
            raise OtherToolkitError(f"this model is in {name}", path, cure=cure)
