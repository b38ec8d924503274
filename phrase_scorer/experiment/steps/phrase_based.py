"""Adopting a phrase-based system, tuning it, and decoding with it."""

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from moses_bridge.context.context_ini import ContextIni
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.choice import Decoder, DecoderChoice, open_decoder
from moses_bridge.formats.ini.ini_paths import (
    first_language_model,
    system_files,
    text_table,
    with_absolute_paths,
)
from moses_bridge.formats.ini.ini_weights import feature_weights, stated_weights, with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.table.phrase_table import count_columns
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.work_folder import WorkFolder, locked_until_done
from moses_bridge.io.writing import write_lines
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.tuning.optimiser import Method
from moses_bridge.tuning.tune_system import tune_system
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    INI,
    NBEST,
    SOURCE,
    TABLE,
    WEIGHTS,
    objective_of,
    references_of,
    sentences_of,
)
from phrase_scorer.tables.score_table import score_table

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


def language_model_of(system: Path) -> Path | None:
    return first_language_model(_read(system))


def _read(system: Path) -> MosesIni:
    return with_absolute_paths(MosesIni.read(system / INI), system)


class _Decoding(Step, frozen=True):
    """A step that decodes with `system`, in which `scored`, if given, replaces `table`."""

    system: Path
    table: Path | None
    scored: Path | None
    moses: Path | None
    flags: list[str]

    def untuned_ini(self, ini: MosesIni, weight: float, in_context: bool) -> MosesIni:
        """The system's `ini`, changed to load `scored`, with `weight` for each new column."""
        if not (self.table and self.scored):
            return ini
        old, new = count_columns(self.table, CHECKED), count_columns(self.scored, CHECKED)
        if in_context:
            return ContextIni.of(ini).for_output(
                self.table, old, self.scored, [weight] * (new - old)
            )
        return declare_columns(ini, self.table, self.scored, old, [weight] * (new - old))


def _mean_table_weight(ini: MosesIni) -> float:
    stated, tables = stated_weights(ini), [f for f in ini.features if f.is_phrase_table]
    return statistics.fmean(abs(w) for f in tables for w in feature_weights(f, f.size or 1, stated))


class ScoreContext(Step, frozen=True):
    """Write the text's own tables, and as `SOURCE` its marked words."""

    system: Path
    table: Path
    model: Path
    source: Path

    def run(self, folder: Path, device: str) -> None:
        ini, unused_ini = folder / ".system.ini", folder / ".context.ini"
        _read(self.system).write(ini)
        score = partial(score_table, models=self.model, device=device, max_words=CHECKED.max_words)
        marked = folder / SOURCE
        score(
            self.table,
            folder / TABLE,
            context=self.source,
            context_out=marked,
            ini=ini,
            ini_out=unused_ini,
            overwrite=True,
        )
        for file in (ini, unused_ini):
            file.unlink()


class TuneDecoder(_Decoding, frozen=True):
    text: Path
    method: Method
    seed: int
    rounds: int
    baseline: Path | None = None  # the tuned weights to start from, with 0 for new columns
    context: Path | None = None  # the folder of the `ScoreContext` that made `scored`
    metric: str = "bleu"
    nbest_size: int = 100

    def run(self, folder: Path, device: str) -> None:
        start, tuned_ini = folder / ".start.ini", folder / ".tuned.ini"
        ini = _read(self.system)
        if self.baseline:
            ini = with_list_weights(ini, read_weights(self.baseline), folder / ".sparse")
        weight = 0.0 if self.baseline else _mean_table_weight(ini)
        self.untuned_ini(ini, weight, bool(self.context)).write(start)
        tuned = tune_system(
            start,
            (self.context or self.text) / SOURCE,
            references_of(self.text),
            output=tuned_ini,
            metric=objective_of(self.text, self.metric),
            moses=self.moses,
            decoder_flags=self.flags,
            method=self.method,
            rounds=self.rounds,
            nbest_size=self.nbest_size,
            seed=self.seed,
            options=CHECKED,
            overwrite=True,
        )
        write_weights(folder / WEIGHTS, tuned.weights)
        for file in (start, tuned_ini):
            file.unlink()


class Decode(_Decoding, frozen=True):
    source: Path
    weights: Path
    size: int
    context: Path | None = None

    def run(self, folder: Path, device: str) -> None:
        sentences, choice = sentences_of(self.source), DecoderChoice(self.moses, self.flags)
        best = []

        def hypotheses(decoder: Decoder) -> Iterator[Hypothesis]:
            for found in decoder.decode(sentences, read_weights(self.weights), self.size):
                best.append(" ".join(found[0].words) if found else "")
                yield from found

        with locked_until_done(folder / ".filtered", folder) as tables:
            work = WorkFolder(tables, None)
            ini = self.untuned_ini(_read(self.system), 0.0, bool(self.context))
            decoder = open_decoder(ini, sentences, work, choice, CHECKED)
            write_nbest(folder / NBEST, hypotheses(decoder))
        write_lines(folder / BEST, best)
