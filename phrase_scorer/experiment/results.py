"""Gathering what the stages found into `outputs/`, `results.json` and `report.html`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.writing import atomic_binary
from phrase_scorer.experiment.engine.runner import Runner
from phrase_scorer.experiment.engine.stage import Output, Record, Stage
from phrase_scorer.experiment.manifest import FORMAT
from phrase_scorer.experiment.settings import PHRASE_MODEL
from phrase_scorer.experiment.steps.stage_files import BEST, DATA, read_data
from phrase_scorer.experiment.systems import Plan, model_of, weights_of
from phrase_scorer.experiment.texts import DEV, name_of
from phrase_scorer.models.storage import write_json
from phrase_scorer.report.pages import write_report
from phrase_scorer.training.checkpoint import read_curve

Results = dict[str, Any]


def publish(plan: Plan, keys: list[str], runner: Runner, folder: Path) -> Results:
    def data(stage: str) -> Any:
        return read_data(runner.path(Output(stage, DATA))) if stage in plan.stages else None

    tests = {key: name_of(key) for key in keys if key != DEV}
    systems = plan.systems(keys[1])
    models = [m for m in (*plan.settings.models, PHRASE_MODEL) if model_of(m).stage in plan.stages]
    curves = {name: read_curve(runner.path(model_of(name))) for name in models}
    seconds = {name: _seconds(runner, stage) for name, stage in plan.stages.items()}
    for name, curve in curves.items():  # a curve also counts the time before an interruption
        stage = model_of(name).stage
        seconds[stage] = max(seconds[stage], curve[-1].seconds)
    results = {
        "format": FORMAT,
        "settings": plan.settings,
        "dev": data(f"compare.{DEV}"),
        "tests": {name: data(f"compare.{key}") for key, name in tests.items()},
        "choices": {
            "rescored": plan.lead,
            "ensemble": plan.neural_systems.get("ensemble", []),
            "neural": data("choose.neural"),
            "hybrid": data("tune.hybrid"),
        },
        "weights": {
            name: dict(read_weights(runner.path(weights_of(name))))
            for name in systems
            if weights_of(name).stage in plan.stages
        },
        "timing": {
            "systems": _costs(plan, systems, keys[1], seconds, data("choose.neural")["chosen"]),
            "stages": seconds,
            "learning_curves": curves,
        },
    }
    outputs = {
        f"{system}.{name}.txt": runner.path(stage / BEST)
        for key, name in tests.items()
        for system, stage in plan.systems(key).items()
    }
    _copy_outputs(outputs, folder / "outputs", _earlier_outputs(folder / "results.json"))
    write_json(folder / "results.json", results)
    results = read_data(folder / "results.json")
    write_report(
        folder / "report.html", results, data("inspect.attention"), data("inspect.phrases")
    )
    return results


def _seconds(runner: Runner, stage: Stage) -> float:
    record = Record.read(runner.path(stage.folder))
    return record.seconds if record else 0.0


def _costs(
    plan: Plan, systems: Mapping[str, Stage], key: str, seconds: Mapping[str, float], neural: str
) -> dict[str, dict[str, float]]:
    """Each system's seconds on one core: to train and tune it, and to translate the text `key`."""
    costs = {}
    for system, stage in systems.items():
        needed = plan.ancestry(systems[neural] if system == "neural" else stage)
        translating = sum(seconds[name] for name in needed if name.endswith(f".{key}"))
        training = sum(seconds[name] for name in needed) - translating
        costs[system] = {"training": training, "translating": translating}
    return costs


def _earlier_outputs(results: Path) -> list[str]:
    try:
        tests = read_data(results)["tests"]
        return [f"{system}.{name}.txt" for name in tests for system in tests[name]["systems"]]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def _copy_outputs(outputs: Mapping[str, Path], folder: Path, earlier: list[str]) -> None:
    """Outputs of systems and tests that are gone are removed; the user's own files are not."""
    folder.mkdir(exist_ok=True)
    for name, path in outputs.items():
        with atomic_binary(folder / name) as stream:
            stream.write(path.read_bytes())
    for file in list(folder.iterdir()):
        if file.name in earlier and file.name not in outputs:
            file.unlink()
