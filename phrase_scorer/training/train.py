"""The job behind `hybrid-mt train`: the user's options, checked and turned into objects."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.pairs.pair_files import check_columns
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_output_folder
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.parallel_corpus import TextFiles, TextOptions
from moses_bridge.text.text_kind import text_kind
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.models.architectures import sentence_recipe
from phrase_scorer.models.presets import FOR_CHARACTERS
from phrase_scorer.models.storage import MANIFEST, ModelManifest
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.sentence_training import SentenceTraining, TrainingFiles
from phrase_scorer.training.trainer import TrainingRun
from phrase_scorer.training.training_processes import (
    TrainingProcesses,
    is_rank_zero,
    process_group,
    work_for_rank_zero,
)

_SETTING_FLAGS = {"epochs", "subwords", "shortlist", "posunk", "layers", "reverse_source"}
_SETTING_FLAGS |= {"encoder_layers", "decoder_layers", "fast_forward", "interleave"}


def train(
    arch: str,
    output: StrPath,
    *,
    train: Paths = (),
    source: StrPath | None = None,
    target: StrPath | None = None,
    dev: Paths = (),
    dev_source: StrPath | None = None,
    dev_target: StrPath | None = None,
    alignment: StrPath | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Columns = None,
    raw: bool = False,
    units: str = "words",
    encoding: str = "utf-8",
    max_words: int = 1000,
    inverse: bool = False,
    right_to_left: bool = False,
    preset: str = "default",
    set: Mapping[str, object] | None = None,
    max_minutes: float | None = None,
    overwrite: bool = False,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    distributed: bool = False,
    **flags: Any,
) -> Path:
    """Train a model on parallel text into the folder `output`, resuming if it was interrupted.

    The options are those of `hybrid-mt train`. `flags` are the ones that only change settings:
    `epochs`, `subwords`, `shortlist`, `posunk`, `layers`, `reverse_source`, `encoder_layers`,
    `decoder_layers`, `fast_forward` and `interleave`. With `distributed`, all the processes that
    torchrun started make this call, and train one model together.
    """
    reading, folder = ReadOptions(encoding, max_words).strict(), Path(output)
    options = TextOptions(reading, text_kind(raw, units), (source_lang, target_lang), columns)
    texts = TextFiles(train, source, target), TextFiles(dev, dev_source, dev_target)
    files = TrainingFiles(*texts, options, alignment)
    stated = {**_settings_of(flags), **(set or {})}
    usual = FOR_CHARACTERS if options.kind == "characters" else {}
    recipe = sentence_recipe(arch, preset, usual | stated)
    if overwrite or not (folder / MANIFEST).exists():  # a stored run keeps its settings
        recipe.check_effects(stated, {"patience": ("a dev set", dev or dev_target)})
    manifest = ModelManifest(
        recipe=recipe,
        unit="sentence",
        inverse=inverse,
        right_to_left=right_to_left,
        max_minutes=max_minutes,
    )
    _check_files(files, manifest)
    run = TrainingRun(seed, max_minutes, Resources(threads, device))
    with process_group(device) if distributed else nullcontext(find_device(device)) as torch_device:
        if distributed and not is_rank_zero():
            with torch_threads(threads):
                work_for_rank_zero(torch_device)
            return folder
        check_output_folder(folder, "a model", MANIFEST)
        run = replace(run, resources=Resources(threads, str(torch_device)))
        gradients = TrainingProcesses if distributed else Gradients
        SentenceTraining(folder, manifest, run, overwrite, gradients).train_on_files(files)
    return folder


def _settings_of(flags: Mapping[str, Any]) -> dict[str, Any]:
    """Each flag is the setting of its name, but `shortlist` and `posunk` stand for several."""
    if unknown := flags.keys() - _SETTING_FLAGS:
        raise TypeError(f"train() got an unexpected keyword argument {min(unknown)!r}")
    settings = {name: value for name, value in flags.items() if value is not None}
    shortlist, posunk = settings.pop("shortlist", None), settings.pop("posunk", False)
    if (shortlist or posunk) and "subwords" in settings:
        raise InputError("--subwords cannot go with --shortlist or --posunk")
    if shortlist is not None:
        settings |= {"subwords": 0, "source_words": shortlist, "target_words": shortlist}
    if posunk:  # the rarest words must be unknown, or there would be none to learn from
        settings |= {"subwords": 0, "posunk": True, "min_count": 2}
    return settings


def _check_files(files: TrainingFiles, manifest: ModelManifest) -> None:
    """Refuse options that do not go together."""
    train, dev, options, alignment = files
    translates, (source_lang, target_lang) = not manifest.is_language_model, options.languages
    pair_files = [*as_list(train.pairs), *as_list(dev.pairs)]
    check_columns(options.columns, pair_files)
    faults = {
        "give --train or --target": not (train.pairs or train.target),
        "a translation model needs --source": translates and not (train.pairs or train.source),
        "a language model has no inverse": not translates and manifest.inverse,
        "--dev-source and --dev-target go together": (
            translates and bool(dev.source) != bool(dev.target)
        ),
        "--raw needs --source-lang and --target-lang": (
            options.kind == "raw" and not (target_lang and (source_lang or not translates))
        ),
        "--source-lang and --target-lang are for --raw": (
            options.kind == "tokens" and not pair_files and (source_lang or target_lang)
        ),
        "PosUnk is learned from a word alignment: give --alignment": (
            manifest.recipe.vocabulary.posunk and not (alignment and translates)
        ),
        "--alignment belongs to a tokenised --source and --target": (
            alignment and (train.pairs or options.kind != "tokens")
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(fault)
