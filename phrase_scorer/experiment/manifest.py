"""An experiment's `experiment.json`."""

from pathlib import Path

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.json_files import Config, check_format, write_json
from phrase_scorer.experiment.settings import Experiment
from phrase_scorer.upgrades import EXPERIMENT_FORMAT, read_upgraded, upgrade_experiment

MANIFEST, STAGES = "experiment.json", "stages"


class ExperimentManifest(Config, frozen=True, kw_only=True):
    format: int = EXPERIMENT_FORMAT
    finished: bool
    settings: Experiment


def read_manifest(folder: StrPath) -> ExperimentManifest:
    file = Path(folder, MANIFEST)
    if not file.is_file():
        raise InputError(f"not an experiment: there is no {MANIFEST} in it", folder)
    check_format(file, EXPERIMENT_FORMAT)
    return read_upgraded(file, ExperimentManifest, upgrade_experiment)


def write_manifest(folder: Path, settings: Experiment, *, finished: bool) -> None:
    write_json(folder / MANIFEST, ExperimentManifest(finished=finished, settings=settings))
