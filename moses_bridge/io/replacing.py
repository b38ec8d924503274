"""The one rule for replacing a file that the user did not name as the output.

Without `--overwrite`, a job replaces only what the same job wrote and nobody has changed since. A
hidden record in the folder tells which job wrote each file. A file enters it just before it takes
its name, so the record is right after a kill at any moment.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.work_folder import (
    Checksum,
    WorkRecord,
    checksum,
    partial_folder,
    visible_files,
)
from moses_bridge.io.writing import before_replacing

log = logging.getLogger(__name__)

OUTPUTS_RECORD = ".phrase-scorer.json"


class _Record(msgspec.Struct):
    format: int = 1
    # The job and checksum of each file's latest content, and of the one that it replaces.
    files: dict[str, list[tuple[str | None, Checksum]]] = {}
    origins: dict[str, str] = {}  # for each default name, the folder of the input that it serves


def refusal(path: Path, cause: str) -> InputError:
    return InputError(cause, path, cure="Give another output, or --overwrite to replace it.")


def check_replaceable(
    files: Iterable[StrPath], job: str | None, overwrite: bool, folder: Path | None = None
) -> None:
    """Refuse any of the files that is not the unchanged work of `job`, which is a fingerprint.

    A job of None is like no other. The record is in `folder`, or else beside each file.
    """
    for file in () if overwrite else filter(Path.is_file, map(Path, files)):
        jobs = _writers(file, folder or file.parent)
        if not jobs:
            raise refusal(file, "this file was changed, or there is no record of what wrote it")
        if job is None or job not in jobs:
            raise refusal(file, "this file was made from other data or settings")


@contextmanager
def replacing(
    files: Iterable[StrPath], job: str | None, overwrite: bool, folder: Path | None = None
) -> Iterator[None]:
    """Check the files now, and check and record each one when the block writes it.

    That covers all that `io.writing` and `WorkFolder.publish` write in this thread.
    """
    guarded = {Path(file).resolve(): Path(file) for file in files}
    check_replaceable(guarded.values(), job, overwrite, folder)

    def check_and_record(final: Path, new: Path) -> None:
        if file := guarded.get(final):
            check_replaceable([file], job, overwrite, folder)
            record_outputs({file: new}, job, folder or file.parent)

    token = before_replacing.set((*before_replacing.get(), check_and_record))
    try:
        yield
    finally:
        before_replacing.reset(token)


def record_outputs(contents: Mapping[Path, Path], job: str | None, folder: Path) -> None:
    """Note that `job` gives each file in `folder` the content of the file that it maps to."""
    old = {file: checksum(file) for file in contents if file.is_file()}
    new = {file: checksum(content) for file, content in contents.items()}
    record = _read(folder)
    for file in contents:
        name = file.relative_to(folder).as_posix()
        current = [entry for entry in record.files.get(name, []) if entry[1] == old.get(file)]
        record.files[name] = [*current[-1:], (job, new[file])]
    write_json(folder / OUTPUTS_RECORD, record)


def unchanged_outputs(folder: Path) -> list[Path]:
    """The files below `folder` that are still as some job wrote them."""
    return [file for file in visible_files(folder) if _writers(file, folder)]


def check_finished_work(folder: Path, record: WorkRecord | None) -> None:
    """Refuse to do finished work again if one of its files was changed."""
    if file := changed_result(folder, record):
        raise refusal(file, "this file was changed or damaged after it was finished")


def changed_result(folder: Path, record: WorkRecord | None) -> Path | None:
    """The first file of a finished work folder that differs from its record."""
    if record and record.files is not None:
        for name, checksums in (record.checksums or {}).items():
            if (folder / name).is_file() and checksum(folder / name) not in checksums:
                return folder / name
    return None


class DefaultNames:
    """Names in the working directory for what is made from an input.

    If the usual name serves an input in another folder, the input's folder goes before it: after
    `fr/table` has taken `table.model`, `de/table` gets `de.table.model`.
    """

    def __init__(self) -> None:
        self._origins: dict[str, str] = {}

    def __contains__(self, path: object) -> bool:
        return path in self._origins

    def choose(self, usual: str, source: StrPath) -> str:
        folder, here = Path(source).absolute().parent.resolve(), Path.cwd()
        parts = folder.relative_to(here).parts if folder.is_relative_to(here) else [folder.name]
        origin = re.sub(r"[\s#]", "_", ".".join(parts)).lstrip(".")
        known, longer = _read(here).origins, f"{origin or here.name}.{usual}"
        is_used = Path(usual).exists() or partial_folder(usual).exists()
        is_taken = is_used and known.get(usual, origin) != origin
        name = longer if is_taken or known.get(longer) == origin else usual
        if name != usual:
            log.warning(f"Writing {name}, so as not to share {usual} with another folder's input.")
        self._origins[name] = origin
        return name

    def record(self) -> None:
        """Keep the choices for later runs. Call this once the job may write under these names."""
        record = _read(Path())
        if not self._origins.items() <= record.origins.items():
            record.origins |= self._origins
            write_json(Path(OUTPUTS_RECORD), record)


def _writers(file: Path, folder: Path) -> list[str | None]:
    """The jobs that gave the file the content that it has."""
    entries = _read(folder).files.get(file.relative_to(folder).as_posix(), [])
    current = checksum(file) if entries else None
    return [job for job, written in entries if written == current]


def _read(folder: Path) -> _Record:
    with suppress(InputError):  # without a readable record, every file is somebody else's
        return read_json(folder / OUTPUTS_RECORD, _Record)
    return _Record()
