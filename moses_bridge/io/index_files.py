"""An index file: the named arrays that a text model was packed into, mapped into memory.

The file holds `_PREFIX`, a JSON header, and then the arrays' bytes, each padded to 64. Numbers are
little-endian. Reading all of a large index and its source would undo the quick start, so a checked
index is stamped: dated two seconds before its source's last change of status, which no program can
set back. After a write to either file the dates differ, and both are compared with their digests.
"""

import errno
import io
import mmap
import os
import struct
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import DTypeLike, NDArray

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.json_files import Count
from moses_bridge.io.writing import atomic_binary

NewFile = Callable[[], IO[bytes]]
Parts = Mapping[str, NDArray[Any] | IO[bytes]]
"""Arrays by name. One that may outgrow memory is written piece by piece to a `NewFile`."""

_MAGIC, _VERSION = b"phrase-scorer index\n", 1
_PREFIX = struct.Struct("<20sIII")  # the magic, the version, and the header's size and CRC-32
_CHECKSUM = struct.Struct("<I")  # ends the file: the CRC-32 of all before it
_ALIGNMENT, _CHUNK, _LONGEST_HEADER = 64, 1 << 20, 1 << 16
_STAMP_NS = 2 * 10**9
_LARGE = 64 << 20  # a smaller index is checked whenever it is opened, which takes moments
_RELEASED = 256 << 20  # a smaller index keeps the pages that were read


class Packing(NamedTuple):
    """How to turn a text model into arrays."""

    source: StrPath
    settings: str  # whatever the arrays depend on, apart from the source's bytes
    pack: Callable[[NewFile], Parts]
    variant: str = ""  # goes into the index's name, if one source can have several


class _IndexHeader(msgspec.Struct):
    settings: str
    source_size: int
    source_digest: str
    sizes: dict[str, Count]


class Packed:
    """A model's arrays in memory. `path` names their origin in messages."""

    def __init__(self, path: StrPath, buffers: Mapping[str, Any]) -> None:
        self._path, self._buffers = path, buffers

    def array(self, name: str, dtype: DTypeLike, length: int | None = None) -> NDArray[Any]:
        """A flat array, which must have `length` elements if that is given."""
        self.check(name in self._buffers)
        data = np.frombuffer(self._buffers[name], np.uint8)
        count, rest = divmod(len(data), np.dtype(dtype).itemsize)
        self.check(not rest and length in (None, count))
        return data.view(dtype)

    def check(self, is_sound: bool | np.bool_) -> None:
        if not is_sound:
            raise self.damage()

    def damage(self) -> InputError:
        """The error for an index that a faulty disk has changed since it was checked."""
        return InputError("this index is damaged", self._path, cure="Delete it.")

    def release_after(self, name: str) -> None:
        """Give back what memory can be, of the arrays that follow the named one."""


class _MappedIndex(Packed):
    def __init__(self, path: Path, file: IO[bytes], places: Mapping[str, slice]) -> None:
        self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._places = places
        super().__init__(path, {name: memoryview(self._mapping)[at] for name, at in places.items()})

    def release_after(self, name: str) -> None:
        """The system maps many pages around each one that is read, so a few hundred sentences would
        make all of a large table this process's. Released pages stay in the disk cache.
        """
        if sys.platform != "win32" and len(self._mapping) > _RELEASED:
            end = self._places[name].stop
            self._mapping.madvise(mmap.MADV_DONTNEED, end - end % mmap.PAGESIZE)


def pack_in_memory(packing: Packing) -> Packed:
    parts = packing.pack(io.BytesIO).items()
    buffers = {name: p.getbuffer() if isinstance(p, io.BytesIO) else p for name, p in parts}
    return Packed(packing.source, buffers)


def holds_index(path: Path) -> bool:
    """Whether the file begins like an index, however outdated or damaged the rest is."""
    with suppress(OSError), path.open("rb") as file:
        return _MAGIC.startswith(file.read(len(_MAGIC)))
    return False


def write_index(path: Path, packing: Packing) -> Packed:
    """Pack the source into the file `path`, which takes that name only when it is whole."""
    if path.exists() and not holds_index(path):
        raise FileExistsError(errno.EEXIST, "a file that is no index has this name", str(path))
    source, digest = Path(packing.source).stat(), fingerprint([packing.source], None)
    with atomic_binary(path) as output, ExitStack() as spools:
        partial = Path(output.name)  # it holds the source's text, so it gets no further readers
        with suppress(OSError):
            partial.chmod(partial.stat().st_mode & (source.st_mode | 0o700))
        parts = packing.pack(lambda: spools.enter_context(tempfile.TemporaryFile(dir=path.parent)))
        sizes = {n: p.nbytes if isinstance(p, np.ndarray) else p.tell() for n, p in parts.items()}
        header = _IndexHeader(packing.settings, source.st_size, digest, sizes)
        checksum = 0
        for chunk in _contents(header, parts):
            output.write(chunk)
            checksum = zlib.crc32(chunk, checksum)
        output.write(_CHECKSUM.pack(checksum))
    _stamp(path, source)
    with path.open("rb") as file:
        return _MappedIndex(path, file, _places(_header_size(header), header)[0])


def open_index(path: Path, packing: Packing) -> Packed | None:
    """The index, or None if it is missing, damaged, or of another version, source or settings.

    An index that had to be checked, as after copying, is stamped again.
    """
    with suppress(OSError, ValueError, struct.error, msgspec.DecodeError), path.open("rb") as file:
        magic, version, size, checksum = _PREFIX.unpack(file.read(_PREFIX.size))
        text = file.read(min(size, _LONGEST_HEADER))
        if (magic, version, checksum) != (_MAGIC, _VERSION, zlib.crc32(text)):
            return None
        header = msgspec.json.decode(text, type=_IndexHeader)
        places, end = _places(file.tell(), header)
        index, source = os.fstat(file.fileno()), Path(packing.source).stat()
        expected = packing.settings, source.st_size, index.st_size - _CHECKSUM.size
        if (header.settings, header.source_size, end) != expected:
            return None
        is_stamped = index.st_mtime_ns == _stamp_date(source)
        if not is_stamped or end <= _LARGE:
            if header.source_digest != fingerprint([packing.source], None) or not _is_whole(file):
                return None
            if not is_stamped:
                _stamp(path, source)
        return _MappedIndex(path, file, places)
    return None


def _contents(header: _IndexHeader, parts: Parts) -> Iterator[Any]:
    text = msgspec.json.encode(header)
    yield _PREFIX.pack(_MAGIC, _VERSION, len(text), zlib.crc32(text)) + text
    yield bytes(-_header_size(header) % _ALIGNMENT)
    for name, part in parts.items():
        if isinstance(part, np.ndarray):
            yield part.view(np.uint8)
        else:
            part.seek(0)
            while chunk := part.read(_CHUNK):
                yield chunk
        yield bytes(-header.sizes[name] % _ALIGNMENT)


def _header_size(header: _IndexHeader) -> int:
    return _PREFIX.size + len(msgspec.json.encode(header))


def _places(header_size: int, header: _IndexHeader) -> tuple[dict[str, slice], int]:
    """Where each array lies in the file, and where the checksum does."""
    places, start = {}, header_size + -header_size % _ALIGNMENT
    for name, size in header.sizes.items():
        places[name] = slice(start, start + size)
        start += size + -size % _ALIGNMENT
    return places, start


def _is_whole(file: IO[bytes]) -> bool:
    checksum, left = 0, file.seek(-_CHECKSUM.size, os.SEEK_END)
    file.seek(0)
    while chunk := file.read(min(left, _CHUNK)):
        checksum, left = zlib.crc32(chunk, checksum), left - len(chunk)
    return file.read() == _CHECKSUM.pack(checksum)


def _stamp(path: Path, source: os.stat_result) -> None:
    with suppress(OSError):  # an index without a stamp is only slower to open
        os.utime(path, ns=(source.st_atime_ns, _stamp_date(source)))


def _stamp_date(source: os.stat_result) -> int:
    changed = source.st_mtime_ns if sys.platform == "win32" else source.st_ctime_ns
    return changed - _STAMP_NS
