"""The job behind `hybrid-mt train`: start, resume or replace the training of a model."""

import logging
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from moses_bridge.core.arguments import Paths, as_list, option_names
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.pairs.pair_files import check_columns
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions, StandIn, rereadable
from moses_bridge.io.work_folder import locked
from moses_bridge.io.writing import check_output_folder, write_lines
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.pair_cleaning import read_training_pairs
from moses_bridge.text.text_kind import TextKind, text_kind
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.models.architectures import sentence_recipe
from phrase_scorer.models.presets import FOR_CHARACTERS
from phrase_scorer.models.recipes import Recipe
from phrase_scorer.models.storage import MANIFEST, ModelManifest
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.trainer import TrainingRun, fit, text_version_for
from phrase_scorer.training.training_folder import (
    check_model_folder,
    discard_aside,
    has_ended,
    holds_run,
    is_trained,
    run_aside,
    train_aside,
    train_in_place,
)
from phrase_scorer.training.training_processes import (
    TrainingProcesses,
    follow,
    is_leader,
    joined_team,
)
from phrase_scorer.training.training_text import TextSide, TrainingText

log = logging.getLogger(__name__)


@option_names(arch="architecture", set="settings")
def train(
    architecture: str,
    output: StrPath,
    *,
    source: StrPath | None = None,
    target: StrPath | None = None,
    train: Paths = (),
    dev: Paths = (),
    columns: Columns = None,
    units: str = "words",
    dev_source: StrPath | None = None,
    dev_target: StrPath | None = None,
    alignment: StrPath | None = None,
    raw: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    inverse: bool = False,
    right_to_left: bool = False,
    preset: str | Recipe = "default",
    settings: Mapping[str, object] | None = None,
    max_minutes: float | None = None,
    overwrite: bool = False,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    distributed: bool = False,
    subwords: int | None = None,
    shortlist: int | None = None,
    posunk: bool = False,
    layers: int | None = None,
    reverse_source: bool | None = None,
    encoder_layers: int | None = None,
    decoder_layers: int | None = None,
    fast_forward: bool | None = None,
    interleave: bool | None = None,
    epochs: float | None = None,
) -> Path:
    """Train a model on parallel text into the folder `output`, resuming if it was interrupted.

    The options are those of `hybrid-mt train`; see docs/neural-models.md. With `distributed`, all
    the processes that torchrun started make this call, and train one model together.
    """
    named = {"layers": layers, "encoder_layers": encoder_layers, "decoder_layers": decoder_layers}
    switches = {"reverse_source": reverse_source, "fast_forward": fast_forward}
    flags = {**named, **switches, "interleave": interleave, "epochs": epochs}
    flags |= _vocabulary_settings(subwords, shortlist, posunk)
    stated = {name: value for name, value in flags.items() if value is not None}
    kind, reading = text_kind(raw, units), ReadOptions(encoding, max_words).strict()
    given = (FOR_CHARACTERS if kind == "characters" else {}) | stated
    recipe = sentence_recipe(architecture, preset, {**given, **(settings or {})})
    if overwrite or not Path(output, MANIFEST).exists():  # a stored run keeps its settings
        names = [*(stated.keys() - {"source_words"}), *(settings or {})]  # --shortlist sets both
        recipe.check_effects(names, {"patience": ("a dev set", dev or dev_target)})
    manifest = ModelManifest(
        recipe=recipe,
        unit="sentence",
        inverse=inverse,
        right_to_left=right_to_left,
        max_minutes=max_minutes,
    )
    check_columns(columns, [*as_list(train), *as_list(dev)])
    if train and alignment:
        raise InputError("--alignment belongs to a tokenised --source and --target, not to --train")
    run, folder = TrainingRun(seed, max_minutes, Resources(threads, device)), Path(output)
    with ExitStack() as stack:
        own = stack.enter_context(joined_team(device)) if distributed else find_device(device)
        if distributed and not is_leader():
            with torch_threads(threads):
                follow(own)
            return folder
        check_output_folder(folder, "a model", MANIFEST)
        as_sides = partial(
            _as_sides,
            languages=(source_lang, target_lang),
            kind=kind,
            options=reading,
            columns=columns,
        )
        source, target = stack.enter_context(as_sides(train, source, target))
        dev_source, dev_target = stack.enter_context(as_sides(dev, dev_source, dev_target))
        if (train or dev) and kind == "tokens":  # they have served to find the pairs
            source_lang = target_lang = None
        if manifest.is_language_model:
            source = dev_source = alignment = None
        paths = (source, dev_source, target, dev_target, alignment)
        files = [path and stack.enter_context(rereadable(path)) for path in paths]
        sides = TextSide(files[0], files[1], source_lang), TextSide(files[2], files[3], target_lang)
        text = TrainingText(*sides, files[4], reading, kind)
        text.check(manifest)
        choices = (recipe, inverse, right_to_left, source_lang, target_lang, encoding, seed)
        by_characters = [kind] if kind == "characters" else []
        identity = fingerprint(filter(None, files), [choices, [*map(bool, files)], *by_characters])
        manifest = msgspec.structs.replace(manifest, fingerprint=identity)
        run = replace(run, resources=Resources(threads, str(own)))
        _train(
            folder, manifest, text, run, TrainingProcesses if distributed else Gradients, overwrite
        )
    return folder


@contextmanager
def _as_sides(
    names: Paths,
    source: StrPath | None,
    target: StrPath | None,
    languages: Sequence[str | None],
    kind: TextKind,
    options: ReadOptions,
    columns: Columns,
) -> Iterator[Sequence[StrPath | None]]:
    """A source and a target file: those given, or temporary ones that hold the clean pairs."""
    if not names:
        yield source, target
        return
    pairs = read_training_pairs(names, (source, target), languages, kind, options, columns=columns)
    with tempfile.TemporaryDirectory() as folder:
        files = [
            StandIn(str(as_list(names)[0]), Path(folder, side)) for side in ("source", "target")
        ]
        for file, lines in zip(files, zip(*pairs, strict=True), strict=True):
            # The byte order mark overrules the encoding of the user's other files.
            write_lines(file.copy, chain(["\ufeff" + lines[0]], lines[1:]))
        del pairs, lines
        yield files


def _vocabulary_settings(
    subwords: int | None, shortlist: int | None, posunk: bool
) -> dict[str, Any]:
    if (shortlist or posunk) and subwords is not None:
        raise InputError("--subwords cannot go with --shortlist or --posunk")
    settings = {"subwords": 0 if shortlist or posunk else subwords}
    if posunk:  # the rarest words must be unknown, or there would be none to learn from
        settings |= {"posunk": True, "min_count": 2}
    return settings | {"source_words": shortlist, "target_words": shortlist}


def _train(
    folder: Path,
    manifest: ModelManifest,
    text: TrainingText,
    run: TrainingRun,
    gradients: type[Gradients],
    overwrite: bool,
) -> None:
    started, aside = time.monotonic(), folder / ".replacement"
    check_model_folder(folder, manifest, overwrite)
    if is_trained(folder, manifest):
        log.info(f"{folder} is already trained on these files with these settings.")
        discard_aside(aside)
        return
    is_resumed = holds_run(folder, manifest) and not has_ended(folder)
    replaces = (folder / MANIFEST).exists() and not is_resumed
    version = text_version_for(run_aside(aside) if replaces else folder, manifest)
    model, data, dev = text.prepare(manifest, version)
    if run.max_minutes:  # preparing the text counts too
        minutes_left = run.max_minutes - (time.monotonic() - started) / 60
        run = replace(run, max_minutes=max(minutes_left, 1e-9))
    fitting = partial(fit, model, data, dev, run, gradients=gradients)
    with locked(folder, folder):
        if replaces:
            train_aside(folder, manifest, fitting, aside)
        else:
            train_in_place(folder, manifest, fitting)
