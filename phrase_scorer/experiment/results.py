"""Gathering what the stages found into `outputs/`, `results.json` and `report.html`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.json_files import read_json, write_json
from moses_bridge.io.work_folder import WorkRecord
from moses_bridge.io.writing import write_bytes
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.lineup import Lineup
from phrase_scorer.experiment.manifest import FORMAT
from phrase_scorer.experiment.preparation import Translations
from phrase_scorer.experiment.provenance import seeds, versions
from phrase_scorer.experiment.settings import PHRASE_MODEL, Experiment, label_of
from phrase_scorer.experiment.steps.comparing import restored_name
from phrase_scorer.experiment.steps.stage_files import BEST, DATA, MODEL, WEIGHTS, read_data
from phrase_scorer.experiment.texts import DEV, name_of
from phrase_scorer.report.pages import write_report
from phrase_scorer.training.checkpoint import read_curve

Results = dict[str, Any]


def write_results(
    plan: Plan,
    settings: Experiment,
    translations: Translations,
    sets: list[dict[str, Any]],
    folder: Path,
) -> Results:
    def data(stage: str) -> Any:
        return read_data(plan.output(stage, DATA)) if stage in plan.stages else None

    tests, lineup = {k: name_of(k) for k in translations if k != DEV}, Lineup(settings)
    first_test = next(iter(tests))
    systems = translations[first_test]
    models = [name for name in (*settings.models, PHRASE_MODEL) if f"model.{name}" in plan.stages]
    curves = {name: read_curve(plan.output(f"model.{name}", MODEL)) for name in models}
    seconds = {name: read_json(plan.record_file(name), WorkRecord).seconds for name in plan.stages}
    costed = {**systems, "neural": systems[data("choose.neural")["chosen"]]}
    results = {
        "format": FORMAT,
        "settings": settings,
        "data": sets,
        "seeds": seeds(plan, settings),
        "versions": versions(plan, settings),
        "dev": data(f"compare.{DEV}"),
        "tests": {name: data(f"compare.{key}") for key, name in tests.items()},
        "choices": {
            "rescored": lineup.lead,
            "ensemble": lineup.neural_systems.get("ensemble", []),
            "neural": data("choose.neural"),
            "hybrid": data("tune.hybrid"),
        },
        "weights": {
            name: dict(read_weights(plan.output(f"tune.{name}", WEIGHTS)))
            for name in systems
            if f"tune.{name}" in plan.stages
        },
        "timing": {
            "systems": {n: _cost(plan.ancestry(s), first_test, seconds) for n, s in costed.items()},
            "stages": seconds,
            "learning_curves": curves,
        },
    }
    outputs = {
        f"{system}.{name}.txt": plan.output(stage, BEST)
        if settings.kind == "tokens"
        else plan.output(f"compare.{key}", restored_name(system))
        for key, name in tests.items()
        for system, stage in translations[key].items()
    }
    _copy_outputs(outputs, folder / "outputs", _earlier_outputs(folder / "results.json"))
    write_json(folder / "results.json", results)
    results = read_data(folder / "results.json")
    maps, phrases = data("inspect.attention"), data("inspect.phrases")
    write_report(
        folder / "report.html", results, list(map(label_of, settings.networks)), maps, phrases
    )
    return results


def _cost(stages: set[str], key: str, seconds: Mapping[str, float]) -> dict[str, float]:
    """A system's CPU seconds: to train and tune it, and to translate the text `key`."""
    translating = sum(seconds[name] for name in stages if name.endswith(f".{key}"))
    return {"training": sum(seconds[n] for n in stages) - translating, "translating": translating}


def _earlier_outputs(results: Path) -> list[str]:
    try:
        tests = read_data(results)["tests"]
        return [f"{system}.{name}.txt" for name in tests for system in tests[name]["systems"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _copy_outputs(outputs: Mapping[str, Path], folder: Path, earlier: list[str]) -> None:
    """Copy the translations into `folder`, and delete the `earlier` ones that are now obsolete."""
    folder.mkdir(exist_ok=True)
    for name, path in outputs.items():
        write_bytes(folder / name, path.read_bytes())
    for file in list(folder.iterdir()):
        if file.name in earlier and file.name not in outputs:
            file.unlink()
