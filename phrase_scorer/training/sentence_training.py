"""Training a model on a corpus of sentences: its vocabularies, its data, and its folder."""

import hashlib
import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec
import numpy as np

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Pair, escape, unescape
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import rereadable
from moses_bridge.io.work_folder import WorkFolder, locked
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextFiles, TextOptions
from phrase_scorer.inference.unknown_words import (
    learn_dictionary,
    positional_ids,
    unknown_words,
    vocabulary_tally,
)
from phrase_scorer.models.description import ModelManifest, ModelSide
from phrase_scorer.models.small_corpus import FITTED_SETTINGS, fit_to_corpus
from phrase_scorer.models.storage import StoredModel, new_model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.phrase_examples import phrase_examples
from phrase_scorer.training.trainer import fit
from phrase_scorer.training.training_folder import (
    Manifest,
    check_model_folder,
    discard_aside,
    has_ended,
    holds_model,
    holds_run,
    is_trained,
    run_aside,
    train_aside,
    train_in_place,
    with_fingerprint,
)
from phrase_scorer.training.training_run import TrainingRun

log = logging.getLogger(__name__)

Corpora = tuple[ParallelCorpus, ParallelCorpus | None]
"""The training corpus, and the dev corpus if there is one."""


class TrainingFiles(NamedTuple):
    train: TextFiles
    dev: TextFiles
    options: TextOptions
    alignment: StrPath | None = None


class Fitting(Protocol):
    def __call__(self, run: TrainingRun, work: WorkFolder, gradients: type[Gradients]) -> None: ...


class StartingPoint(Protocol):
    """What training begins with: a new network, or a pretrained one."""

    @property
    def translates(self) -> bool: ...

    @property
    def directions(self) -> tuple[bool, bool]:
        """Whether the model is inverse, and whether it is right to left."""

    def identified(self, fingerprint_of: Callable[[object], str], folders: list[Path]) -> Manifest:
        """The run's manifest with its fingerprint. The folders may hold the run already."""

    def prepare(self, manifest: Any, read: Callable[[], Corpora], longest_dev: int) -> Fitting:
        """Make the network and its data. The corpora are freed before training begins."""


@dataclass(frozen=True)
class NewNetwork:
    manifest: ModelManifest
    stated: Collection[str] | None = None
    """The settings that the user chose, if the others are to follow the size of the corpus."""

    @property
    def translates(self) -> bool:
        return not self.manifest.is_language_model

    @property
    def directions(self) -> tuple[bool, bool]:
        return self.manifest.inverse, self.manifest.right_to_left

    def identified(self, fingerprint_of: Callable[[object], str], folders: list[Path]) -> Manifest:
        manifest = with_fingerprint(self.manifest, fingerprint_of, folders)
        if not self._fits(manifest):
            return manifest
        choices = manifest.recipe, sorted(FITTED_SETTINGS.intersection(self.stated or ()))
        return msgspec.structs.replace(manifest, fingerprint=fingerprint_of(choices))

    def _fits(self, manifest: ModelManifest) -> bool:
        """A run that an earlier release began keeps its recipe."""
        return self.stated is not None and not manifest.fingerprinted_recipe

    def prepare(self, manifest: Any, read: Callable[[], Corpora], longest_dev: int) -> Fitting:
        corpus, dev = read()
        if self._fits(manifest):
            words = len(corpus.pairs.sources.ids.values) + len(corpus.pairs.targets.ids.values)
            recipe = fit_to_corpus(manifest.recipe, self.stated or (), words)
            manifest = msgspec.structs.replace(manifest, recipe=recipe)
        return partial(fit, *_prepare(manifest, corpus, dev, longest_dev))


@dataclass(frozen=True)
class SentenceTraining:
    """Trains a model into `folder`."""

    folder: Path
    start: StartingPoint
    run: TrainingRun
    overwrite: bool = False
    gradients: type[Gradients] = Gradients

    def train_on_files(self, files: TrainingFiles) -> None:
        options, translates = files.options, self.start.translates
        with ExitStack() as stack:
            text, (source, target) = _open(files.train, options, translates, stack)
            dev, (dev_source, dev_target) = _open(files.dev, options, translates, stack)
            alignment = None
            if files.alignment and translates:
                alignment = stack.enter_context(rereadable(files.alignment))

            def read() -> Corpora:
                assert text
                corpus = ParallelCorpus.learn(text, options)
                if alignment:
                    corpus = corpus.with_alignment(alignment, options.reading)
                return corpus, ParallelCorpus.of(dev, corpus.pipeline) if dev else None

            contents = [source, dev_source, target, dev_target, alignment]
            fingerprint_of = partial(self._fingerprint, contents, options)
            self.train(read, fingerprint_of, options.reading.max_words)

    def train(
        self, read: Callable[[], Corpora], fingerprint_of: Callable[[object], str], longest_dev: int
    ) -> None:
        """Train on the corpora of `read`, which is not called if the folder holds the result.

        `fingerprint_of` hashes a recipe with the data, so that the run can be recognised.
        """
        started, folder, run = time.monotonic(), self.folder, self.run
        aside = folder / ".replacement"
        manifest = self.start.identified(fingerprint_of, [run_aside(aside), folder])
        check_model_folder(folder, manifest, self.overwrite)
        if is_trained(folder, manifest):
            log.info(f"{folder} is already trained on these files with these settings.")
            discard_aside(aside)
            return
        is_resumed = holds_run(folder, manifest) and not has_ended(folder)
        replaces = holds_model(folder) and not is_resumed
        prepared = self.start.prepare(manifest, read, longest_dev)
        if run.max_minutes:  # preparing the text counts too, but training keeps half the time
            minutes_left = run.max_minutes - (time.monotonic() - started) / 60
            run = replace(run, max_minutes=max(minutes_left, run.max_minutes / 2))
        fitting = partial(prepared, run, gradients=self.gradients)
        with locked(folder, folder):
            if replaces:
                train_aside(folder, manifest, fitting, aside)
            else:
                train_in_place(folder, manifest, fitting)

    def _fingerprint(
        self, contents: list[StrPath | bytes | None], options: TextOptions, recipe: object
    ) -> str:
        """Stored models are recognised by this, so what goes into it must stay the same."""
        model = recipe, *self.start.directions
        languages = (None, None) if options.kind == "tokens" else options.languages
        choices = *model, *languages, options.reading.encoding, self.run.seed
        by_characters = [options.kind] if options.kind == "characters" else []
        settings = [choices, list(map(bool, contents)), *by_characters]
        return fingerprint(filter(None, contents), settings)


def _open(
    files: TextFiles, options: TextOptions, translates: bool, stack: ExitStack
) -> tuple[ParallelText | None, tuple[StrPath | bytes | None, ...]]:
    """The text, if one is given, and what stands for each of its sides in a `fingerprint`."""
    if files.pairs:
        pairs = files.clean_pairs(options)
        source_digest = _digest(pair.source for pair in pairs.pairs) if translates else None
        text = ParallelText.of_pairs(pairs)
        if not translates:
            text = text._replace(lines=(("", target) for _, target in text.lines))
        return text, (source_digest, _digest(pair.target for pair in pairs.pairs))
    if not files.target:
        return None, (None, None)
    source = stack.enter_context(rereadable(files.source)) if files.source and translates else None
    target = stack.enter_context(rereadable(files.target))
    return ParallelText.of_sides(source, target, options), (source, target)


def _digest(lines: Iterable[str]) -> bytes:
    """That of a UTF-8 file of the lines with a byte order mark, as in stored fingerprints."""
    digest = hashlib.sha256("\ufeff".encode())
    for line in lines:
        digest.update(f"{line}\n".encode())
    return digest.digest()


def _prepare(
    manifest: ModelManifest, corpus: ParallelCorpus, dev: ParallelCorpus | None, longest_dev: int
) -> tuple[StoredModel, Corpus, Corpus | None]:
    """The untrained model and its data."""
    corpus = as_network_sees(corpus, manifest, manifest.recipe.training.max_length)
    if manifest.recipe.training.damp_repeats:
        corpus = _damped(corpus)
    dev = dev and as_network_sees(dev, manifest, longest_dev)
    model = model_for(corpus, manifest)
    if dev:
        _check_dev_words(dev, model)
    data = _encoded(corpus, model)
    if manifest.recipe.training.phrase_pairs:
        examples = phrase_examples(corpus, manifest.recipe.training.max_length)
        phrases = replace(corpus, pairs=examples, links=None)
        data = data.with_phrases(_encoded(phrases, model))
    return model, data, _encoded(dev, model) if dev else None


def as_network_sees(
    corpus: ParallelCorpus, manifest: ModelManifest, longest: int
) -> ParallelCorpus:
    """The pairs from what the network reads to what it predicts, without empty and long ones."""
    corpus = corpus.cleaned(longest, max_ratio=None, needs_source=not manifest.is_language_model)
    return corpus.inverted() if manifest.inverse else corpus


def _damped(corpus: ParallelCorpus) -> ParallelCorpus:
    """Keep the 1st, 4th, 9th and so on of each pair's occurrences."""
    seen, keep = Counter[Pair](), []
    for pair in corpus.pairs:
        seen[pair] += 1
        keep.append(math.isqrt(seen[pair]) ** 2 == seen[pair])
    return corpus.select(np.array(keep))


def model_for(corpus: ParallelCorpus, manifest: ModelManifest) -> StoredModel:
    """An untrained model, whose vocabularies and dictionary are learned from the corpus."""
    pairs, (source_scheme, target_scheme) = corpus.pairs, corpus.pipeline.schemes
    source, target = learn_vocabularies(pairs.sources, pairs.targets, manifest.recipe.vocabulary)
    model = new_model(
        msgspec.structs.replace(manifest, escaped=_is_escaped(pairs.targets.words)),
        ModelSide(source, None if manifest.is_language_model else source_scheme),
        ModelSide(target, target_scheme),
    )
    weights = sum(weight.numel() for weight in model.network.parameters())
    log.info(f"Training {weights:,} weights on {len(pairs):,} lines.")
    if corpus.links:
        return replace(model, dictionary=learn_dictionary(pairs, corpus.links))
    return model


def _encoded(corpus: ParallelCorpus, model: StoredModel) -> Corpus:
    vocabulary, backwards = model.target.vocabulary, model.manifest.right_to_left
    if vocabulary.positional_unknowns and corpus.links:
        aligned = zip(corpus.pairs.targets, corpus.links, strict=True)
        ids = (positional_ids(vocabulary, target, links) for target, links in aligned)
        targets = IdSequences.of(map(reversed, ids) if backwards else ids)
    else:
        targets = IdSequences.encoding(corpus.pairs.targets, vocabulary, backwards)
    return Corpus(IdSequences.encoding(corpus.pairs.sources, model.source.vocabulary), targets)


def _check_dev_words(dev: ParallelCorpus, model: StoredModel) -> None:
    predicted, read = model.target.vocabulary, model.source.vocabulary
    unknown = vocabulary_tally("predicted dev", predicted, read, dev.names[1], "the model")
    unknown.add(unknown_words(dev.pairs.targets, predicted))
    unknown.refuse_foreign_text()
    unknown.warn()


def _is_escaped(words: Sequence[str]) -> bool:
    """Whether most of the words that hold a special character spell it as an entity."""
    escaped = sum(unescape(word) != word for word in words)
    return escaped >= sum(unescape(word) == word != escape(word) for word in words)
