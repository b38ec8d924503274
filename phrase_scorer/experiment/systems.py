"""The stages that train and tune the systems, and those that apply them to a text."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from phrase_scorer.experiment.engine.stage import Output, Stage
from phrase_scorer.experiment.settings import Experiment, label_of
from phrase_scorer.experiment.steps import combination, neural, phrase_based, rescoring
from phrase_scorer.experiment.steps import comparing as scores
from phrase_scorer.experiment.steps.stage_files import BEST, DATA, NBEST, SOURCE, WEIGHTS
from phrase_scorer.experiment.texts import DEV
from phrase_scorer.models.presets import sentence_recipe

SYSTEM = Output("system")
WITH_CSLM, WITH_UNKNOWNS = "smt+rnn+cslm", "smt+rnn+cslm+unk"
URGENT = 1e10
"""The priority of the baseline: much waits for it, and a fault in it should show at once."""
_COLUMN_LIST_SIZE = 100


def text_of(key: str, file: str = "") -> Output:
    return Output(f"text.{key}", file)


def model_of(name: str) -> Output:
    return Output(f"model.{name}", neural.MODEL)


def weights_of(system: str) -> Output:
    return Output(f"tune.{system}", WEIGHTS)


@dataclass
class Plan:
    """Collects stages. The name of each one that works on a text ends with `.` and its key.

    `moses` is the decoder, and `table` the text table that gets the column.
    """

    settings: Experiment
    device: str
    moses: Path | None
    table: Output | Path | None = None
    stages: dict[str, Stage] = field(default_factory=dict)

    def add(
        self, name: str, function: Callable[..., None], priority: float = 0, /, **arguments: object
    ) -> Stage:
        runtime = {"device": arguments.pop("device")} if "device" in arguments else {}
        stage = Stage(name, function, arguments, runtime, priority)
        return self.stages.setdefault(name, stage)

    def ancestry(self, stage: Stage) -> set[str]:
        """The names of the stage and of all that it needs."""
        names, unseen = set(), [stage.name]
        while unseen:
            names.add(name := unseen.pop())
            unseen += self.stages[name].needs - names
        return names

    @property
    def lead(self) -> str:
        """The model that rescores the deep lists: the first with attention, if any has it."""
        models = self.settings.models
        forward = [name for name, m in models.items() if m.translates and not m.right_to_left]
        return min(forward, key=lambda name: not models[name].attends)

    @property
    def neural_systems(self) -> dict[str, list[str]]:
        """Each pure neural system's models. The ensemble is the lead and those like it."""
        models = self.settings.models
        systems = {name: [name] for name, model in models.items() if model.translates}

        def kind(name: str) -> object:
            model = models[name]
            vocabulary = sentence_recipe(
                model.architecture, model.preset, model.settings
            ).vocabulary
            return model.attends, model.right_to_left, vocabulary

        alike = [name for name in systems if kind(name) == kind(self.lead)]
        return systems | ({"ensemble": alike} if len(alike) > 1 else {})

    @property
    def cslm(self) -> str | None:
        models = self.settings.models.items()
        return next((name for name, model in models if model.architecture == "cslm"), None)

    def _decoder(self, system: str, key: str) -> dict[str, object]:
        scored = None
        if system != "smt":
            models = list(map(model_of, self.settings.column.models))
            inputs = {"table": self.table, "models": models, "source": text_of(key, SOURCE)}
            column = self.add(f"column.{key}", neural.score_column, **inputs, device=self.device)
            scored = column / phrase_based.TABLE
        return {
            "system": SYSTEM,
            "table": self.table if scored else None,
            "scored": scored,
            "moses": self.moses,
            "flags": self.settings.phrase_based.decoder_flags,
        }

    def decode(self, system: str, key: str, run: int = 0) -> Stage:
        """`smt` or `smt+rnn`. Runs after the first differ in their tuning seed."""
        settings, name = self.settings, f"{system}.run{run + 1}" if run else system
        tuning = {**self._tuning(run), "rounds": settings.tuning.rounds}
        priority = URGENT if name == "smt" else 0
        self.add(
            f"tune.{name}", phrase_based.tune, priority, **self._decoder(system, DEV), **tuning
        )
        size = settings.phrase_based.nbest
        if system != "smt":
            size = min(size, _COLUMN_LIST_SIZE)
        return self.add(
            f"decode.{name}.{key}",
            phrase_based.decode,
            **self._decoder(system, key),
            source=text_of(key, SOURCE),
            weights=weights_of(name),
            size=1 if run else size,
        )

    def _tuning(self, run: int = 0) -> dict[str, object]:
        settings = self.settings
        return {"text": text_of(DEV), "method": settings.tuning.method, "seed": settings.seed + run}

    def _scored(
        self, name: str, key: str, nbest: Stage, models: list[str], **extras: object
    ) -> Stage:
        return self.add(
            f"score.{name}.{key}",
            rescoring.add_scores,
            nbest=nbest / NBEST,
            source=text_of(key, SOURCE),
            models={label_of(model): model_of(model) for model in models},
            device=self.device,
            **extras,
        )

    def _rerank(self, system: str, key: str, scored: Stage, **extras: object) -> Stage:
        inputs = {"nbest": scored / NBEST, "text": text_of(key), "weights": weights_of(system)}
        return self.add(f"rerank.{system}.{key}", rescoring.rerank, **inputs, **extras)

    def _tune_on_list(self, system: str, scored: Stage, base: str, frozen: list[str]) -> None:
        inputs = {"nbest": scored / NBEST, "start": weights_of(base), "frozen": frozen}
        self.add(f"tune.{system}", rescoring.tune, **inputs, **self._tuning())

    def with_cslm(self, system: str, key: str, cslm: str) -> Stage:
        """The last two rows of Cho's Table 1, which differ in the unknown-word count."""

        def scored(key: str) -> Stage:
            decoded = self.decode("smt+rnn", key)
            return self._scored("cslm", key, decoded, [cslm], unknown_count=True)

        frozen = [rescoring.UNKNOWN_COUNT] if system == WITH_CSLM else []
        self._tune_on_list(system, scored(DEV), "smt+rnn", frozen)
        return self._rerank(system, key, scored(key))

    def _deep_list(self, key: str) -> Stage:
        return self._scored("smt", key, self.decode("smt", key), [self.lead])

    def rescored(self, key: str) -> Stage:
        self._tune_on_list("rescored", self._deep_list(DEV), "smt", [])
        return self._rerank("rescored", key, self._deep_list(key), keep_list=True)

    def averaged(self, key: str) -> Stage:
        inputs = {"nbest": self._deep_list(key) / NBEST, "text": text_of(key)}
        label = label_of(self.lead)
        weights = weights_of("smt")
        name = f"rerank.rescored-average.{key}"
        return self.add(name, rescoring.average, **inputs, weights=weights, label=label)

    def search(self, system: str, key: str) -> Stage:
        return self.add(
            f"search.{system}.{key}",
            neural.search,
            models=list(map(model_of, self.neural_systems[system])),
            source=text_of(key, SOURCE),
            beam=self.settings.hybrid.beam,
            device=self.device,
        )

    def neural(self, key: str) -> Stage:
        def outputs(key: str) -> Mapping[str, Output]:
            return {system: self.search(system, key) / BEST for system in self.neural_systems}

        choice = self.add("choose.neural", scores.choose, outputs=outputs(DEV), text=text_of(DEV))
        return self.add(
            f"neural.{key}", scores.copy_chosen, outputs=outputs(key), choice=choice / DATA
        )

    def candidates(self, key: str) -> Stage:
        """The hybrid's pool, scored by every model. Fixed-vector models are too weak to propose."""
        models = self.settings.models
        proposers = [
            system
            for system, members in self.neural_systems.items()
            if models[members[0]].attends == models[self.lead].attends
        ]
        merged = self.add(
            f"merge.{key}",
            combination.merge,
            source=text_of(key, SOURCE),
            smt=self.decode("smt", key) / NBEST,
            rescored=self.rescored(key) / NBEST,
            neural=[self.search(system, key) / NBEST for system in proposers],
            size=self.settings.hybrid.candidates,
        )
        return self._scored("hybrid", key, merged, list(models), system=SYSTEM)

    def hybrid(self, key: str) -> Stage:
        nbest = self.candidates(DEV) / NBEST
        self.add("tune.hybrid", combination.tune, nbest=nbest, **self._tuning())
        return self._rerank("hybrid", key, self.candidates(key))

    def systems(self, key: str) -> dict[str, Stage]:
        """The stage that translates the text `key`, for each system in the report's order."""
        systems = {"smt": self.decode("smt", key)}
        if self.settings.column.models:
            systems["smt+rnn"] = self.decode("smt+rnn", key)
            if cslm := self.cslm:
                systems |= {n: self.with_cslm(n, key, cslm) for n in (WITH_CSLM, WITH_UNKNOWNS)}
        systems |= {"rescored-average": self.averaged(key), "rescored": self.rescored(key)}
        systems |= {system: self.search(system, key) for system in self.neural_systems}
        return systems | {"neural": self.neural(key), "hybrid": self.hybrid(key)}
