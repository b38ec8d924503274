"""Steps that keep what the experiment's translators need later. No score depends on them."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.formats.corrections import Correction, write_corrections
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.progress import without_warnings
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.experiment.engine.plan import Plan, Step
from phrase_scorer.experiment.engine.runner import stage_key
from phrase_scorer.experiment.settings import Experiment
from phrase_scorer.experiment.steps.stage_files import DATA
from phrase_scorer.translators.memory import in_order_of_time

PAIRS_STAGE, FEATURES_STAGE, TRAINING_PAIRS = "pairs", "features", "training-pairs.tsv.gz"


def add_keeping(plan: Plan, settings: Experiment, train: PairFiles) -> None:
    reading = settings.languages, settings.encoding, settings.max_words, settings.columns
    plan.add(PAIRS_STAGE, KeepPairs(train, *reading, settings.units == "characters"))
    if files := _feature_files(settings):
        plan.add(FEATURES_STAGE, RecordFeatures(files))


class KeepPairs(Step, frozen=True):
    """Write all that the user gave to train on, as it was written, for exact matches."""

    files: PairFiles
    languages: list[str]
    encoding: str
    max_words: int
    columns: str | list[str | int] | None
    commonest_wins: bool
    """A list of spellings repeats a word for each time that it occurs, in no order of time."""

    def run(self, folder: Path, device: str) -> None:
        pairs = list(self._pairs())
        if self.commonest_wins:
            counts = Counter(pairs)
            pairs = sorted(counts, key=counts.__getitem__)
        write_corrections(folder / TRAINING_PAIRS, pairs)

    def _pairs(self) -> Iterator[Correction]:
        options = ReadOptions(self.encoding, self.max_words).silent()
        with without_warnings():  # the stage that prepares the text gives them
            given = self.files.read(self.languages, options, self.columns, exact=True)
        for pair in in_order_of_time(given.pairs):
            with suppress(InputError):
                (kept := Correction(pair.source, pair.target, pair.context)).check()
                yield kept


class RecordFeatures(Step, frozen=True):
    """Note the contents of the files of `hybrid.features`, which stay where the user has them."""

    files: list[Path]

    def run(self, folder: Path, device: str) -> None:
        write_json(folder / DATA, list(map(_digest, self.files)))


def check_features(stages: Path, settings: Experiment) -> None:
    """Refuse a file of `hybrid.features` other than that with which the weights were tuned."""
    record, files = stages / FEATURES_STAGE / DATA, _feature_files(settings)
    digests = read_json(record, list[str]) if files and record.exists() else []
    for file, digest in zip(files, digests, strict=False):
        if not file.exists() or _digest(file) != digest:
            cause = "this file of hybrid.features is missing, or was changed after tuning"
            cure = "Restore it, or run the experiment's command again to tune with it."
            raise InputError(cause, file, cure=cure)


def _feature_files(settings: Experiment) -> list[Path]:
    return [Path(path) for _, _, path in settings.further_features() if path]


def _digest(file: Path) -> str:
    return stage_key(RecordFeatures([file]), {})
