"""An experiment's folder: its manifest, and the claim that a run lays on it."""

from pathlib import Path

import msgspec

from moses_bridge.core.errors import InputError, StrPath
from phrase_scorer.experiment.settings import Experiment
from phrase_scorer.models.recipes import Settings
from phrase_scorer.models.storage import read_json, write_json

FORMAT = 1
MANIFEST = "experiment.json"


class ExperimentManifest(Settings, frozen=True, kw_only=True):
    format: int = FORMAT
    finished: bool
    settings: Experiment


class _Version(msgspec.Struct):
    format: int


def read_manifest(folder: StrPath) -> ExperimentManifest:
    file = Path(folder, MANIFEST)
    if not file.is_file():
        raise InputError(f"not an experiment: there is no {MANIFEST} in it", folder)
    if (version := read_json(file, _Version).format) != FORMAT:
        cause = f"the experiment has format {version}, and this release reads format {FORMAT}"
        raise InputError(cause, file, cure="Upgrade phrase-scorer.")
    return read_json(file, ExperimentManifest)


def write_manifest(folder: Path, settings: Experiment, *, finished: bool) -> None:
    write_json(folder / MANIFEST, ExperimentManifest(finished=finished, settings=settings))


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse a place where an experiment could destroy something else."""
    if folder == Path("-") or (folder.exists() and not folder.is_dir()):
        raise InputError("an experiment needs a folder", str(folder), cure="Give another name.")
    if (folder / MANIFEST).exists():
        read_manifest(folder)
    elif any(not file.name.startswith(".") for file in folder.glob("*")):
        cause = "this folder holds files but no experiment"
        raise InputError(cause, folder, cure="Give a new or empty folder.")
    for file in inputs:
        if file.resolve().is_relative_to(folder.resolve()):
            cause = f"this input lies inside {folder}, where a run may replace it"
            raise InputError(cause, file, cure="Copy it elsewhere, or give another folder.")
