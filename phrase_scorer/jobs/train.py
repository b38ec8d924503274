"""The job behind `hybrid-mt train`."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import msgspec

from moses_bridge.core.encoded_text import Phrases
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.work_folder import exclusive
from phrase_scorer.compute.devices import find_device, torch_threads
from phrase_scorer.inference.unknown_replacement import learn_dictionary
from phrase_scorer.inference.unknown_tally import UnknownTally
from phrase_scorer.jobs.arguments import check_budget
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.presets import sentence_recipe
from phrase_scorer.models.storage import (
    MANIFEST,
    Model,
    ModelManifest,
    ModelSide,
    new_network,
    save_description,
)
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.team import TeamGradients, follow, is_leader, joined_team
from phrase_scorer.training.trainer import Trainer
from phrase_scorer.training.training_folder import (
    check_model_folder,
    clear,
    holds_same_run,
    is_finished,
)
from phrase_scorer.training.training_text import AlignedText, TextSide, pair_up

log = logging.getLogger(__name__)


def train(
    architecture: str,
    output: StrPath,
    *,
    source: StrPath | None = None,
    target: StrPath,
    dev_source: StrPath | None = None,
    dev_target: StrPath | None = None,
    alignment: StrPath | None = None,
    raw: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
    inverse: bool = False,
    right_to_left: bool = False,
    preset: str = "default",
    settings: Mapping[str, object] | None = None,
    max_minutes: float | None = None,
    overwrite: bool = False,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    distributed: bool = False,
) -> Path:
    """Train a model on parallel text into the folder `output`, resuming if it was interrupted.

    The options are those of `hybrid-mt train`; see docs/neural-models.md. With `distributed`, all
    the processes that torchrun started make this call, and train one model together.
    """
    started, folder = time.monotonic(), Path(output)
    manifest = ModelManifest(
        recipe=sentence_recipe(architecture, preset, settings or {}),
        unit="sentence",
        inverse=inverse,
        right_to_left=right_to_left,
        max_minutes=max_minutes,
    )
    if manifest.is_language_model:
        source = dev_source = alignment = None
    check_budget(max_minutes)
    with joined_team(device) if distributed else nullcontext(find_device(device)) as own_device:
        if distributed and not is_leader():
            with torch_threads(threads):
                follow(own_device)
            return folder
        check_model_folder(folder)
        with ExitStack() as stack:
            paths = (source, dev_source, target, dev_target, alignment)
            files = [path and stack.enter_context(rereadable(path)) for path in paths]
            text = _Text(
                TextSide(files[0], files[1], source_lang),
                TextSide(files[2], files[3], target_lang),
                files[4],
                ReadOptions(encoding, max_words),
            )
            text.check(manifest, raw)
            choices = (
                manifest.recipe,
                inverse,
                right_to_left,
                source_lang,
                target_lang,
                encoding,
                seed,
            )
            identity = fingerprint(filter(None, files), [choices, [*map(bool, files)]])
            manifest = msgspec.structs.replace(manifest, fingerprint=identity)
            if not overwrite and _is_trained(folder, manifest):
                log.info(f"{folder} is already trained on these files with these settings.")
                return folder
            model, data, dev = text.prepare(manifest)

        with exclusive(folder, folder), torch_threads(threads):
            if overwrite:
                clear(folder)
            save_description(model, folder)
            network, config = (
                cast(NetworkModel, model.network).to(own_device),
                manifest.recipe.training,
            )
            seconds = max_minutes and 60 * max_minutes - (time.monotonic() - started)
            gradients = TeamGradients if distributed else Gradients
            Trainer(network, config, data, dev, folder, seed, seconds, gradients).run()
    return folder


def _is_trained(folder: Path, manifest: ModelManifest) -> bool:
    """Whether the folder holds this run, finished. Any other run's is refused."""
    if holds_same_run(folder, manifest):
        return is_finished(folder)
    if (folder / MANIFEST).exists():
        cause = "this folder holds a model of other data or settings"
        raise InputError(cause, folder, cure="Give another folder, or --overwrite.")
    return False


@dataclass(frozen=True)
class _Text:
    source: TextSide
    target: TextSide
    alignment: StrPath | None
    reading: ReadOptions

    def check(self, manifest: ModelManifest, raw: bool) -> None:
        """Refuse options that do not go together."""
        source, target, translates = self.source, self.target, not manifest.is_language_model
        faults = {
            "a translation model needs --source": translates and not source.train,
            "a language model has no inverse": not translates and manifest.inverse,
            "--dev-source and --dev-target go together": (
                translates and bool(source.dev) != bool(target.dev)
            ),
            "--raw needs --source-lang and --target-lang": (
                raw and not (target.language and (source.language or not translates))
            ),
            "--source-lang and --target-lang are for --raw": (
                not raw and bool(source.language or target.language)
            ),
            "PosUnk is learned from a word alignment: give --alignment": (
                manifest.recipe.vocabulary.posunk and not self.alignment
            ),
            "--alignment belongs to tokenised text, so it cannot go with --raw": (
                raw and bool(self.alignment)
            ),
        }
        for fault, applies in faults.items():
            if applies:
                raise InputError(fault)

    def prepare(self, manifest: ModelManifest) -> tuple[Model, Corpus, Corpus | None]:
        """An untrained model with its vocabularies, the training data, and the dev data."""
        train_source, dev_source, source_casing = self.source.read(self.reading)
        train_target, dev_target, target_casing = self.target.read(self.reading)
        train_sides, dev_sides = [train_source, train_target], [dev_source, dev_target]
        casings = [source_casing, target_casing]
        translates, inverse = not manifest.is_language_model, manifest.inverse
        files = [self.source.train, self.target.train]
        text = pair_up(files, train_sides, self.alignment, inverse, self.reading)
        text = text.usable(str(self.target.train), manifest.recipe.training.max_length, translates)
        dev = None
        if self.target.dev:
            dev = pair_up(
                [self.source.dev, self.target.dev], dev_sides, None, inverse, self.reading
            )
            dev = dev.usable(self.target.dev, self.reading.max_words, translates)

        sources, targets = zip(*text.pairs, strict=True)
        vocabularies = learn_vocabularies(sources, targets, manifest.recipe.vocabulary)
        source, target = map(ModelSide, vocabularies, casings[:: -1 if inverse else 1])
        manifest = msgspec.structs.replace(manifest, escaped=text.is_escaped)
        model = Model(manifest, source, target, new_network(manifest, source, target))
        if text.links:
            model = replace(model, dictionary=learn_dictionary(text.pairs, text.links))
        weights = sum(weight.numel() for weight in model.network.parameters())
        log.info(f"Training {weights:,} weights on {len(text.pairs):,} lines.")
        if dev:
            _warn_if_foreign(dev, model)
        return model, text.encode(model), dev.encode(model) if dev else None


def _warn_if_foreign(dev: AlignedText, model: Model) -> None:
    coverage = UnknownTally("predicted dev", model.target.vocabulary, model.source.vocabulary)
    coverage.count(Phrases.of(target for _, target in dev.pairs))
    coverage.warn("the model")
