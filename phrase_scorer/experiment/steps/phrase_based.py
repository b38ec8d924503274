"""Building or adopting a phrase-based system, tuning it, and decoding with it."""

import statistics
from collections.abc import Iterator, Sequence
from pathlib import Path

from moses_bridge.augment.ini_columns import declare_columns
from moses_bridge.building.build_system import build_system
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.moses import MosesDecoder
from moses_bridge.decoding.protocol import Decoder
from moses_bridge.formats.ini.ini_paths import locate, named_files, with_absolute_paths
from moses_bridge.formats.ini.ini_tables import text_table
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.filtering import filtered_system
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.tune_system import tune_system
from moses_bridge.tuning.tuning_folder import model_files
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    NBEST,
    SOURCE,
    TARGET,
    WEIGHTS,
    sentences_of,
)

INI, TABLE = "moses.ini", "phrase-table.gz"
_DIGEST = "models.sha256"


def build(
    folder: Path, text: Path, alignment: Path | None, lm_text: list[Path], order: int, seed: int
) -> None:
    built = build_system(
        text / SOURCE,
        text / TARGET,
        folder,
        alignment=alignment,
        lm_text=lm_text,
        order=order,
        seed=seed,
        max_words=CHECKED.max_words,
    )
    ini = MosesIni.read(built)
    for line, position, prefix, path in list(named_files(ini)):  # so that the folder can be moved
        words = list(ini.words(line))
        words[position] = prefix + Path(path).name
        ini = ini.with_words(line, words)
    ini.write(built)


def adopt(folder: Path, lines: list[str], models: list[Path]) -> None:
    """The user's own ini. Its models stay where they are, but later stages notice a change."""
    write_lines(folder / INI, lines)
    write_lines(folder / _DIGEST, [fingerprint(models, None)])


def check_adopted(system: Path) -> list[Path]:
    """The user's own models, if the system has any. They must not have changed."""
    if not (system / _DIGEST).exists():
        return []
    models = list(model_files(_read(system)))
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


def first_language_model(system: Path) -> Path | None:
    ini = _read(system)
    paths = (f.arguments.get("path") for f in ini.features if f.kind == "KENLM")
    return next((locate(ini, path) for path in paths if path), None)


def _read(system: Path) -> MosesIni:
    return with_absolute_paths(MosesIni.read(system / INI), system)


def _system(system: Path, table: Path | None, scored: Path | None) -> MosesIni:
    """The untuned system with `scored` for `table`. New columns get the tables' mean weight."""
    ini = _read(system)
    if not (table and scored):
        return ini
    old, new = count_columns(table, CHECKED), count_columns(scored, CHECKED)
    tables = (feature.name for feature in ini.features if feature.is_phrase_table)
    weight = statistics.fmean(abs(w) for name in tables for w in ini.weights.get(name) or [1.0])
    return declare_columns(ini, table, scored, old, [weight] * (new - old))


def tune(
    folder: Path,
    system: Path,
    table: Path | None,
    scored: Path | None,
    moses: Path | None,
    flags: Sequence[str],
    text: Path,
    method: Method,
    rounds: int,
    seed: int,
) -> None:
    start, tuned_ini = folder / ".start.ini", folder / ".tuned.ini"
    _system(system, table, scored).write(start)
    tuned = tune_system(
        start,
        text / SOURCE,
        [text / TARGET],
        output=tuned_ini,
        moses=moses,
        decoder_flags=flags,
        optimiser=Optimiser(method),
        rounds=rounds,
        seed=seed,
        options=CHECKED,
    )
    write_weights(folder / WEIGHTS, tuned.weights)
    for file in (start, tuned_ini):
        file.unlink()


def decode(
    folder: Path,
    system: Path,
    table: Path | None,
    scored: Path | None,
    moses: Path | None,
    flags: Sequence[str],
    source: Path,
    weights: Path,
    size: int,
) -> None:
    ini, sentences = _system(system, table, scored), sentences_of(source)
    decoder: Decoder
    if moses:
        filtered = filtered_system(ini, sentences, folder, CHECKED)
        decoder = MosesDecoder(moses, filtered, flags, options=CHECKED)
    else:
        decoder = BuiltinDecoder(ini, flags=flags, threads=1, options=CHECKED)
    best = []

    def hypotheses() -> Iterator[Hypothesis]:
        for found in decoder.decode(sentences, read_weights(weights), size):
            best.append(" ".join(found[0].words) if found else "")
            yield from found

    write_nbest(folder / NBEST, hypotheses())
    write_lines(folder / BEST, best)
    for copy in folder.glob("table-*.gz"):
        copy.unlink()
