"""The folder in which a long job keeps its finished pieces, so that a rerun can go on from them.

Every resumable job uses it: scoring tables and lists, building, tuning, training, and the stages of
an experiment. A record in the folder holds the job's fingerprint and each piece's checksum. A rerun
uses a piece only if both still match. Outputs get their names last, from `publish`.
"""

import logging
import os
import re
import shutil
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.reading import open_binary
from moses_bridge.io.writing import before_replacing, clear_abandoned, keep_permissions

log = logging.getLogger(__name__)

LOCK, RECORD = ".lock", ".work.json"

Checksum = tuple[int, int]
"""A piece's size and CRC-32. Unlike a hash, a stored CRC can be continued as the piece grows."""


class WorkRecord(msgspec.Struct):
    """What a work folder holds. A job whose fingerprint is None is never resumed."""

    fingerprint: str | None
    files: list[str] | None = None  # the results, once the job has finished
    seconds: float = 0.0
    counts: dict[str, int] = msgspec.field(default_factory=dict)  # the job's own progress
    # While a piece is being replaced it has two checksums. The first release stored none.
    checksums: dict[str, list[Checksum]] | None = None


class WorkFolder:
    """The finished files ("pieces") of one job, and the record that verifies them.

    Creating the object changes nothing on disk. Hold `locked` before calling a method that writes.
    Folders from the first release may have no record; the caller then passes one as `earlier`, and
    the folder's files are trusted, except for corrupt archives.
    """

    def __init__(
        self,
        path: Path,
        fingerprint: str | None,
        earlier: WorkRecord | None = None,
        record_file: Path | None = None,
    ) -> None:
        self.path = path
        self._record_file = record_file or path / RECORD
        stored = read_record(self._record_file) if self._record_file.exists() else earlier
        self.resumes = bool(fingerprint and stored and stored.fingerprint == fingerprint)
        self.record = stored if stored and self.resumes else WorkRecord(fingerprint, checksums={})
        if self.record.checksums is None:
            self.record.checksums = self._measure(filter(_is_whole, visible_files(path)))
        self._checksums = self.record.checksums

    def has(self, name: str) -> bool:
        """Whether the piece `name` was finished and is undamaged."""
        file = self.path / name
        if name not in self._checksums or not file.is_file():
            return False
        if (current := checksum(file)) not in self._checksums[name]:
            log.warning(f"{file} is damaged, so that part of the work is done again.")
            del self._checksums[name]
            return False
        self._checksums[name] = [current]
        return True

    def has_finished(self) -> bool:
        return self.record.files is not None and all(map(self.has, self.record.files))

    def begin(self, job_files: Iterable[str] | None = None) -> None:
        """Resume an unfinished run with the same fingerprint, or else `restart`."""
        clear_abandoned(self.path)
        for unfinished in self.path.glob(".new-*"):
            unfinished.unlink()
        if self.resumes and self.record.files is None and self.path.is_dir():
            self._save()
        else:
            self.restart(job_files)

    def restart(self, job_files: Iterable[str] | None = None) -> None:
        """Delete earlier work: only `job_files` if given, or else everything but the lock."""
        self._checksums.clear()
        self.record = WorkRecord(self.record.fingerprint, checksums=self._checksums)
        self.path.mkdir(parents=True, exist_ok=True)
        self._record_file.unlink(missing_ok=True)
        for name in job_files or {file.name for file in self.path.iterdir()} - {LOCK}:
            shutil.rmtree(self.path / name, ignore_errors=True)
            (self.path / name).unlink(missing_ok=True)
        self._save()

    @contextmanager
    def making(self, name: str) -> Iterator[Path]:
        """Yield a path to write to. When the block ends, that file becomes the piece `name`."""
        file = self.path / name
        file.parent.mkdir(exist_ok=True)
        new = file.with_name(f".new-{file.name}")
        yield new
        keep_permissions(file, new)
        self._checksums[name] = [*self._checksums.get(name, [])[-1:], checksum(new)]
        self._save()
        new.replace(file)

    def discard(self, name: str) -> None:
        self._checksums.pop(name, None)
        (self.path / name).unlink(missing_ok=True)

    def append(self, parts: Mapping[str, bytes]) -> None:
        """Extend some pieces, and record their new ends together with `record.counts`."""
        for name, part in parts.items():
            size, crc = self._checksums.get(name, [(0, 0)])[-1]
            with (self.path / name).open("ab") as stream:
                stream.write(part)
                stream.flush()
                os.fsync(stream.fileno())
            self._checksums[name] = [(size + len(part), zlib.crc32(part, crc))]
        self._save()

    def rewind(self, name: str) -> bool:
        """Truncate a piece to its recorded size, and return whether its checksum then matches."""
        with suppress(KeyError, FileNotFoundError):
            os.truncate(self.path / name, self._checksums[name][-1][0])
        return self.has(name)

    def finish(self, results: Iterable[Path], seconds: float = 0.0) -> None:
        """Record that the job has ended, and which files of the folder it made."""
        measured = self._measure(results)
        self._checksums.update(measured)
        self.record.files, self.record.seconds = list(measured), seconds
        self._save()

    def publish(self, destinations: Mapping[str, StrPath], outdated: Iterable[Path] = ()) -> None:
        """Give pieces their final names, in order, just after deleting the `outdated` files.

        Pieces are linked, or else copied, so a rerun can repeat this after a kill. Ctrl-C waits
        for the renaming, so that it leaves no mixture of old and new outputs.
        """
        finals = {name: Path(path).resolve() for name, path in destinations.items()}
        ready = {name: f.with_name(f".{f.name}.whole.partial") for name, f in finals.items()}
        steps = [partial(file.unlink, missing_ok=True) for file in outdated]
        steps += (partial(_rename_if_there, ready[name], finals[name]) for name in finals)
        try:
            for name, final in finals.items():
                clear_abandoned(final.parent, final.name)
                _link_or_copy(self.path / name, ready[name])
                keep_permissions(final, ready[name])
                for call in before_replacing.get():
                    call(final, ready[name])
            _despite_ctrl_c(deque(steps))
        finally:
            for file in ready.values():
                file.unlink(missing_ok=True)

    def _measure(self, files: Iterable[Path]) -> dict[str, list[Checksum]]:
        return {file.relative_to(self.path).as_posix(): [checksum(file)] for file in files}

    def _save(self) -> None:
        write_json(self._record_file, self.record)


def keyed_work_folder(
    root: Path, prefix: str, fingerprint: str, *, keep_others: bool = False
) -> WorkFolder:
    """Begin work in a subfolder named after the fingerprint, deleting those of other runs."""
    path = root / f"{prefix}{fingerprint}"
    for other in () if keep_others else root.iterdir():
        if other != path and re.fullmatch(prefix + "[0-9a-f]{16,}", other.name):
            shutil.rmtree(other)
    work = WorkFolder(path, fingerprint, earlier=WorkRecord(fingerprint))
    work.begin()
    return work


@contextmanager
def locked(folder: Path, shown_as: StrPath) -> Iterator[None]:
    """Create `folder` if need be, and keep other runs out of it. A kill releases the lock."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        cure = "Wait for it, or give another name."
        raise InputError("another run is writing here", shown_as, cure=cure) from None
    with lock:
        yield


@contextmanager
def locked_until_done(folder: Path, shown_as: StrPath) -> Iterator[Path]:
    """Like `locked`, but delete the folder afterwards, unless a rerun could use what it holds."""
    with locked(folder, shown_as):
        try:
            yield folder
        except BaseException as error:
            if isinstance(error, InputError) or not visible_files(folder):
                shutil.rmtree(folder, ignore_errors=True)
            raise
    shutil.rmtree(folder, ignore_errors=True)


def partial_folder(output: StrPath) -> Path:
    """The hidden folder, beside `output`, for the work that leads to it."""
    final = Path(output).resolve()
    return final.with_name(f".{final.name}.partial")


def visible_files(path: Path) -> list[Path]:
    """The file itself, or those below the folder, without locks, records and unfinished work."""
    if not path.is_dir():
        return [path]
    files = (file for file in path.rglob("*") if file.is_file())
    return sorted(f for f in files if not any(p[0] == "." for p in f.relative_to(path).parts))


def read_record(file: Path) -> WorkRecord | None:
    """Read a work record, or return None if it is missing or damaged."""
    with suppress(InputError):
        return read_json(file, WorkRecord)
    return None


def _link_or_copy(piece: Path, file: Path) -> None:
    file.unlink(missing_ok=True)
    try:
        file.hardlink_to(piece)
    except OSError:
        shutil.copyfile(piece, file)


def _rename_if_there(file: Path, final: Path) -> None:
    if file.exists():
        file.replace(final)


def _despite_ctrl_c(steps: deque[Callable[[], None]]) -> None:
    """Take all the steps before passing on an interruption. The interrupted one is repeated."""
    try:
        while steps:
            steps[0]()
            steps.popleft()
    except KeyboardInterrupt:
        _despite_ctrl_c(steps)
        raise


def checksum(file: Path) -> Checksum:
    size = crc = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            size, crc = size + len(block), zlib.crc32(block, crc)
    return size, crc


def _is_whole(file: Path) -> bool:
    """Whether a file can be read to its end, which verifies the checksum of an archive."""
    with suppress(Exception), open_binary(file) as stream:
        while stream.read(1 << 20):
            pass
        return True
    return False
