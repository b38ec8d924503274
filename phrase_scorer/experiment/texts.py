"""Finding an experiment's texts from their prefixes."""

import filecmp
import logging
from itertools import product
from pathlib import Path
from urllib.parse import quote, unquote

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import COMPRESSED_SUFFIXES
from phrase_scorer.experiment.settings import Experiment

log = logging.getLogger(__name__)

TRAIN, DEV = "train", "dev"

_TEST = "test-"


def find_texts(experiment: Experiment) -> dict[str, tuple[Path, Path]]:
    """The source and target file of each set."""
    if experiment.source_lang == experiment.target_lang:
        raise InputError("--source-lang and --target-lang name the same files")
    prefixes = {TRAIN: experiment.train, DEV: experiment.dev}
    for prefix in experiment.test:
        key = _TEST + quote(Path(prefix).name, errors="surrogateescape").replace(".", "%2E")
        if key.lower() in map(str.lower, prefixes):
            cause = f"two test sets are named {Path(prefix).name}, so their outputs would collide"
            raise InputError(cause, prefix, cure="Rename one, or link it under another name.")
        prefixes[key] = prefix
    texts = {
        key: (_find(prefix, experiment.source_lang), _find(prefix, experiment.target_lang))
        for key, prefix in prefixes.items()
    }
    for seen, key in product((TRAIN, DEV), list(texts)[2:]):
        if filecmp.cmp(texts[seen][0], texts[key][0], shallow=False):
            log.warning(f"{texts[key][0]} is also the {seen} text, so its scores will flatter.")
    return texts


def name_of(key: str) -> str:
    """The user's name for a test set. Its key is that name, quoted to be safe in an ini's paths."""
    return unquote(key.removeprefix(_TEST), errors="surrogateescape")


def _find(prefix: str, language: str) -> Path:
    for ending in ("", *COMPRESSED_SUFFIXES):
        if (file := Path(f"{prefix}.{language}{ending}")).is_file():
            return file
    cure = "Give the files' common prefix, without the language."
    raise InputError("no such file, compressed or not", f"{prefix}.{language}", cure=cure)
