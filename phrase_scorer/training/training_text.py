"""Reading the files given to `hybrid-mt train`, learning vocabularies, and encoding the pairs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress

import msgspec

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, Words, escape, unescape
from moses_bridge.formats.alignment import Link, check_linked, read_alignment
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.training_corpus import TrainingFile, check_sides
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.unknown_replacement import learn_dictionary, positional_ids
from phrase_scorer.inference.unknown_tally import UnknownTally
from phrase_scorer.models.storage import Model, ModelManifest, ModelSide, new_model
from phrase_scorer.text.moses_text import MosesText
from phrase_scorer.text.raw_text import RawScheme, TextFormat
from phrase_scorer.text.reversible_text import ReversibleText
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextSide:
    """The files of one language. `language` is set if they are raw."""

    train: StrPath | None
    dev: StrPath | None
    language: str | None

    def prepared(
        self, train: list[Words], dev: list[Words], first_version: bool
    ) -> tuple[list[Words], list[Words], RawScheme | None]:
        """The training and dev sentences as tokens, and what was learned to make them so."""
        if not (self.language and train):
            return train, dev, None
        learn = MosesText.learn if first_version else ReversibleText.learn
        scheme, train = learn(self.language, map(" ".join, train))
        return train, list(map(TextFormat(scheme).prepare, dev)), scheme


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

    def prepare(
        self, manifest: ModelManifest, first_version: bool = False
    ) -> tuple[Model, Corpus, Corpus | None]:
        """An untrained model with its vocabularies, the training data, and the dev data.

        `first_version` handles the text as version 1 did, for a run that began with it.
        """
        train_sides = self._read(self.source.train, self.target.train)
        dev_sides, schemes = self._read(self.source.dev, self.target.dev), []
        for i, side in enumerate((self.source, self.target)):
            prepared = side.prepared(train_sides[i], dev_sides[i], first_version)
            train_sides[i], dev_sides[i], scheme = prepared
            schemes.append(scheme)
        translates, inverse = not manifest.is_language_model, manifest.inverse
        files = [self.source.train, self.target.train]
        text = _pair_up(files, train_sides, self.alignment, inverse, self.reading)
        text = text.usable(str(self.target.train), manifest.recipe.training.max_length, translates)
        dev = None
        if self.target.dev:
            dev_files = [self.source.dev, self.target.dev]
            dev = _pair_up(dev_files, dev_sides, None, inverse, self.reading)
            dev = dev.usable(self.target.dev, self.reading.max_words, translates)

        sources, targets = zip(*text.pairs, strict=True)
        vocabularies = learn_vocabularies(
            sources, targets, manifest.recipe.vocabulary, not first_version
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

    def _read(self, *paths: StrPath | None) -> list[list[Words]]:
        """The sentences of both sides. A side without a file has none."""
        files = [TrainingFile(path, self.reading) if path else None for path in paths]
        sides = [list(file or ()) for file in files]
        check_parallel([path for path in paths if path], list(compress(sides, paths)))
        raw_cure = None if self.target.language else "For raw text, give --raw."
        check_sides([file for file in files if file], raw_cure)
        return sides


def _warn_if_foreign(dev: AlignedText, model: Model) -> None:
    unknown = UnknownTally("predicted dev", model.target.vocabulary, model.source.vocabulary)
    unknown.count(EncodedText.of(target for _, target in dev.pairs))
    unknown.warn("the model")


def _pair_up(
    paths: Sequence[StrPath | None],
    sides: Sequence[list[Words]],
    alignment: StrPath | None,
    inverse: bool,
    options: ReadOptions,
) -> AlignedText:
    """Pair up the lines of both sides. A language model's missing source becomes empty lines."""
    sources, targets = (side or [()] * max(map(len, sides)) for side in sides)
    pairs = list(zip(sources, targets, strict=True))
    links = []
    if alignment:
        links = list(read_alignment(alignment, sides, str(paths[0]), options))
        check_linked(map(len, links), map(all, pairs), alignment)
    if inverse:
        pairs = [(target, source) for source, target in pairs]
        links = [[(j, i) for i, j in sentence] for sentence in links]
    return AlignedText(pairs, links)
