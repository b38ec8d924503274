"""Reading text input of every kind: handles compression, encodings, line ends and size limits."""

import codecs
import io
import logging
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import IO, Self
from weakref import WeakSet

from xopen import xopen

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Words, split_words
from moses_bridge.io.blocks import Block, NumberedLine
from moses_bridge.io.streams import is_stream, own_descriptor

log = logging.getLogger(__name__)

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, which it begins with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BLOCK_BYTES = 1 << 16
_PZSTD_FRAME = b"\x50\x2a\x4d\x18"
_CR_CAUSE = "the lines end in lone carriage returns (CR), so Moses would read them as one line"
_CR_CURE = r"Convert them to LF, as with tr '\r' '\n'."

_used_standard_inputs: WeakSet[IO[bytes]] = WeakSet()


class BinaryFileError(InputError):
    """A file is not text. Readers of one format catch this to say what it probably is."""


@dataclass(frozen=True)
class ReadOptions:
    """How to read text. Unless `refuse_undecodable`, such bytes survive as lone surrogates."""

    encoding: str = "utf-8"
    max_words: int = 1000
    warn: bool = True
    refuse_undecodable: bool = False

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}") from None

    @property
    def max_line_length(self) -> int:
        """1 MiB, growing in step with a raised word limit."""
        return max(1 << 20, (1 << 20) * self.max_words // 1000)

    @property
    def output_encoding(self) -> str:
        """The encoding of an edited copy: the input's, unless Moses could not read that."""
        return self.encoding if "a\n".encode(self.encoding) == b"a\n" else "utf-8"

    def silent(self) -> Self:
        """A copy without warnings, for a file that is read more than once."""
        return replace(self, warn=False)

    def strict(self) -> Self:
        """A copy for text whose characters matter: that of networks, metrics and raw text."""
        return replace(self, refuse_undecodable=True)

    def check_decoded(self, text: str, path: StrPath, line: int) -> None:
        if self.refuse_undecodable and holds_undecoded_bytes(text):
            cause = f"the line holds bytes that are not {self.encoding.upper()}"
            cure = "Give the file's real encoding, as in --encoding cp1252, or convert it."
            raise InputError(cause, path, line, cure)

    def words(self, text: str, path: StrPath, line: int) -> Words:
        """The words of a sentence or phrase, refusing more than `max_words`."""
        words = split_words(text)
        if len(words) > self.max_words:
            _refuse_cr_line_ends(text, path, line)
            cause = f"{len(words):,} words, over the limit of {self.max_words:,}"
            raise InputError(cause, path, line, "Split the line, or raise --max-words.")
        return words


DEFAULT_READING = ReadOptions()


def warn_of_blank_lines(path: StrPath, count: int, first: int, options: ReadOptions) -> None:
    if count and options.warn:
        name = display_name(path)
        log.warning(f"{name}: skipped {count:,} blank line(s), first on line {first}.")


def without_blank_lines(
    lines: Iterable[NumberedLine], path: StrPath, options: ReadOptions
) -> Iterator[NumberedLine]:
    """Skip blank lines with one warning for them all. Refuse a file that has no other lines."""
    blanks = first_blank = number = 0
    for number, line in lines:
        if line.strip(" \t\r"):
            yield number, line
        else:
            blanks, first_blank = blanks + 1, first_blank or number
    if blanks == number:
        raise InputError("the file is empty but for blank lines", path, 1)
    warn_of_blank_lines(path, blanks, first_blank, options)


def read_lines(
    path: StrPath,
    options: ReadOptions = DEFAULT_READING,
    *,
    keep_cr: bool = False,
    allow_empty: bool = False,
) -> Iterator[NumberedLine]:
    """Yield (line number from 1, line without its end). Only LF and CRLF end a line.

    `-` is standard input. `keep_cr` leaves the CR of a CRLF on the line, for exact copies.
    """
    for block in read_blocks(path, options, allow_empty=allow_empty):
        if keep_cr or "\r" not in block.text:
            yield from block.lines()
        else:
            yield from ((number, line.removesuffix("\r")) for number, line in block.lines())


def read_saved_lines(path: StrPath, options: ReadOptions) -> list[str]:
    """All lines of a file that is not for Moses. They may end in CR alone, if most of them do."""
    with naming_broken_archives(path):
        text = "".join(decode(path, options.encoding)).replace("\r\n", "\n")
    if not text:
        raise InputError("the file is empty", path, 1)
    if text.count("\r") > text.rstrip().count("\n"):
        text = text.replace("\r", "\n")
    lines = text.removesuffix("\n").split("\n")
    for number, line in enumerate(lines, 1):
        _check_length(len(line), path, number, options)
    return lines


def _check_length(length: int, path: StrPath, line: int, options: ReadOptions) -> None:
    if length > options.max_line_length:
        cause = f"the line is longer than {options.max_line_length / (1 << 20):g} MiB"
        raise InputError(cause, path, line, "Check its line ends, or raise --max-words.")


def read_blocks(
    path: StrPath, options: ReadOptions = DEFAULT_READING, *, allow_empty: bool = False
) -> Iterator[Block]:
    """Yield the text in runs of whole lines, as it arrives."""
    damaged = first_damaged = 0
    block = None
    for block in _whole_lines(path, options):
        if holds_undecoded_bytes(block.text):
            numbers = [number for number, line in block.lines() if holds_undecoded_bytes(line)]
            options.check_decoded(block.text, path, numbers[0])
            damaged, first_damaged = damaged + len(numbers), first_damaged or numbers[0]
        yield block
    if block is None and not allow_empty:
        is_pipe = own_descriptor(path) and not Path(path).is_file()
        cure = "A pipe can be read only once, so give it for one input." if is_pipe else ""
        raise InputError("the file is empty", path, 1, cure)
    if damaged and options.warn:
        log.warning(
            f"{display_name(path)}: {damaged:,} line(s) hold bytes that are not "
            f"{options.encoding.upper()}, first on line {first_damaged}. They are kept as they "
            "are; --encoding names the real encoding."
        )


def holds_undecoded_bytes(text: str) -> bool:
    try:
        text.encode()  # much faster than searching for surrogates
    except UnicodeEncodeError:
        return True
    return False


def _whole_lines(path: StrPath, options: ReadOptions) -> Iterator[Block]:
    rest, number, limit = "", 1, options.max_line_length
    with naming_broken_archives(path, lambda: number):
        for arrived in decode(path, options.encoding):
            # Less than the limit arrives at a time, so only a continued line can exceed it.
            if (length := len(rest) + len(arrived.partition("\n")[0])) > limit:
                _refuse_cr_line_ends(rest, path, number)
                _check_length(length, path, number, options)
            text, newline, rest = (rest + arrived).rpartition("\n")
            if newline:
                block = Block.at(number, text + newline)
                if number == 1:
                    _check_first_line(block.text + rest, path, options)
                number = block.end
                yield block
    if number == 1:
        _refuse_cr_line_ends(rest, path, number)
    if rest:
        yield Block.at(number, rest + "\n")


@contextmanager
def naming_broken_archives(path: StrPath, line: Callable[[], int] = lambda: 1) -> Iterator[None]:
    """Turn a failure to decompress or decode into an `InputError` at the line that was reached."""
    try:
        yield
    except InputError:
        raise
    except UnicodeError as error:
        cause = f"the text cannot be decoded at or after this line ({error})"
        raise InputError(cause, path, line()) from None
    except Exception as error:  # each decompressor has an exception type of its own
        if isinstance(error, OSError) and error.errno:
            raise
        cause = f"the archive is truncated or corrupt at or after this line ({error})"
        raise InputError(cause, path, line(), "Copy or create it again.") from None


def _refuse_cr_line_ends(text: str, path: StrPath, line: int) -> None:
    """Name the cause when `text`, which has no LF or is too long for a line, holds CRs."""
    if "\r" in text.rstrip("\r"):
        raise InputError(_CR_CAUSE, path, line, _CR_CURE)


def _check_first_line(text: str, path: StrPath, options: ReadOptions) -> None:
    """An editor may have added an LF to a file of CRs. But a stray CR is part of a word."""
    first_line, _, further_lines = text.partition("\n")
    count = first_line.rstrip("\r").count("\r")
    if count > 1 and not further_lines.strip():
        raise InputError(_CR_CAUSE, path, 1, _CR_CURE)
    if count > 1 and options.warn:
        log.warning(f"{display_name(path)}:1: {count:,} CRs do not end lines here. {_CR_CURE}")


def decode(path: StrPath, encoding: str) -> Iterator[str]:
    """The text in pieces as it arrives. A byte order mark overrules `encoding`."""
    with open_binary(path) as stream:
        blocks = iter(lambda: stream.read1(_BLOCK_BYTES), b"")  # type: ignore[attr-defined]
        head = b""
        for block in blocks:  # a short first line on a pipe must not wait for the second
            if len(head := head + block) >= 4 or b"\n" in head:
                break
        marked = next((e for mark, e in _BYTE_ORDER_MARKS.items() if head.startswith(mark)), None)
        decoder = codecs.getincrementaldecoder(marked or encoding)("surrogateescape")
        first = decoder.decode(head).removeprefix("\ufeff")
        if "\0" in first.partition("\n")[0] or first[:256].count("\0") > 8:
            cure = "If it is UTF-16 without a byte order mark, give --encoding utf-16-le."
            raise BinaryFileError("this is a binary file, not text", path, 1, cure)
        yield from chain([first], map(decoder.decode, blocks))
        yield decoder.decode(b"", final=True)


@contextmanager
def open_binary(path: StrPath) -> Iterator[IO[bytes]]:
    """The file's bytes, decompressed according to its content, whatever its name."""
    with _open_raw(path) as raw:
        # pzstd's archives open with a frame that xopen does not recognise.
        is_zstd = _head(raw).startswith(_PZSTD_FRAME)
        stream = xopen(raw, "rb", threads=0, format="zst" if is_zstd else None)
        with nullcontext(raw) if stream is raw else stream as opened:
            yield opened


def _head(raw: IO[bytes]) -> bytes:
    """At least the first four bytes, which stay unread."""
    if hasattr(raw, "peek"):
        return raw.peek(4)
    head = raw.read(4)  # a program has replaced standard input with bytes in memory
    raw.seek(-len(head), io.SEEK_CUR)
    return head


def _open_raw(path: StrPath) -> AbstractContextManager[IO[bytes]]:
    """A descriptor that is open on a file is opened again, so each reader has the whole file."""
    try:
        descriptor = None if Path(path).is_file() else own_descriptor(path)
        if Path(path) == Path("-") or descriptor == 0:
            return nullcontext(_standard_input())
        file = io.FileIO(path) if descriptor is None else io.FileIO(descriptor, closefd=False)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", path) from None
    file.name = ""  # given a name, xopen would trust its suffix instead of the content
    return io.BufferedReader(file)


def _standard_input() -> IO[bytes]:
    stream = sys.stdin.buffer
    if stream in _used_standard_inputs and not stream.isatty():
        cause = "standard input is given twice, but can be read only once"
        raise InputError(cause, cure="Give a file for one of the inputs.")
    _used_standard_inputs.add(stream)
    return stream


@dataclass(frozen=True)
class StandIn:
    """A path that opens a temporary copy but prints as the original."""

    original: str
    copy: Path

    def __fspath__(self) -> str:
        return str(self.copy)

    def __str__(self) -> str:
        return self.original


@contextmanager
def rereadable(path: StrPath) -> Iterator[StrPath]:
    """A path that can be read twice: a stream is copied to a temporary file."""
    if not is_stream(path) and Path(path).exists():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder, _open_raw(path) as stream:
        copy = Path(folder, "input")
        with copy.open("wb") as output:
            shutil.copyfileobj(stream, output)
        yield StandIn(str(path), copy)
