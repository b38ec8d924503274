"""The stored form of an export: `translator.json`, which lists every file with its checksum."""

from pathlib import Path
from typing import Any

import msgspec

from moses_bridge.core.errors import InputError
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
from moses_bridge.io.work_folder import Checksum, checksum, visible_files
from phrase_scorer.translators.blueprint import Blueprint, located, spelled

FORMAT = 1
MANIFEST, CARD = "translator.json", "README.txt"

_COPY_AGAIN = "Copy the folder again, or export it again."


class ExportManifest(Config, frozen=True, kw_only=True):
    format: int = FORMAT
    blueprint: dict[str, Any]
    files: dict[str, Checksum]
    """All but the card, which may be edited, and the decoder's indexes, which verify themselves."""


def write_export_manifest(folder: Path, blueprint: Blueprint) -> None:
    def name(path: Path) -> str:
        return path.relative_to(folder).as_posix()

    files = {name(file): checksum(file) for file in visible_files(folder)}
    write_json(folder / MANIFEST, ExportManifest(blueprint=spelled(blueprint, name), files=files))


def listed_files(folder: Path) -> dict[str, Checksum]:
    check_format(folder / MANIFEST, FORMAT)
    files = read_json(folder / MANIFEST, ExportManifest).files
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{name} lies outside the folder", folder / MANIFEST)
    return files


def read_export(folder: Path) -> Blueprint:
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
        blueprint = located(read_json(folder / MANIFEST, ExportManifest).blueprint, place)
    except msgspec.ValidationError as error:
        raise InputError(f"damaged ({error})", folder / MANIFEST, cure=_COPY_AGAIN) from None
    if blueprint.decoder and blueprint.decoder.moses:
        raise InputError("an export cannot name a program to run", folder / MANIFEST)
    return blueprint
