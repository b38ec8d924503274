"""The jobs behind `hybrid-mt experiment`, `hybrid-mt demo`, and translating with a hybrid."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import thread_count
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import read_sentences, refuse_separators
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import exclusive
from moses_bridge.io.writing import check_outputs, write_lines
from phrase_scorer.compute.devices import find_device
from phrase_scorer.experiment.engine.runner import STAGES, Runner
from phrase_scorer.experiment.engine.stage import Stage, visible_files
from phrase_scorer.experiment.manifest import MANIFEST, check_folder, read_manifest, write_manifest
from phrase_scorer.experiment.preparation import find_decoder, plan_comparison
from phrase_scorer.experiment.results import Results, publish
from phrase_scorer.experiment.settings import read_settings
from phrase_scorer.experiment.steps.phrase_based import check_adopted
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    SOURCE,
    copy_texts,
    sentences_of,
)
from phrase_scorer.experiment.systems import SYSTEM, Plan, text_of

SAMPLE = Path(__file__).with_name("sample")
_NEW_TEXT = "new"


def run_experiment(
    output: StrPath,
    *,
    config: StrPath | None = None,
    settings: Mapping[str, Any] | None = None,
    architectures: Sequence[str] = (),
    threads: int | None = None,
    device: str = "cpu",
) -> Results:
    """Compare all systems in the folder `output`, and return what `results.json` holds.

    `settings` has the shape of the TOML file `config` and overrules it; see docs/experiments.md.
    """
    folder = Path(output)
    experiment = read_settings(config, settings or {}, architectures)
    find_device(device)
    plan, keys = plan_comparison(experiment, device)
    stages = list(plan.stages.values())
    check_folder(folder, [file for stage in stages for file in stage.inputs])
    hybrids_own = plan.ancestry(plan.stages["tune.hybrid"])

    def before(stage: Stage) -> None:
        if stage.name in hybrids_own or not (folder / MANIFEST).exists():
            write_manifest(folder, experiment, finished=False)

    with exclusive(folder, folder):
        # The texts go first, so that a bad one is refused before any other work.
        for batch in ([stage for stage in stages if stage.function is copy_texts], stages):
            runner = Runner(batch, folder, thread_count(threads))
            runner.run(before)
        write_manifest(folder, experiment, finished=True)
        return publish(plan, keys, runner, folder)


def run_demo(
    output: StrPath, *, seed: int = 1, threads: int | None = None, device: str = "cpu"
) -> Results:
    """`run_experiment` on the embedded English-French sample."""
    texts = {name: SAMPLE / name for name in ("train", "dev", "test")}
    settings: dict[str, Any] = {**texts, "source_lang": "en", "target_lang": "fr", "preset": "demo"}
    settings |= {"seed": seed, "phrase_based": {"alignment": SAMPLE / "train.align.gz"}}
    return run_experiment(output, settings=settings, threads=threads, device=device)


def translate_hybrid(
    experiment: StrPath,
    source: StrPath = "-",
    output: StrPath = "-",
    *,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> int:
    """Translate a file with the `hybrid` of a finished experiment. Returns the number of lines."""
    folder, reading = Path(experiment), ReadOptions(encoding, max_words)
    manifest = read_manifest(folder)
    if not manifest.finished:
        raise InputError("this experiment has not finished", folder, cure="Run its command again.")
    find_device(device)
    models = check_adopted(folder / STAGES / SYSTEM.stage)
    check_outputs([output], [source, folder / MANIFEST, *models, *visible_files(folder / STAGES)])
    sentences = list(read_sentences(source, reading, allow_empty=True))
    refuse_separators(sentences, source)
    translations: Iterator[Words] = iter(())
    if any(sentences):
        plan = Plan(manifest.settings, device, find_decoder(manifest.settings))
        translations = iter(_run_hybrid(plan, folder, list(filter(None, sentences)), threads))
    lines = (" ".join(next(translations)) if words else "" for words in sentences)
    write_lines(output, lines, reading.output_encoding)
    return len(sentences)


def _run_hybrid(
    plan: Plan, folder: Path, sentences: Sequence[Words], threads: int | None
) -> list[Words]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        write_lines(scratch / SOURCE, map(" ".join, sentences))
        limits = {"encoding": "utf-8", "max_words": CHECKED.max_words, "is_decoded": True}
        plan.add(text_of(_NEW_TEXT).stage, copy_texts, files={SOURCE: scratch / SOURCE}, **limits)
        last = plan.hybrid(_NEW_TEXT)
        stages = [stage for stage in plan.stages.values() if stage.name.endswith(f".{_NEW_TEXT}")]
        runner = Runner(stages, folder, thread_count(threads), scratch)
        runner.run()
        return sentences_of(runner.path(last / BEST))
