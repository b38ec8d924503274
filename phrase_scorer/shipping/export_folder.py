"""The stored form of an export: `translator.json`, which lists every file with its checksum."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from moses_bridge.core.errors import InputError
from moses_bridge.io.index_files import holds_index
from moses_bridge.io.indexing import is_index
from moses_bridge.io.json_files import Config, check_format, write_json
from moses_bridge.io.replacing import check_replaceable, replacing
from moses_bridge.io.work_folder import (
    Checksum,
    WorkFolder,
    checksum,
    partial_folder,
    visible_files,
)
from moses_bridge.io.writing import check_output_folder
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.upgrades import EXPORT_FORMAT, read_upgraded, upgrade_export

MANIFEST, CARD = "translator.json", "README.txt"

_COPY_AGAIN = "Copy the folder again, or export it again."


class ExportManifest(Config, frozen=True, kw_only=True):
    format: int = EXPORT_FORMAT
    spec: dict[str, Any]
    files: dict[str, Checksum]
    """All but the card, which may be edited, and the decoder's indexes, which verify themselves."""


def write_export_manifest(folder: Path, spec: SystemSpec) -> None:
    def name(path: Path) -> str:
        return path.relative_to(folder).as_posix()

    files = {name(file): checksum(file) for file in visible_files(folder)}
    write_json(folder / MANIFEST, ExportManifest(spec=spec.to_json(name), files=files))


def _read_manifest(folder: Path) -> ExportManifest:
    check_format(folder / MANIFEST, EXPORT_FORMAT)
    return read_upgraded(folder / MANIFEST, ExportManifest, upgrade_export)


def listed_files(folder: Path) -> dict[str, Checksum]:
    files = _read_manifest(folder).files
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{name} lies outside the folder", folder / MANIFEST)
    return files


def check_export_folder(folder: Path, job: str | None, overwrite: bool) -> None:
    was_interrupted = partial_folder(folder).exists()  # so the manifest may be yet to come
    check_output_folder(folder, "an export", "" if was_interrupted else MANIFEST)
    files = [folder / MANIFEST, folder / CARD, *_earlier_files(folder)]
    check_replaceable(files, job, overwrite, folder)


def publish_export(work: WorkFolder, folder: Path, job: str | None, overwrite: bool) -> None:
    """The old manifest goes before any file is replaced, and the new one comes last."""
    names = [file.relative_to(work.path).as_posix() for file in visible_files(work.path)]
    files = {name: folder / name for name in sorted(names, key=MANIFEST.__eq__)}
    indexes = list(filter(holds_index, filter(is_index, folder.glob("*"))))
    outdated = [f for f in (*_earlier_files(folder), *indexes) if f not in files.values()]
    with replacing([f for f in files.values() if f not in indexes], job, overwrite, folder):
        for file in files.values():
            file.parent.mkdir(parents=True, exist_ok=True)
        work.publish(files, [*outdated, folder / MANIFEST])
    for emptied in {file.parent for file in outdated} - {folder}:
        with suppress(OSError):
            emptied.rmdir()


def _earlier_files(folder: Path) -> list[Path]:
    with suppress(InputError):
        return [folder / name for name in listed_files(folder)]
    return []


def read_export(folder: Path) -> SystemSpec:
    """The blueprint, after verifying every file."""
    files = listed_files(folder)
    for name, expected in files.items():
        if not (folder / name).is_file():
            raise InputError("this file of the export is missing", folder / name, cure=_COPY_AGAIN)
        if checksum(folder / name) != expected:
            cause = "this file of the export is damaged, or was changed"
            raise InputError(cause, folder / name, cure=_COPY_AGAIN)

    def place(name: str) -> Path:
        if not any(Path(file).is_relative_to(name) for file in files):
            raise ValueError(f"{name} is not among the files")
        return folder / name

    try:
        spec = SystemSpec.from_json(_read_manifest(folder).spec, place)
    except msgspec.ValidationError as error:
        raise InputError(f"damaged ({error})", folder / MANIFEST, cure=_COPY_AGAIN) from None
    if spec.decoder and spec.decoder.moses:
        raise InputError("an export cannot name a program to run", folder / MANIFEST)
    return spec
