"""Adopting the user's own phrase-based system, and tuning a decoder."""

from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Weights
from moses_bridge.decoding.choice import DecoderChoice
from moses_bridge.formats.ini.ini_paths import (
    system_files,
    text_table,
    with_absolute_paths,
)
from moses_bridge.formats.ini.ini_weights import with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.rounds import TuningLoop
from moses_bridge.tuning.tune_system import tuning_folder
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    INI,
    WEIGHTS,
    objective_of,
    references_of,
    sentences_of,
)
from phrase_scorer.translators.system_spec import DecoderSpec

_DIGEST = "models.sha256"


class AdoptSystem(Step, frozen=True):
    """Copy the user's own ini. Its models stay where they are, but later stages notice a change."""

    lines: list[str]
    models: list[Path]

    def run(self, folder: Path, device: str) -> None:
        write_lines(folder / INI, self.lines)
        write_lines(folder / _DIGEST, [fingerprint(self.models, None)])


def check_adopted(system: Path) -> list[Path]:
    """Return an adopted system's model files, none for a built one. Fail if they have changed."""
    if not (system / _DIGEST).exists():
        return []
    models = list(system_files(MosesIni.read(system / INI)))
    if fingerprint(models, None) != (system / _DIGEST).read_text().strip():
        cause = "the files that it names have changed since the experiment"
        raise InputError(cause, system / INI, cure="Run the experiment's command again.")
    return models


def first_table(ini: MosesIni) -> Path:
    tables = (text_table(ini, feature) for feature in ini.features if feature.is_phrase_table)
    if table := next(filter(None, tables), None):
        return table
    cure = "Name its text with --set phrase_based.table=FILE, or --set column.models=[]."
    raise InputError("the neural column needs a text table, and there is none", ini.path, cure=cure)


def read_system(system: Path) -> MosesIni:
    return with_absolute_paths(MosesIni.read(system / INI), system)


class TuneDecoder(Step, frozen=True):
    decoder: DecoderSpec  # its depth is that of each round's lists
    folders: list[Path]  # of the baseline system, and then of the stage that added columns, if any
    source: Path
    text: Path
    baseline: Path | None  # the tuned weights to start from, with 0 for new columns
    method: Method
    rounds: int
    seed: int
    metric: str

    def run(self, folder: Path, device: str) -> None:
        ini = read_system(self.decoder.ini.parent)
        if self.baseline:
            weights = _with_new_columns(
                read_weights(self.baseline), read_system(self.folders[0]), ini
            )
            ini = with_list_weights(ini, weights, folder / ".sparse")
        loop = TuningLoop(
            ini,
            sentences_of(self.source),
            References.read(references_of(self.text), CHECKED),
            objective_of(self.text, self.metric),
            DecoderChoice(self.decoder.moses, self.decoder.flags),
            Optimiser(self.method),
            self.rounds,
            self.decoder.depth,
            CHECKED,
        )
        with tuning_folder(folder / ".rounds", loop.key) as work:
            write_weights(folder / WEIGHTS, loop.tune(work, self.seed).weights)


def _with_new_columns(weights: Weights, old: MosesIni, new: MosesIni) -> Weights:
    sizes = {feature.name: feature.size or 0 for feature in old.features}
    longer = {
        feature.name: [*weights[feature.name], *[0.0] * ((feature.size or 0) - sizes[feature.name])]
        for feature in new.features
        if feature.is_phrase_table and feature.name in weights
    }
    return weights.updated(longer)
