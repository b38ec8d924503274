"""Writing outputs atomically, so that a half-written file never has the output's name.

An output grows in a hidden, partial file. Its writer locks that, so a later run can tell what a
killed run left from a live run's work. Windows needs no lock, as it deletes no file that is open.
"""

import glob
import io
import os
import shutil
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

from xopen import xopen

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.reading import COMPRESSED_SUFFIXES
from moses_bridge.io.streams import is_stream, own_descriptor

if sys.platform != "win32":
    import fcntl

before_replacing: ContextVar[tuple[Callable[[Path, Path], None], ...]] = ContextVar(
    "before_replacing", default=()
)
"""Each is called with an output's path and the whole file that is about to take that name."""


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Before any work, refuse outputs that cannot be written or would damage an input."""
    taken = [(Path(path), "an input") for path in inputs if path and _is_on_disk(path)]
    # Streams come last, and may share a file with each other, as after `> log 2>&1`.
    for output in sorted(map(Path, filter(None, outputs)), key=is_stream):
        for other, role in taken if _is_on_disk(output) else ():
            if same_file(output, other):
                raise InputError(f"this output is also {role}", output, cure="Give another name.")
        if (descriptor := own_descriptor(output)) is not None:
            _check_descriptor(descriptor, output)
        elif not is_stream(output):
            _check_file(output)
            taken.append((output, "another output"))


def _is_on_disk(path: StrPath) -> bool:
    """Whether the path is an ordinary one, or names a descriptor that is open on a file."""
    return Path(path) != Path("-") and (Path(path).is_file() or not is_stream(path))


def _check_descriptor(descriptor: int, output: Path) -> None:
    try:
        os.write(descriptor, b"")
    except OSError as error:
        cause = f"descriptor {descriptor} cannot be written: {error.strerror}"
        raise InputError(cause, output) from None


def _check_file(output: Path) -> None:
    if output.is_dir():
        raise InputError("this output is a folder", output, cure="Give a file name.")
    folder = output.resolve().parent
    if not folder.is_dir():
        raise InputError(f"the folder {folder} does not exist", output)
    if not os.access(folder, os.W_OK):
        raise InputError(f"the folder {folder} is not writable", output)


def check_output_folder(folder: Path, contents: str, marker: str = "") -> None:
    """Refuse a stream or a file as the folder for `contents`, such as "a model".

    With a `marker`, also refuse a folder that holds visible files but none of that name.
    """
    if is_stream(folder) or folder.is_file():
        kind = "standard output" if folder == Path("-") else "a file"
        cure = f"{contents.capitalize()} needs a folder of its own."
        raise InputError(f"{folder}: this is {kind}, but the output must be a folder", cure=cure)
    if marker and not (folder / marker).exists() and any(folder.glob("[!.]*")):
        cause = f"this is not {contents}: the folder holds files but no {marker}"
        raise InputError(cause, folder, cure="Give a new or empty folder.")


def check_inputs_outside(folder: Path, inputs: Iterable[Path]) -> None:
    for path in inputs:
        if path.resolve().is_relative_to(folder.resolve()):
            cause = f"this input lies inside {folder}, where a run may replace it"
            raise InputError(cause, path, cure="Copy it elsewhere, or give another folder.")


def same_file(first: Path, second: Path) -> bool:
    """Whether two paths, existing or not, name one file, through links too."""
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


def _compressed(stream: IO[bytes], name: StrPath) -> AbstractContextManager[IO[bytes]]:
    """Append one member to `stream`, in the compression that `name`'s suffix asks for."""
    if (suffix := Path(name).suffix) in COMPRESSED_SUFFIXES:
        return xopen(stream, "wb", format=suffix[1:], threads=0)
    return nullcontext(stream)


@contextmanager
def atomic_binary(path: StrPath) -> Iterator[IO[bytes]]:
    """Write raw bytes to a hidden file that takes the name `path` only once it is whole."""
    if Path(path) == Path("-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    with naming_failures(path), _appending(path) if is_stream(path) else _replacing(path) as stream:
        yield stream


def _appending(path: StrPath) -> IO[bytes]:
    """Open a stream. A descriptor is used as it is, so its position moves for the shell too."""
    if (descriptor := own_descriptor(path)) is None:
        return Path(path).open("ab")
    sys.stdout.flush()
    return os.fdopen(descriptor, "wb", closefd=False)


@contextmanager
def _replacing(path: StrPath) -> Iterator[IO[bytes]]:
    final = Path(path).resolve()
    partial, stream = new_partial(final)
    try:
        with stream:
            keep_permissions(final, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            if sys.platform == "win32":  # it renames no open file; elsewhere the lock must stay
                stream.close()
            for call in before_replacing.get():
                call(final, partial)
            partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: StrPath, data: bytes) -> None:
    with atomic_binary(path) as stream:
        stream.write(data)


class TextOutput:
    """Encodes text onto a byte stream, restoring any bytes that reading could not decode."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self._stream = stream
        self._encoding = encoding

    def write(self, text: str) -> None:
        try:
            self._stream.write(text.encode(self._encoding, "surrogateescape"))
        except UnicodeEncodeError as error:
            cause = f"{text[error.start : error.end]!r} cannot be written as {self._encoding}"
            raise InputError(cause, cure="Convert the input to UTF-8.") from None

    def flush(self) -> None:
        self._stream.flush()


def as_member(text: str, name: StrPath, encoding: str) -> bytes:
    """Encode and compress text as `name`'s suffix asks. Such parts concatenate to a valid file."""
    buffer = io.BytesIO()
    with _compressed(buffer, name) as stream:
        TextOutput(stream, encoding).write(text)
    return buffer.getvalue()


@contextmanager
def atomic_text(path: StrPath, encoding: str = "utf-8") -> Iterator[TextOutput]:
    """Write text atomically, compressed as the suffix says. `-` is standard output."""
    with atomic_binary(path) as raw, _compressed(raw, path) as stream:
        yield TextOutput(stream, encoding)


def write_lines(path: StrPath, lines: Iterable[str], encoding: str = "utf-8") -> None:
    """Write a whole file atomically, ending each line with LF."""
    with atomic_text(path, encoding) as output:
        for line in lines:
            output.write(line + "\n")


@contextmanager
def naming_failures(path: StrPath) -> Iterator[None]:
    """Put the output's name on system errors that lack one, such as a full disk."""
    try:
        yield
    except OSError as error:
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise


def new_partial(final: Path) -> tuple[Path, IO[bytes]]:
    """Create and open a hidden file beside `final`. It stays locked until it is closed."""
    clear_abandoned(final.parent, final.name)
    while True:
        partial = final.with_name(f".{final.name}.{uuid.uuid4().hex[:8]}.partial")
        stream = partial.open("xb")
        if sys.platform != "win32":
            with suppress(OSError):  # on a file system without locks, nothing is cleared either
                fcntl.flock(stream, fcntl.LOCK_EX)
        if partial.exists():  # another run may have cleared it just before it was locked
            return partial, stream
        stream.close()


def clear_abandoned(folder: Path, name: str | None = None) -> None:
    """Delete the partial files that killed runs left for the output `name`, or for any output."""
    for partial in folder.glob(f".{glob.escape(name) if name else '*'}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError):
            if sys.platform == "win32":
                partial.unlink()
                continue
            with partial.open("rb") as stream:
                fcntl.flock(stream, fcntl.LOCK_SH | fcntl.LOCK_NB)
                partial.unlink()


def keep_permissions(final: Path, replacement: Path) -> None:
    """Give `replacement` the mode and group of the output that it replaces, if there is one."""
    with suppress(OSError):
        if sys.platform != "win32":
            os.chown(replacement, -1, final.stat().st_gid)
    with suppress(OSError):
        shutil.copymode(final, replacement)
