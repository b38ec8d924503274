"""`hybrid-mt experiment`: reading its settings, and running its stages."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import cache, partial
from pathlib import Path
from typing import Any

import msgspec

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import StrPath
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.json_files import holds_json
from moses_bridge.io.replacing import check_replaceable, replacing
from moses_bridge.io.work_folder import locked, read_record
from moses_bridge.io.writing import check_inputs_outside, check_output_folder
from moses_bridge.sharding.placement import Resources
from phrase_scorer.compute.devices import find_device
from phrase_scorer.experiment.earlier_work import EarlierWork, is_text
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.engine.runner import Runner
from phrase_scorer.experiment.manifest import (
    MANIFEST,
    STAGES,
    read_manifest,
    write_manifest,
)
from phrase_scorer.experiment.preflight import check_lengths, preflight
from phrase_scorer.experiment.preparation import plan_experiment
from phrase_scorer.experiment.provenance import describe_sets
from phrase_scorer.experiment.results import (
    RESULTS,
    RESULTS_JOB,
    Results,
    adopt_results,
    result_files,
    write_results,
)
from phrase_scorer.experiment.settings import Experiment, Tree, merged, read_settings
from phrase_scorer.experiment.steps.stage_files import read_data
from phrase_scorer.upgrades import EXPERIMENT_FORMAT

log = logging.getLogger(__name__)


def run_experiment(
    output: StrPath,
    *,
    config: StrPath | None = None,
    set: Mapping[str, Any] | None = None,
    arch: str | Sequence[str] = (),
    threads: int | None = None,
    device: str = "cpu",
    train: Paths | None = None,
    dev: Paths | None = None,
    test: Paths = (),
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Columns = None,
    preset: str | None = None,
    ini: StrPath | None = None,
    moses: StrPath | None = None,
    alignment: StrPath | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    max_words: int | None = None,
    raw: bool | None = None,
    units: str | None = None,
    metric: str | None = None,
    extra_text: Paths = (),
    extra_source: Paths = (),
    pretrained: Paths = (),
    overwrite: bool = False,
) -> Results:
    """Compare all systems in the folder `output`, and return what `results.json` holds.

    `set` has the shape of the TOML file `config`; see docs/experiments.md. It overrules the
    other keywords, which overrule the file.
    """
    given = _stated(
        train=_one_or_more(train),
        dev=_one_or_more(dev),
        test=test or None,
        preset=preset,
        seed=seed,
    )
    given |= _stated(source_lang=source_lang, target_lang=target_lang, columns=columns)
    given |= _stated(encoding=encoding, max_words=max_words, raw=raw, units=units, metric=metric)
    given |= _stated(pretrained=list(map(str, as_list(pretrained))) or None)
    given["phrase_based"] = _stated(ini=ini, moses=moses, alignment=alignment)
    given["phrase_based"] |= _stated(
        extra_text=extra_text or None, extra_source=extra_source or None
    )
    earlier = read_manifest(output).settings if holds_json(Path(output, MANIFEST)) else None
    if earlier and overwrite:
        earlier = msgspec.structs.replace(earlier, has_old_preset=False)
    given = merged(given, set or {})
    experiment = read_settings(config, given, as_list(arch), earlier)
    return _run(experiment, Path(output), Resources(threads, device), overwrite)


def _one_or_more(paths: Paths | None) -> Paths | None:
    files = as_list(paths or ())
    return files[0] if len(files) == 1 else files or None


def _stated(**values: Any) -> Tree:
    return {name: value for name, value in values.items() if value is not None}


def _is_finished(folder: Path, overwrite: bool) -> bool:
    if holds_json(folder / MANIFEST):
        return read_manifest(folder).finished
    if not any(map(read_record, folder.glob(f"{STAGES}/*.json"))):  # so it is no experiment's
        check_replaceable([folder / MANIFEST], None, overwrite)
    return (folder / RESULTS).exists()


def _choices(settings: Experiment) -> object:
    """What shapes the results besides the texts and the models, wherever the files lie."""
    given = settings.phrase_based
    decoding = given.decoder_flags, given.nbest, given.extra_source
    names = settings.networks, settings.column.models, [Path(test).name for test in settings.test]
    return settings.tuning, settings.hybrid, settings.metric, settings.metrics, decoding, names


def _run(experiment: Experiment, folder: Path, resources: Resources, overwrite: bool) -> Results:
    find_device(resources.device)
    plan = Plan((folder.resolve() / STAGES).joinpath)
    translations = plan_experiment(plan, experiment)
    check_output_folder(folder, "an experiment", MANIFEST)
    check_inputs_outside(folder, plan.inputs())
    is_finished = _is_finished(folder, overwrite)
    earlier = EarlierWork(plan, is_finished)
    if (
        holds_json(folder / MANIFEST)
        and (stored := read_manifest(folder)).format < EXPERIMENT_FORMAT
    ):
        is_same = _choices(stored.settings) == _choices(experiment) and earlier.has_all_models()
        if is_finished and is_same and holds_json(folder / RESULTS) and not overwrite:
            log.info("An earlier release finished this experiment. --overwrite would run it again.")
            return read_data(folder / RESULTS) | {"settings": msgspec.to_builtins(stored.settings)}
        log.info("An earlier release began this experiment, so its systems are tuned again.")
    needed_by_hybrid = plan.ancestry("tune.hybrid")

    # An experiment that has nothing left to do need not read its inputs again.
    preflight_once = cache(partial(preflight, plan, experiment))
    if not (folder / MANIFEST).exists():
        preflight_once()

    def before(stage: str) -> None:
        preflight_once()
        if not overwrite:
            earlier.check_stage(stage)
        if stage in needed_by_hybrid or not (folder / MANIFEST).exists():
            write_manifest(folder, experiment, finished=False)

    # The texts go first, so that their warnings come before any long work.
    texts = [name for name in plan.stages if is_text(name)]
    texts += (f"model.{name}" for name in experiment.pretrained)
    with locked(folder, folder), ExitStack() as stack:
        adopt_results(folder)
        for files, may_replace in [
            ([folder / MANIFEST], overwrite or not is_finished),
            (result_files(folder, translations), overwrite),
        ]:
            stack.enter_context(replacing(files, RESULTS_JOB, may_replace, folder))
        if not overwrite:
            earlier.check()
        Runner(plan, texts, folder, resources).run(before)
        sets = describe_sets(plan, experiment, translations)
        check_lengths(plan, experiment, translations)
        Runner(plan, plan.stages, folder, resources).run(before)
        write_manifest(folder, experiment, finished=True)
        return write_results(plan, experiment, translations, sets, folder)
