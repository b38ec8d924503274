"""Planning the stages that translate one text with every system, and that tune on the dev text.

A stage that works on a text has a name that ends with `.` and the text's key.
"""

from collections.abc import Iterable
from pathlib import Path

from moses_bridge.decoding.moses import find_moses
from phrase_scorer.experiment.engine.plan import Plan, Step
from phrase_scorer.experiment.model_roles import RESCORED_BEAMS, ModelRoles
from phrase_scorer.experiment.settings import Experiment, label_of
from phrase_scorer.experiment.steps.comparing import ChooseSystem, CompareSystems, CopyChosen
from phrase_scorer.experiment.steps.hybrid import MergeBeams, MergeLists, RunTranslator, TuneHybrid
from phrase_scorer.experiment.steps.neural import ScoreColumn, SearchBeams
from phrase_scorer.experiment.steps.phrase_based import Decode, ScoreContext, TuneDecoder
from phrase_scorer.experiment.steps.rescoring import AddScores, Rerank, TuneOnList
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    DATA,
    MODEL,
    NBEST,
    ORIGINAL,
    SOURCE,
    TABLE,
    WEIGHTS,
)
from phrase_scorer.experiment.system_specs import COLUMN_LIST_SIZE, SYSTEM, SystemSpecs
from phrase_scorer.experiment.texts import DEV, TRAIN
from phrase_scorer.translators.components import UNKNOWN_COUNT

URGENT = 1e10
"""The priority of the baseline: many stages need it, and its errors should show early."""


class SystemPlanner:
    """Adds the stages for the text `key`. `table`, if given, gets a neural column."""

    def __init__(self, plan: Plan, settings: Experiment, key: str, table: Path | None) -> None:
        self._plan, self._settings, self._key, self._table = plan, settings, key, table
        self._roles = ModelRoles(settings)
        self._specs = SystemSpecs(settings, plan.output)
        self._text, self._source = plan.output(f"text.{key}"), plan.output(f"text.{key}", SOURCE)
        self._tuning = self._text, settings.tuning.method, settings.seed, settings.metric
        self.systems: dict[str, str] = {}
        """The stage whose output is each system's translation, in the order of the report."""
        self._runs: dict[str, list[Path]] = {}
        self._pool = plan.output(f"score.hybrid.{key}", NBEST)
        moses = settings.phrase_based.moses
        self._moses = Path(find_moses(moses)) if moses else None

    def add_systems(self) -> None:
        self._add_decoding("smt", self._settings.phrase_based.nbest, None)
        if self._table:
            self._add_column(self._table)
        if self._table and self._settings.column.context is True:
            self._add_context(self._table)
        self._add_rescoring()
        self._add_neural_systems()
        if self._key != DEV and self._settings.hybrid.resident is True:
            self._add_translator()
        else:
            self._add_hybrid()

    def add_comparison(self) -> None:
        output, settings = self._plan.output, self._settings
        systems = {name: output(stage, BEST) for name, stage in self.systems.items()}
        lists = {"smt": self._list("smt"), "hybrid": self._pool}
        figures = (
            systems,
            self._runs,
            lists,
            settings.seed,
            settings.metrics or None,
            settings.metric,
        )
        self._add("compare", CompareSystems(self._text, output(f"text.{TRAIN}"), *figures))

    def _add_decoding(
        self, system: str, size: int, scored: Path | None, context: str | None = None
    ) -> None:
        """Tune and decode once per tuning seed. Extra runs show the spread on the test sets.

        `context` is the stage that made `scored` and marked the text, if one did.
        """
        settings, table = self._settings, self._table if scored else None
        flags = settings.phrase_based.decoder_flags
        decoder = self._plan.output(SYSTEM), table, scored, self._moses, flags
        marked = self._plan.output(context) if context else None
        source = self._plan.output(context, SOURCE) if context else self._source
        for run in range(settings.tuning.runs):
            suffix = f".run{run + 1}" if run else ""
            name, baseline = system + suffix, None
            if scored and settings.tuning.from_baseline is True:
                baseline = self._weights(f"smt{suffix}")
            tuning = self._text, settings.tuning.method, settings.seed + run, settings.tuning.rounds
            tuner = TuneDecoder(
                *decoder, *tuning, baseline, marked, settings.metric, settings.tuning.nbest
            )
            weights = self._add_tuning(name, tuner)
            if not run or self._key != DEV:
                step = Decode(*decoder, source, weights, 1 if run else size, marked)
                stage = self._add(f"decode.{name}", step)
                self.systems.setdefault(system, stage)
                self._runs.setdefault(system, []).append(self._plan.output(stage, BEST))

    def _add_column(self, table: Path) -> None:
        """Add the systems of Cho's Table 1. Only the last tunes the unknown-word count's weight."""
        models = list(map(self._model, self._settings.column.models))
        column = self._add("column", ScoreColumn(table, models, self._source))
        size = min(self._settings.phrase_based.nbest, COLUMN_LIST_SIZE)
        self._add_decoding("smt+rnn", size, self._plan.output(column, TABLE))
        if name := self._roles.language_model:
            step = AddScores(self._list("smt+rnn"), self._source, self._labelled([name]), True)
            scored, start = self._add_list("score.cslm", step), self._weights("smt+rnn")
            for system, frozen in (("smt+rnn+cslm", [UNKNOWN_COUNT]), ("smt+rnn+cslm+unk", [])):
                weights = self._add_tuning(system, TuneOnList(scored, start, frozen, *self._tuning))
                self._add_reranking(system, Rerank(scored, self._text, weights))

    def _add_context(self, table: Path) -> None:
        step = ScoreContext(
            self._plan.output(SYSTEM), table, self._model(self._roles.lead), self._source
        )
        stage = self._add("context", step)
        self._add_decoding("smt+context", 1, self._plan.output(stage, TABLE), stage)

    def _add_rescoring(self) -> None:
        lead, start = self._roles.lead, self._weights("smt")
        step = AddScores(self._list("smt"), self._source, self._labelled([lead]))
        scored = self._add_list("score.smt", step)
        averaging = Rerank(scored, self._text, start, label=label_of(lead))
        self._add_reranking("rescored-average", averaging)
        weights = self._add_tuning("rescored", TuneOnList(scored, start, [], *self._tuning))
        self._add_reranking("rescored", Rerank(scored, self._text, weights, keep_list=True))

    def _add_neural_systems(self) -> None:
        outputs, beam = {}, self._settings.hybrid.beam
        for system, members in self._roles.neural_systems.items():
            step = SearchBeams(list(map(self._model, members)), self._source, beam)
            self.systems[system] = self._add(f"search.{system}", step)
            outputs[system] = self._plan.output(self.systems[system], BEST)
        if self._settings.hybrid.rescore_beams:
            self._add_rescored_beams()
            outputs[RESCORED_BEAMS] = self._plan.output(self.systems[RESCORED_BEAMS], BEST)
        if self._key == DEV:
            self._plan.add(
                "choose.neural", ChooseSystem(outputs, self._text, self._settings.metric)
            )
        choice = self._plan.output("choose.neural", DATA)
        self.systems["neural"] = self._add("neural", CopyChosen(outputs, choice))

    def _add_rescored_beams(self) -> None:
        beams = list(map(self._list, self._roles.rescored_beams))
        merged = self._add_list("merge.beams", MergeBeams(self._source, beams))
        step = AddScores(merged, self._source, self._labelled(self._settings.models))
        scored = self._add_list("score.beams", step)
        weights = self._add_tuning(RESCORED_BEAMS, TuneHybrid(scored, *self._tuning))
        self._add_reranking(RESCORED_BEAMS, Rerank(scored, self._text, weights))

    def _add_translator(self) -> None:
        spec = self._specs.of("hybrid", self._moses)
        source = self._plan.output(f"text.{self._key}", ORIGINAL if spec.pipeline else SOURCE)
        step = RunTranslator(spec, self._plan.output(SYSTEM), source)
        self.systems["hybrid"] = self._add("translate.hybrid", step)
        self._pool = self._list("hybrid")

    def _add_hybrid(self) -> None:
        """Tuning needs the pool as a file, which can be made from the lists of earlier stages."""
        settings, system = self._settings, self._plan.output(SYSTEM)
        smt, rescored = self._list("smt"), self._list("rescored")
        beams = list(map(self._list, self._roles.proposers))
        theirs = list(map(self._list, self._roles.pretrained)) or None
        size, has_score = settings.hybrid.candidates, settings.hybrid.rescored_score is True
        merging = MergeLists(self._source, smt, rescored, beams, size, theirs, has_score)
        merged = self._add_list("merge", merging)
        models, features = (
            self._labelled(settings.networks),
            self._specs.further_features() or None,
        )
        step = AddScores(merged, self._source, models, system=system, features=features)
        scored = self._add_list("score.hybrid", step)
        labels = list(map(label_of, settings.partners)) or None
        weights = self._add_tuning("hybrid", TuneHybrid(scored, *self._tuning, labels))
        self._add_reranking("hybrid", Rerank(scored, self._text, weights))

    def _add(self, name: str, step: Step) -> str:
        return self._plan.add(f"{name}.{self._key}", step)

    def _add_list(self, name: str, step: Step) -> Path:
        return self._plan.output(self._add(name, step), NBEST)

    def _add_reranking(self, system: str, step: Rerank) -> None:
        self.systems[system] = self._add(f"rerank.{system}", step)

    def _add_tuning(self, system: str, step: Step) -> Path:
        """Tune only on the dev text. Every other text reads the weights that were found there."""
        if self._key == DEV:
            self._plan.add(f"tune.{system}", step, URGENT if system == "smt" else 0)
        return self._weights(system)

    def _weights(self, system: str) -> Path:
        return self._plan.output(f"tune.{system}", WEIGHTS)

    def _list(self, system: str) -> Path:
        return self._plan.output(self.systems[system], NBEST)

    def _model(self, name: str) -> Path:
        return self._plan.output(f"model.{name}", MODEL)

    def _labelled(self, models: Iterable[str]) -> dict[str, Path]:
        return {label_of(name): self._model(name) for name in models}
