"""The systems of a finished experiment, and what it measured of them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.moses import find_moses
from moses_bridge.evaluation.metrics import METRIC_NAMES
from moses_bridge.io.json_files import paths_in, read_json
from moses_bridge.io.reading import read_lines
from moses_bridge.io.replacing import changed_result
from moses_bridge.io.work_folder import read_record
from moses_bridge.text.text_pipeline import PIPELINE
from moses_bridge.tuning.development_set import References
from phrase_scorer.experiment.manifest import STAGES, read_manifest
from phrase_scorer.experiment.steps.keeping import PAIRS_STAGE, TRAINING_PAIRS, check_features
from phrase_scorer.experiment.steps.phrase_based import check_adopted
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    DATA,
    SOURCE,
    objective_of,
    references_of,
    sentences_of,
)
from phrase_scorer.experiment.system_specs import (
    CORPUS,
    IN_CONTEXT,
    SYSTEM,
    SystemSpecs,
)
from phrase_scorer.experiment.texts import DEV, TRAIN
from phrase_scorer.experiment.verdict import ranking
from phrase_scorer.shipping.trimming import DevelopmentText
from phrase_scorer.translators.system_spec import SystemSpec


class FinishedExperiment:
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder)
        if not manifest.finished:
            cure = "Run its command again."
            raise InputError("this experiment has not finished", folder, cure=cure)
        self.settings, self._folder, self.stages = manifest.settings, folder, folder / STAGES
        self.specs = SystemSpecs(self.settings, self.stages.joinpath)

    def spec(self, system: str | None, *, with_moses: bool = False) -> SystemSpec:
        """By default, of the first system of the `ranking`."""
        system = system or self.ranking()[0]
        if system != "hybrid":
            check_choice("system", system, self._data(f"compare.{DEV}")["systems"])
        if system == IN_CONTEXT:
            cure = "Use phrase-score --context with Moses, or choose another system."
            raise InputError(f"{system} needs new tables for each text", self._folder, cure=cure)
        if system == "neural":
            return replace(self.spec(self._data("choose.neural")["chosen"]), system=system)
        spec, moses = self.specs.of(system), self.settings.phrase_based.moses
        if self.settings.kind != "tokens":
            spec = replace(spec, pipeline=self.stages / CORPUS / PIPELINE)
        if (self.stages / f"{PAIRS_STAGE}.json").exists():  # earlier releases kept no pairs
            spec = replace(spec, training_pairs=self.stages / PAIRS_STAGE / TRAINING_PAIRS)
        self.check_undamaged(paths_in(spec))
        if system == "hybrid":
            check_features(self.stages, self.settings)
        if spec.decoder:
            check_adopted(self.stages / SYSTEM)
            if moses and with_moses:
                spec = replace(spec, decoder=replace(spec.decoder, moses=Path(find_moses(moses))))
        return spec

    def ranking(self) -> list[str]:
        return ranking(self._data(f"compare.{DEV}"), self.settings.metric)

    def dev(self) -> DevelopmentText:
        self.check_undamaged([text := self.stages / f"text.{DEV}"])
        paths = references_of(text)  # those that 0.1.0 stored may hold bytes that are not UTF-8
        references = References.of(paths, list(map(sentences_of, paths)), CHECKED)
        objective = objective_of(text, self.settings.metric)
        return DevelopmentText(sentences_of(text / SOURCE), references, objective)

    def check_undamaged(self, paths: Iterable[Path]) -> None:
        """Refuse a changed file in any of the stages that hold these paths."""
        inside = (path for path in paths if path.is_relative_to(self.stages))
        for stage in sorted({path.relative_to(self.stages).parts[0] for path in inside}):
            record = read_record(self.stages / f"{stage}.json")
            if file := changed_result(self.stages / stage, record):
                cause = "this file of the experiment is damaged, or was changed"
                cure = "Restore it, or run the experiment's command again with --overwrite."
                raise InputError(cause, file, cure=cure)

    def facts(self, system: str) -> dict[str, str]:
        """What the card of an export says of the system's data and scores."""
        results = read_json(self._folder / "results.json", dict[str, Any])
        pairs = sum(1 for _ in read_lines(self.stages / f"text.{TRAIN}" / SOURCE, CHECKED))
        facts = {
            "Languages": f"{self.settings.source_lang} to {self.settings.target_lang}",
            "Training text": f"{pairs:,} pairs",
        }
        tests = ((f"Test set {name}", measured) for name, measured in results["tests"].items())
        for name, measured in [("Development set", results["dev"]), *tests]:
            scores = measured["systems"][system].items()
            shown = (f"{METRIC_NAMES.get(key, key)} {value['score']:.2f}" for key, value in scores)
            facts[name] = ", ".join([f"{measured['sentences']:,} sentences", *shown])
        metric = self.settings.metric
        return facts | {f"{METRIC_NAMES[metric]}'s signature": results["dev"]["signatures"][metric]}

    def _data(self, stage: str) -> dict[str, Any]:
        return read_json(self.stages / stage / DATA, dict[str, Any])
