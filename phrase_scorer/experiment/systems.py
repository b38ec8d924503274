"""Planning the stages that translate one text with every system, and that tune on the dev text.

A stage that works on a text has a name that ends with `.` and the text's key. Each runs one step of
a system over the lists of the stages before it, so that no search or scoring is done twice.
"""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.decoding.moses import find_moses
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.model_roles import RESCORED_BEAMS
from phrase_scorer.experiment.settings import Experiment
from phrase_scorer.experiment.steps.columns import ScoreColumn, ScoreContext
from phrase_scorer.experiment.steps.comparing import ChooseSystem, CompareSystems, CopyChosen
from phrase_scorer.experiment.steps.phrase_based import TuneDecoder
from phrase_scorer.experiment.steps.stage_files import BEST, DATA, INI, NBEST, SOURCE
from phrase_scorer.experiment.steps.translating import Translate, TuneReranking
from phrase_scorer.experiment.system_specs import (
    DISTILLED,
    DISTILLING,
    IN_CONTEXT,
    SYSTEM,
    SystemSpecs,
)
from phrase_scorer.experiment.texts import DEV, TRAIN
from phrase_scorer.translators.components import UNKNOWN_COUNT
from phrase_scorer.translators.system_spec import SystemSpec

URGENT = 1e10
"""The priority of the baseline: many stages need it, and its errors should show early."""


class SystemPlanner:
    """Adds the stages for the text `key`. `table`, if given, gets a neural column."""

    def __init__(self, plan: Plan, settings: Experiment, key: str, table: Path | None) -> None:
        self._plan, self._settings, self._key, self._table = plan, settings, key, table
        moses = settings.phrase_based.moses
        self._specs = SystemSpecs(settings, plan.output, Path(find_moses(moses)) if moses else None)
        self._text, self._source = plan.output(f"text.{key}"), plan.output(f"text.{key}", SOURCE)
        self.systems: dict[str, str] = {}
        """The stage whose output is each system's translation, in the order of the report."""
        self._runs: dict[str, list[Path]] = {}
        self._column_stages: dict[str, str] = {}

    def add_systems(self) -> None:
        self._add_decoding("smt")
        if self._table:
            self._add_columns(self._table)
        if self._settings.phrase_based.extra_source:
            self._column_stages[DISTILLED] = DISTILLING
            self._add_decoding(DISTILLED)
        scored = self._add_scoring("score.smt", "rescored", [self._list("smt")])
        self._add_ranking("rescored-average", scored)
        self._add_tuned_ranking("rescored", scored)
        self._add_neural_systems()
        self._add_comparison(self._add_hybrid(scored))

    def _add_columns(self, table: Path) -> None:
        """Add the systems of Cho's Table 1, and columns in context."""
        specs, system, column = self._specs, self._plan.output(SYSTEM), self._settings.column
        step = ScoreColumn(system, table, list(map(specs.model, column.models)), self._source)
        stage = self._plan.add(f"column.{self._key}", step)
        self._column_stages |= dict.fromkeys(("smt+rnn", "smt+rnn+cslm", "smt+rnn+cslm+unk"), stage)
        self._add_decoding("smt+rnn")
        if specs.roles.language_model:
            scored = self._add_scoring("score.cslm", "smt+rnn+cslm", [self._list("smt+rnn")])
            self._add_tuned_ranking("smt+rnn+cslm", scored, frozen=(UNKNOWN_COUNT,))
            self._add_tuned_ranking("smt+rnn+cslm+unk", scored)
        if column.context:
            context = ScoreContext(system, table, [specs.model(specs.roles.lead)], self._source)
            self._column_stages[IN_CONTEXT] = self._plan.add(f"context.{self._key}", context)
            self._add_decoding(IN_CONTEXT)

    def _add_neural_systems(self) -> None:
        roles, beam = self._specs.roles, self._settings.hybrid.beam
        for system in roles.neural_systems:
            self.systems[system] = self._add(f"search.{system}", self._spec(system), beam)
        names = list(roles.neural_systems)
        if self._settings.hybrid.rescore_beams:
            beams = list(map(self._list, roles.rescored_beams))
            pool = self._add_scoring("score.beams", RESCORED_BEAMS, beams)
            self._add_tuned_ranking(RESCORED_BEAMS, pool)
            names.append(RESCORED_BEAMS)
        outputs = {name: self._plan.output(self.systems[name], BEST) for name in names}
        if self._key == DEV:
            choosing = ChooseSystem(outputs, self._text, self._settings.metric)
            self._plan.add("choose.neural", choosing)
        copying = CopyChosen(outputs, self._plan.output("choose.neural", DATA))
        self.systems["neural"] = self._plan.add(f"neural.{self._key}", copying)

    def _add_hybrid(self, scored: Path) -> Path:
        """Returns its pool. A test set is translated from start to end, as a user's text is."""
        if self._key != DEV:
            self.systems["hybrid"] = self._add(
                "translate.hybrid", self._spec("hybrid"), MOST_TRANSLATIONS
            )
            return self._list("hybrid")
        roles = self._specs.roles
        beams = map(self._list, [*roles.proposers, *roles.pretrained])
        pool = self._add_scoring("score.hybrid", "hybrid", [scored, *beams])
        self._add_tuned_ranking("hybrid", pool)
        return pool

    def _add_comparison(self, pool: Path) -> None:
        output, settings = self._plan.output, self._settings
        step = CompareSystems(
            text=self._text,
            train=output(f"text.{TRAIN}"),
            systems={name: output(stage, BEST) for name, stage in self.systems.items()},
            runs=self._runs,
            lists={"smt": self._list("smt"), "hybrid": pool},
            seed=settings.seed,
            metrics=settings.metrics,
            metric=settings.metric,
        )
        self._plan.add(f"compare.{self._key}", step)

    def _add_decoding(self, system: str) -> None:
        """Tune and decode once per tuning seed. Extra runs show the spread on the test sets."""
        spec, settings, weights = self._spec(system), self._settings, self._specs.weights
        assert spec.decoder
        for run in range(settings.tuning.runs):
            suffix = f".run{run + 1}" if run else ""
            if self._key == DEV:
                step = TuneDecoder(
                    decoder=replace(spec.decoder, weights=None, depth=settings.tuning.nbest),
                    folders=self._folders(spec),
                    source=self._source_of(spec),
                    text=self._text,
                    baseline=None if system == "smt" else weights(f"smt{suffix}"),
                    method=settings.tuning.method,
                    rounds=settings.tuning.rounds,
                    seed=settings.seed + run,
                    metric=settings.metric,
                )
                self._plan.add(f"tune.{system}{suffix}", step, URGENT if system == "smt" else 0)
            if not run or self._key != DEV:
                tuned = replace(
                    spec, decoder=replace(spec.decoder, weights=weights(system + suffix))
                )
                size = None if run or system in (IN_CONTEXT, DISTILLED) else spec.decoder.depth
                stage = self._add(f"decode.{system}{suffix}", tuned, size)
                self.systems.setdefault(system, stage)
                self._runs.setdefault(system, []).append(self._plan.output(stage, BEST))

    def _add_scoring(self, name: str, system: str, inputs: Sequence[Path]) -> Path:
        """The lists that the system's last weights will rank, with all of their features."""
        stage = self._add(name, self._spec(system).with_weights(None), MOST_TRANSLATIONS, inputs)
        return self._plan.output(stage, NBEST)

    def _add_tuned_ranking(self, system: str, scored: Path, frozen: tuple[str, ...] = ()) -> None:
        """Tune only on the dev text. Every other text reads the weights that were found there."""
        if self._key == DEV:
            spec, settings = self._spec(system).with_weights(None), self._settings
            search = settings.tuning.method, frozen, settings.seed, settings.metric
            self._plan.add(f"tune.{system}", TuneReranking(spec, scored, self._text, *search))
        self._add_ranking(system, scored)

    def _add_ranking(self, system: str, scored: Path) -> None:
        self.systems[system] = self._add(f"rerank.{system}", self._spec(system), None, [scored])

    def _add(
        self, name: str, spec: SystemSpec, size: int | None, inputs: Sequence[Path] = ()
    ) -> str:
        step = Translate(spec, self._source_of(spec), size, list(inputs), self._folders(spec))
        return self._plan.add(f"{name}.{self._key}", step)

    def _spec(self, system: str) -> SystemSpec:
        """A system with a column loads the table that was scored for this text."""
        spec = self._specs.of(system)
        if spec.decoder and (stage := self._column_stages.get(system)):
            return replace(spec, decoder=replace(spec.decoder, ini=self._plan.output(stage, INI)))
        return spec

    def _folders(self, spec: SystemSpec) -> list[Path]:
        stages = filter(None, (SYSTEM, self._column_stages.get(spec.system)))
        return list(map(self._plan.output, stages)) if spec.decoder else []

    def _source_of(self, spec: SystemSpec) -> Path:
        if spec.system == IN_CONTEXT:
            return self._plan.output(self._column_stages[IN_CONTEXT], SOURCE)
        return self._source

    def _list(self, system: str) -> Path:
        return self._plan.output(self.systems[system], NBEST)
