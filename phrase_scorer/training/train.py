"""The job behind `hybrid-mt train`: the user's options, checked and turned into objects."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.languages import short_code
from moses_bridge.formats.pairs.pair_files import check_columns
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_inputs_outside, check_output_folder
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.parallel_corpus import TextFiles, TextOptions
from moses_bridge.text.text_kind import text_kind
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.models.architectures import sentence_recipe
from phrase_scorer.models.description import ModelManifest
from phrase_scorer.models.presets import FOR_CHARACTERS, adaptation_config
from phrase_scorer.models.recipes import Needs
from phrase_scorer.pretrained.copies import find_pretrained
from phrase_scorer.pretrained.naming import is_pretrained, with_languages
from phrase_scorer.training.adaptation import PretrainedStart
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.sentence_training import (
    NewNetwork,
    SentenceTraining,
    StartingPoint,
    TrainingFiles,
)
from phrase_scorer.training.training_folder import holds_model, manifest_name
from phrase_scorer.training.training_processes import (
    TrainingProcesses,
    is_rank_zero,
    process_group,
    work_for_rank_zero,
)
from phrase_scorer.training.training_run import TrainingRun

_SETTING_FLAGS = {"epochs", "subwords", "shortlist", "posunk", "layers", "reverse_source"}
_SETTING_FLAGS |= {"encoder_layers", "decoder_layers", "fast_forward", "interleave"}


def train(
    arch: str | None,
    output: StrPath,
    *,
    from_: StrPath | None = None,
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

    The options are those of `hybrid-mt train`. `from_` stands for `--from`, and `arch` is then
    None. `flags` are the ones that only change settings:
    `epochs`, `subwords`, `shortlist`, `posunk`, `layers`, `reverse_source`, `encoder_layers`,
    `decoder_layers`, `fast_forward` and `interleave`. With `distributed`, all the processes that
    torchrun started make this call, and train one model together.
    """
    reading, folder = ReadOptions(encoding, max_words).strict(), Path(output)
    options = TextOptions(reading, text_kind(raw, units), (source_lang, target_lang), columns)
    texts = TextFiles(train, source, target), TextFiles(dev, dev_source, dev_target)
    files = TrainingFiles(*texts, options, alignment)
    stated = {**_settings_of(flags), **(set or {})}
    of_data: Needs = {"patience": ("a dev set", dev or dev_target)}
    start: StartingPoint
    if arch and not from_:
        usual = FOR_CHARACTERS if options.kind == "characters" else {}
        recipe = sentence_recipe(arch, preset, usual | stated)
        if overwrite or not holds_model(folder):  # a stored run keeps its settings
            recipe.check_effects(stated, of_data)
        manifest = ModelManifest(
            recipe=recipe,
            unit="sentence",
            inverse=inverse,
            right_to_left=right_to_left,
            max_minutes=max_minutes,
        )
        start = NewNetwork(manifest, stated if preset == "default" and not usual else None)
    elif from_ and not arch:
        if inverse or right_to_left or alignment or preset != "default":
            raise InputError("--inverse, --right-to-left, --alignment and --preset are for --arch")
        adaptation_config(stated, of_data)
        start = PretrainedStart(_original(from_, options, folder), stated, max_minutes)
    else:
        raise InputError("give either --arch or --from")
    _check_files(files, start)
    run = TrainingRun(seed, max_minutes, Resources(threads, device))
    with process_group(device) if distributed else nullcontext(find_device(device)) as torch_device:
        if distributed and not is_rank_zero():
            with torch_threads(threads):
                work_for_rank_zero(torch_device)
            return folder
        check_output_folder(folder, "a model", manifest_name(folder))
        run = replace(run, resources=Resources(threads, str(torch_device)))
        gradients = TrainingProcesses if distributed else Gradients
        SentenceTraining(folder, start, run, overwrite, gradients).train_on_files(files)
    return folder


def _original(model: StrPath, options: TextOptions, folder: Path) -> StrPath:
    if not is_pretrained(model):
        cure = "Give hf:NAME, hf:FOLDER, or a model that was adapted before."
        raise InputError("--from takes a pretrained model", model, cure=cure)
    model = with_languages(model, options.languages)
    fetched, manifest = find_pretrained(model)
    for given, known in zip(options.languages, manifest.languages, strict=False):
        if given and short_code(given) != short_code(known):
            raise InputError(f"this model translates {' into '.join(manifest.languages)}", model)
    check_inputs_outside(folder, [fetched.folder])
    return model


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


def _check_files(files: TrainingFiles, start: StartingPoint) -> None:
    """Refuse options that do not go together."""
    train, dev, options, alignment = files
    translates, (source_lang, target_lang) = start.translates, options.languages
    manifest = start.manifest if isinstance(start, NewNetwork) else None
    pair_files = [*as_list(train.pairs), *as_list(dev.pairs)]
    check_columns(options.columns, pair_files)
    faults = {
        "give --train or --target": not (train.pairs or train.target),
        "a translation model needs --source": translates and not (train.pairs or train.source),
        "a language model has no inverse": not translates and manifest and manifest.inverse,
        "--dev-source and --dev-target go together": (
            translates and bool(dev.source) != bool(dev.target)
        ),
        "--raw needs --source-lang and --target-lang": (
            options.kind == "raw" and not (target_lang and (source_lang or not translates))
        ),
        "--source-lang and --target-lang are for --raw": (
            manifest
            and options.kind == "tokens"
            and not pair_files
            and (source_lang or target_lang)
        ),
        "PosUnk is learned from a word alignment: give --alignment": (
            manifest and manifest.recipe.vocabulary.posunk and not (alignment and translates)
        ),
        "--alignment belongs to a tokenised --source and --target": (
            alignment and (train.pairs or options.kind != "tokens")
        ),
    }
    for fault, applies in faults.items():
        if applies:
            raise InputError(fault)
