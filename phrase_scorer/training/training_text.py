"""Reading the files given to `hybrid-mt train`, learning vocabularies, and encoding the pairs."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import NamedTuple

import msgspec

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, escape, unescape
from moses_bridge.formats.alignment import Link, check_linked, read_alignment
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.training_corpus import TrainingFile, check_sides
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_format import TEXT_VERSION
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.inference.unknown_replacement import learn_dictionary, positional_ids
from phrase_scorer.inference.unknown_tally import UnknownTally
from phrase_scorer.models.storage import Model, ModelManifest, ModelSide, new_model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


class TextSide(NamedTuple):
    """The files of one language."""

    train: StrPath | None
    dev: StrPath | None
    language: str | None


@dataclass(frozen=True)
class AlignedText:
    """Pairs as the network sees them. `links` is empty without an alignment."""

    pairs: list[Pair]
    links: list[list[Link]]

    def usable(self, path: StrPath, max_length: int, needs_source: bool) -> "AlignedText":
        """Drop the pairs that have an empty side or are too long, and warn how many there were."""
        whole = [bool(target and (source or not needs_source)) for source, target in self.pairs]
        short = (max(map(len, pair)) <= max_length for pair in self.pairs)
        keep = list(map(all, zip(whole, short, strict=True)))
        if not any(keep):
            raise InputError(f"no pair has 1 to {max_length} words on each side", path)
        if not all(keep):
            empty, dropped = whole.count(False), keep.count(False)
            log.warning(
                f"{path}: dropped {empty:,} pair(s) with an empty side and {dropped - empty:,} "
                f"of over {max_length} words, of {len(keep):,}."
            )
        return self._selected(keep)

    def damped(self) -> "AlignedText":
        """Keep the 1st, 4th, 9th and so on of each pair's occurrences."""
        seen, keep = Counter[Pair](), []
        for pair in self.pairs:
            seen[pair] += 1
            keep.append(math.isqrt(seen[pair]) ** 2 == seen[pair])
        return self._selected(keep)

    def _selected(self, keep: Sequence[bool]) -> "AlignedText":
        return AlignedText(list(compress(self.pairs, keep)), list(compress(self.links, keep)))

    def encode(self, model: Model) -> Corpus:
        vocabulary = model.target.vocabulary
        if vocabulary.positional_unknowns and self.links:
            aligned = zip(self.pairs, self.links, strict=True)
            targets = (positional_ids(vocabulary, target, links) for (_, target), links in aligned)
        else:
            targets = (vocabulary.encode(target) for _, target in self.pairs)
        direction = -1 if model.manifest.right_to_left else 1
        return Corpus(
            IdSequences.of(model.source.vocabulary.encode(source) for source, _ in self.pairs),
            IdSequences.of(ids[::direction] for ids in targets),
        )

    @property
    def is_escaped(self) -> bool:
        """Whether most of the target words that hold a special character spell it as an entity."""
        words = {word for _, target in self.pairs for word in target}
        escaped = sum(unescape(word) != word for word in words)
        return escaped >= sum(unescape(word) == word != escape(word) for word in words)


@dataclass(frozen=True)
class TrainingText:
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
        lines = self._read(self.source.train, self.target.train)
        languages = self.source.language, self.target.language
        pipeline = TextPipeline.learn(self.kind, languages, lines, text_version)
        schemes = pipeline.schemes if self.source.train else (None, pipeline.schemes[1])
        translates, inverse = not manifest.is_language_model, manifest.inverse
        files = [self.source.train, self.target.train]
        text = _pair_up(
            files, list(map(pipeline.training_pair, lines)), self.alignment, inverse, self.reading
        )
        text = text.usable(str(self.target.train), manifest.recipe.training.max_length, translates)
        text = text.damped() if manifest.recipe.training.damp_repeats is True else text
        dev = None
        if self.target.dev:
            dev_files = [self.source.dev, self.target.dev]
            dev_pairs = list(map(pipeline.training_pair, self._read(*dev_files)))
            dev = _pair_up(dev_files, dev_pairs, None, inverse, self.reading)
            dev = dev.usable(self.target.dev, self.reading.max_words, translates)

        sources, targets = zip(*text.pairs, strict=True)
        vocabularies = learn_vocabularies(
            sources, targets, manifest.recipe.vocabulary, text_version > 1
        )
        source, target = map(ModelSide, vocabularies, reversed(schemes) if inverse else schemes)
        manifest = msgspec.structs.replace(manifest, escaped=text.is_escaped)
        model = new_model(manifest, source, target)
        if text.links:
            model = replace(model, dictionary=learn_dictionary(text.pairs, text.links))
        weights = sum(weight.numel() for weight in model.network.parameters())
        log.info(f"Training {weights:,} weights on {len(text.pairs):,} lines.")
        if dev:
            _warn_if_foreign(dev, model)
        return model, text.encode(model), dev.encode(model) if dev else None

    def _read(self, *paths: StrPath | None) -> list[tuple[str, str]]:
        """The lines of both sides. A language model's missing source becomes empty lines."""
        files = [TrainingFile(path, self.reading) for path in paths if path]
        sides = [[line.strip(" \t") for line, _ in file.lines()] for file in files]
        check_parallel([file.path for file in files], sides)
        check_sides(files, "For raw text, give --raw." if self.kind == "tokens" else None)
        return list(zip(sides[0] if paths[0] else [""] * len(sides[0]), sides[-1], strict=True))


def _warn_if_foreign(dev: AlignedText, model: Model) -> None:
    unknown = UnknownTally("predicted dev", model.target.vocabulary, model.source.vocabulary)
    unknown.count(EncodedText.of(target for _, target in dev.pairs))
    unknown.warn("the model")


def _pair_up(
    paths: Sequence[StrPath | None],
    pairs: list[Pair],
    alignment: StrPath | None,
    inverse: bool,
    options: ReadOptions,
) -> AlignedText:
    """Add the links, and turn the pairs round for an inverse model."""
    links = []
    if alignment:
        sides = list(zip(*pairs, strict=True))
        links = list(read_alignment(alignment, sides, str(paths[0]), options))
        check_linked(map(len, links), map(all, pairs), alignment)
    if inverse:
        pairs = [(target, source) for source, target in pairs]
        links = [[(j, i) for i, j in sentence] for sentence in links]
    return AlignedText(pairs, links)
