"""Reading the files given to `hybrid-mt train`, learning vocabularies, and encoding the pairs."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import msgspec

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.alignment import check_linked, link_rows, read_alignment
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.training_corpus import TrainingFile, check_sides
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.text_pipeline import TextPipeline
from moses_bridge.text.tokeniser import TEXT_VERSION
from phrase_scorer.inference.unknown_replacement import learn_dictionary
from phrase_scorer.inference.unknown_tally import unknown_words, vocabulary_tally
from phrase_scorer.models.storage import Model, ModelManifest, ModelSide, new_model
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.aligned_text import AlignedText
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


class TextSide(NamedTuple):
    """The files of one language."""

    train: StrPath | None
    dev: StrPath | None
    language: str | None


@dataclass(frozen=True)
class TrainingText:
    """The files are read more than once, so none may be a pipe."""

    source: TextSide
    target: TextSide
    alignment: StrPath | None
    reading: ReadOptions
    kind: TextKind = "tokens"

    def check(self, manifest: ModelManifest) -> None:
        """Refuse options that do not go together."""
        source, target, translates = self.source, self.target, not manifest.is_language_model
        raw = self.kind == "raw"
        faults = {
            "give --train or --target": not target.train,
            "a translation model needs --source": translates and not source.train,
            "a language model has no inverse": not translates and manifest.inverse,
            "--dev-source and --dev-target go together": (
                translates and bool(source.dev) != bool(target.dev)
            ),
            "--raw needs --source-lang and --target-lang": (
                raw and not (target.language and (source.language or not translates))
            ),
            "--source-lang and --target-lang are for --raw": (
                self.kind == "tokens" and bool(source.language or target.language)
            ),
            "PosUnk is learned from a word alignment: give --alignment": (
                manifest.recipe.vocabulary.posunk and not self.alignment
            ),
            "--alignment belongs to tokenised text, so it cannot go with --raw or characters": (
                self.kind != "tokens" and bool(self.alignment)
            ),
        }
        for fault, applies in faults.items():
            if applies:
                raise InputError(fault)

    def prepare(
        self, manifest: ModelManifest, text_version: int = TEXT_VERSION
    ) -> tuple[Model, Corpus, Corpus | None]:
        """An untrained model with its vocabularies, the training data, and the dev data.

        An earlier `text_version` is for a run that began with it.
        """
        files = self.source.train, self.target.train
        self._check_files(*files)
        languages = self.source.language, self.target.language
        pipeline = TextPipeline.learn(self.kind, languages, self._lines(*files), text_version)
        schemes = pipeline.schemes if self.source.train else (None, pipeline.schemes[1])
        translates, inverse = not manifest.is_language_model, manifest.inverse
        text = self._linked(AlignedText.of(map(pipeline.training_pair, self._lines(*files))))
        text = text.inverted() if inverse else text
        text = text.usable(str(self.target.train), manifest.recipe.training.max_length, translates)
        text = text.damped() if manifest.recipe.training.damp_repeats is True else text
        dev = None
        if self.target.dev:
            files = self.source.dev, self.target.dev
            self._check_files(*files)
            dev = AlignedText.of(map(pipeline.training_pair, self._lines(*files)))
            dev = dev.inverted() if inverse else dev
            dev = dev.usable(self.target.dev, self.reading.max_words, translates)

        vocabularies = learn_vocabularies(
            text.pairs.sources, text.pairs.targets, manifest.recipe.vocabulary, text_version > 1
        )
        source, target = map(ModelSide, vocabularies, reversed(schemes) if inverse else schemes)
        manifest = msgspec.structs.replace(manifest, escaped=text.is_escaped)
        model = new_model(manifest, source, target)
        if text.links:
            model = replace(model, dictionary=learn_dictionary(text.pairs, text.links))
        weights = sum(weight.numel() for weight in model.network.parameters())
        log.info(f"Training {weights:,} weights on {len(text.pairs):,} lines.")
        if dev:
            _check_dev_words(dev, model, self.target.dev)
        return model, text.encode(model), dev.encode(model) if dev else None

    def _check_files(self, *paths: StrPath | None) -> None:
        files = [TrainingFile(path, self.reading) for path in paths if path]
        lines = [range(sum(1 for _ in file)) for file in files]
        check_parallel([file.path for file in files], lines)
        check_sides(files, "For raw text, give --raw." if self.kind == "tokens" else None)

    def _lines(self, *paths: StrPath | None) -> Iterator[tuple[str, str]]:
        """The lines of both sides. A language model's missing source becomes empty lines."""
        sources, targets = (
            (line.strip(" \t") for _, line in read_lines(path, self.reading.silent()))
            if path
            else repeat("")
            for path in paths
        )
        return zip(sources, targets, strict=False)

    def _linked(self, text: AlignedText) -> AlignedText:
        if not self.alignment:
            return text
        sides, source = (text.pairs.sources, text.pairs.targets), str(self.source.train)
        links = link_rows(read_alignment(self.alignment, sides, source, self.reading))
        check_linked(links.lengths, sides[0].lengths * sides[1].lengths > 0, self.alignment)
        return replace(text, links=links)


def _check_dev_words(dev: AlignedText, model: Model, path: StrPath | None) -> None:
    predicted, read = model.target.vocabulary, model.source.vocabulary
    unknown = vocabulary_tally("predicted dev", predicted, read, path, "the model")
    unknown.add(unknown_words(dev.pairs.targets, predicted))
    unknown.refuse_foreign_text()
    unknown.warn()
