"""Finding an experiment's sets of pairs, and the keys under which its stages know them."""

import filecmp
from itertools import combinations
from pathlib import Path
from urllib.parse import quote, unquote

from moses_bridge.core.arguments import as_list
from moses_bridge.core.errors import InputError
from moses_bridge.formats.pairs.pair_files import PairFiles, check_columns, stem_of
from phrase_scorer.experiment.settings import Experiment

TRAIN, DEV = "train", "dev"

_TEST = "test-"
_SPLIT_TEST = f"{_TEST}test"


def find_texts(experiment: Experiment) -> dict[str, PairFiles | None]:
    """The files of each set: training, dev, then the tests. None is a set to split off."""
    languages = experiment.languages
    if experiment.source_lang == experiment.target_lang:
        raise InputError("--source-lang and --target-lang name the same files")
    train, dev = as_list(experiment.train), as_list(experiment.dev)
    check_columns(experiment.columns or None, [*train, *dev, *experiment.test])
    texts = {TRAIN: PairFiles.find(train, languages), DEV: None}
    if dev:
        texts[DEV] = PairFiles.find(dev, languages)
    for given in experiment.test:
        files = PairFiles.find([given], languages)
        name = Path(given).name if files.are_sides else stem_of(given)
        key = _TEST + quote(name, errors="surrogateescape").replace(".", "%2E")
        if key.lower() in map(str.lower, texts):
            cause = f"two test sets are named {name}, so their outputs would collide"
            raise InputError(cause, given, cure="Rename one, or link it under another name.")
        texts[key] = files
    first = {
        key: files.paths[0] for key, files in texts.items() if files and files.paths[0].is_file()
    }
    for seen, key in combinations(first, 2):
        if seen in (TRAIN, DEV) and filecmp.cmp(first[seen], first[key], shallow=False):
            option = "--dev" if key == DEV else "--test"
            cause = f"this is also the {seen} text, so its scores would be too high"
            cure = f"Give other text, or leave out {option} to have a set split off."
            raise InputError(cause, first[key], cure=cure)
    return texts if experiment.test else {**texts, _SPLIT_TEST: None}


def split_off_keys(experiment: Experiment) -> list[str]:
    """The sets that are taken from the training text."""
    return [DEV] * (not experiment.dev) + [_SPLIT_TEST] * (not experiment.test)


def name_of(key: str) -> str:
    """The user's name for a set. Its key is that name, quoted to be safe in an ini's paths."""
    return unquote(key.removeprefix(_TEST), errors="surrogateescape")
