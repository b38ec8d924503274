"""An experiment's `experiment.json`."""

from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.json_files import Config, check_format, read_json, write_json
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
