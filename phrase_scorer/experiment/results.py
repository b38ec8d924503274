"""Gathering what the stages found into `outputs/`, `results.json` and `report.html`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.json_files import holds_json, read_json, write_json
from moses_bridge.io.replacing import OUTPUTS_RECORD, record_outputs, unchanged_outputs
from moses_bridge.io.work_folder import WorkRecord, checksum
from moses_bridge.io.writing import write_bytes
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.manifest import MANIFEST, STAGES
from phrase_scorer.experiment.model_roles import ModelRoles
from phrase_scorer.experiment.preparation import Translations
from phrase_scorer.experiment.provenance import seeds, versions
from phrase_scorer.experiment.settings import PHRASE_MODEL, Experiment, label_of
from phrase_scorer.experiment.steps.comparing import restored_name
from phrase_scorer.experiment.steps.stage_files import BEST, DATA, MODEL, WEIGHTS, read_data
from phrase_scorer.experiment.texts import DEV, name_of
from phrase_scorer.report.pages import write_report
from phrase_scorer.training.training_folder import read_curve

Results = dict[str, Any]

_FORMAT = 1
RESULTS, _REPORT, _OUTPUTS = "results.json", "report.html", "outputs"
RESULTS_JOB = "experiment"
"""Every run in a folder counts as one job for these files, which follow from its stages."""


def result_files(folder: Path, translations: Translations) -> list[Path]:
    tests = translations.keys() - {DEV}
    outputs = (_output(folder, system, key) for key in tests for system in translations[key])
    return [folder / RESULTS, folder / _REPORT, *sorted(outputs)]


def adopt_results(folder: Path) -> None:
    """Give a record to a folder from before there were records. Edited translations stay out."""
    if (folder / OUTPUTS_RECORD).exists() or not holds_json(folder / MANIFEST):
        return
    made = set(map(checksum, folder.glob(f"{STAGES}/*/*.txt")))
    files = [file for file in folder.glob(f"{_OUTPUTS}/*.txt") if checksum(file) in made]
    files += filter(Path.is_file, (folder / name for name in (MANIFEST, RESULTS, _REPORT)))
    record_outputs({file: file for file in files}, RESULTS_JOB, folder)


def _output(folder: Path, system: str, key: str) -> Path:
    return folder / _OUTPUTS / f"{system}.{name_of(key)}.txt"


def write_results(
    plan: Plan,
    settings: Experiment,
    translations: Translations,
    sets: list[dict[str, Any]],
    folder: Path,
) -> Results:
    def data(stage: str) -> Any:
        return read_data(plan.output(stage, DATA)) if stage in plan.stages else None

    tests, roles = {k: name_of(k) for k in translations if k != DEV}, ModelRoles(settings)
    first_test = next(iter(tests))
    systems = translations[first_test]
    trained = (*settings.models, *settings.adapted.values(), PHRASE_MODEL)
    models = [name for name in trained if f"model.{name}" in plan.stages]
    curves = {name: read_curve(plan.output(f"model.{name}", MODEL)) for name in models}
    seconds = {name: read_json(plan.record_file(name), WorkRecord).seconds for name in plan.stages}
    costed = {**systems, "neural": systems[data("choose.neural")["chosen"]]}
    results = {
        "format": _FORMAT,
        "settings": settings,
        "data": sets,
        "seeds": seeds(plan, settings),
        "versions": versions(plan, settings),
        "dev": data(f"compare.{DEV}"),
        "tests": {name: data(f"compare.{key}") for key, name in tests.items()},
        "choices": {
            "rescored": roles.lead,
            "ensemble": roles.neural_systems.get("ensemble", []),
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
        _output(folder, system, key): plan.output(stage, BEST)
        if settings.kind == "tokens"
        else plan.output(f"compare.{key}", restored_name(system))
        for key in tests
        for system, stage in translations[key].items()
    }
    _copy_outputs(outputs, folder)
    write_json(folder / RESULTS, results)
    results = read_data(folder / RESULTS)
    maps, phrases = data("inspect.attention"), data("inspect.phrases")
    write_report(folder / _REPORT, results, list(map(label_of, settings.networks)), maps, phrases)
    return results


def _cost(stages: set[str], key: str, seconds: Mapping[str, float]) -> dict[str, float]:
    """A system's CPU seconds: to train and tune it, and to translate the text `key`."""
    translating = sum(seconds[name] for name in stages if name.endswith(f".{key}"))
    return {"training": sum(seconds[n] for n in stages) - translating, "translating": translating}


def _copy_outputs(outputs: Mapping[Path, Path], folder: Path) -> None:
    """Copy the translations, and delete the obsolete ones that nobody has changed."""
    (folder / _OUTPUTS).mkdir(exist_ok=True)
    for copy, path in outputs.items():
        write_bytes(copy, path.read_bytes())
    for file in unchanged_outputs(folder):
        if file.parent == folder / _OUTPUTS and file not in outputs:
            file.unlink()
