"""Finding an experiment's texts from their prefixes."""

from pathlib import Path

from moses_bridge.errors import InputError
from phrase_scorer.experiment.settings import Experiment

TRAIN, DEV = "train", "dev"
TEST = "test-"
"""Begins the key of each test set, whose own name may be anything."""

_COMPRESSIONS = ("", ".gz", ".bz2", ".xz", ".zst")


def find_texts(experiment: Experiment) -> dict[str, tuple[Path, Path]]:
    """The source and target file of each set."""
    if experiment.source_lang == experiment.target_lang:
        raise InputError("--source-lang and --target-lang name the same files")
    prefixes = {TRAIN: experiment.train, DEV: experiment.dev}
    for prefix in experiment.test:
        key = TEST + Path(prefix).name
        if key.lower() in map(str.lower, prefixes):
            cause = f"two test sets are named {Path(prefix).name}, so their outputs would collide"
            raise InputError(cause, prefix, cure="Rename one, or link it under another name.")
        prefixes[key] = prefix
    return {
        key: (_find(prefix, experiment.source_lang), _find(prefix, experiment.target_lang))
        for key, prefix in prefixes.items()
    }


def _find(prefix: str, language: str) -> Path:
    for ending in _COMPRESSIONS:
        if (file := Path(f"{prefix}.{language}{ending}")).is_file():
            return file
    cure = "Give the files' common prefix, without the language."
    raise InputError("no such file, compressed or not", f"{prefix}.{language}", cure=cure)
