"""An experiment's `experiment.json`, and the check that its folder is safe to write in."""

from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.json_files import Config, check_format, holds_json, read_json, write_json
from moses_bridge.io.writing import check_output_folder
from phrase_scorer.experiment.settings import Experiment

FORMAT = 1
MANIFEST, STAGES = "experiment.json", "stages"


class ExperimentManifest(Config, frozen=True, kw_only=True):
    format: int = FORMAT
    finished: bool
    settings: Experiment


def read_manifest(folder: StrPath) -> ExperimentManifest:
    file = Path(folder, MANIFEST)
    if not file.is_file():
        raise InputError(f"not an experiment: there is no {MANIFEST} in it", folder)
    check_format(file, FORMAT)
    return read_json(file, ExperimentManifest)


def write_manifest(folder: Path, settings: Experiment, *, finished: bool) -> None:
    write_json(folder / MANIFEST, ExperimentManifest(finished=finished, settings=settings))


def check_folder(folder: Path, inputs: list[Path]) -> None:
    """Refuse a place where an experiment could destroy something else."""
    check_output_folder(folder, "an experiment", MANIFEST)
    is_damaged = (folder / STAGES).is_dir() and not holds_json(folder / MANIFEST)
    if (folder / MANIFEST).exists() and not is_damaged:
        read_manifest(folder)
    for file in inputs:
        if file.resolve().is_relative_to(folder.resolve()):
            cause = f"this input lies inside {folder}, where a run may replace it"
            raise InputError(cause, file, cure="Copy it elsewhere, or give another folder.")
