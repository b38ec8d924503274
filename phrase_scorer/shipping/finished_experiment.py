"""The systems of a finished experiment, and what it measured of them."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.moses import find_moses
from moses_bridge.evaluation.metrics import ERROR_RATES, METRIC_NAMES
from moses_bridge.io.json_files import read_json
from moses_bridge.io.reading import read_lines
from phrase_scorer.experiment.blueprints import SYSTEM, Blueprints, has_column
from phrase_scorer.experiment.manifest import STAGES, read_manifest
from phrase_scorer.experiment.steps.phrase_based import check_adopted
from phrase_scorer.experiment.steps.stage_files import CHECKED, DATA, SOURCE
from phrase_scorer.experiment.texts import DEV, TRAIN
from phrase_scorer.translators.blueprint import Blueprint

_IN_CONTEXT = "smt+context"


class FinishedExperiment:
    def __init__(self, folder: Path) -> None:
        manifest = read_manifest(folder)
        if not manifest.finished:
            cure = "Run its command again."
            raise InputError("this experiment has not finished", folder, cure=cure)
        self.settings, self._folder, self._stages = manifest.settings, folder, folder / STAGES
        self.blueprints = Blueprints(self.settings, self._stages.joinpath)

    def blueprint(self, system: str | None, *, with_moses: bool = False) -> Blueprint:
        """By default, of the best system on dev that has no column. Of equals, the simplest."""
        scores = self._dev_scores() if system != "hybrid" else {"hybrid": 0.0}
        system = system or max(
            (name for name in scores if not has_column(name)), key=scores.__getitem__
        )
        check_choice("system", system, scores)
        if system == _IN_CONTEXT:
            cure = "Use phrase-score --context with Moses, or choose another system."
            raise InputError(f"{system} needs new tables for each text", self._folder, cure=cure)
        if system == "neural":
            return replace(self.blueprints.of(self._data("choose.neural")["chosen"]), system=system)
        moses = self.settings.phrase_based.moses
        blueprint = self.blueprints.of(
            system, Path(find_moses(moses)) if moses and with_moses else None
        )
        if blueprint.decoder:
            check_adopted(self._stages / SYSTEM)
        return blueprint

    def facts(self, system: str) -> dict[str, str]:
        """What the card of an export says of the system's data and scores."""
        results = read_json(self._folder / "results.json", dict[str, Any])
        pairs = sum(1 for _ in read_lines(self._stages / f"text.{TRAIN}" / SOURCE, CHECKED))
        facts = {
            "Languages": f"{self.settings.source_lang} to {self.settings.target_lang}",
            "Training text": f"{pairs:,} pairs",
        }
        tests = ((f"Test set {name}", each) for name, each in results["tests"].items())
        for name, measured in [("Development set", results["dev"]), *tests]:
            scores = measured["systems"][system].items()
            shown = (f"{METRIC_NAMES.get(key, key)} {own['score']:.2f}" for key, own in scores)
            facts[name] = ", ".join([f"{measured['sentences']:,} sentences", *shown])
        metric = self.settings.metric
        return facts | {f"{METRIC_NAMES[metric]}'s signature": results["dev"]["signatures"][metric]}

    def _dev_scores(self) -> dict[str, float]:
        """Higher is better."""
        systems, metric = self._data(f"compare.{DEV}")["systems"], self.settings.metric
        sign = -1 if metric in ERROR_RATES else 1
        return {name: sign * scores[metric]["score"] for name, scores in systems.items()}

    def _data(self, stage: str) -> dict[str, Any]:
        return read_json(self._stages / stage / DATA, dict[str, Any])
