"""From the files given to `hybrid-mt train` to vocabularies and encoded pairs."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Pair, Words, escape, unescape
from moses_bridge.formats.alignment import Link, read_alignment
from moses_bridge.formats.corpus import check_parallel, read_sentences
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.unknown_replacement import positional_ids
from phrase_scorer.jobs.text import TextFormat
from phrase_scorer.models.storage import Model
from phrase_scorer.text.raw_text import Casing, RawText
from phrase_scorer.text.sequences import Ragged
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TextSide:
    """The files of one language. `language` is set if they are raw."""

    train: StrPath | None
    dev: StrPath | None
    language: str | None

    def read(self, options: ReadOptions) -> tuple[list[Words], list[Words], Casing | None]:
        """The training sentences, the dev sentences, and the casing learned from the former."""
        train = list(read_sentences(self.train, options)) if self.train else []
        casing = None
        if self.language and train:
            casing, train = RawText.learn(self.language, map(" ".join, train))
        dev = list(TextFormat(casing).read(self.dev, options)) if self.dev else []
        return train, dev, casing


@dataclass(frozen=True)
class AlignedText:
    """Pairs as the network sees them. `links` is empty without an alignment."""

    pairs: list[Pair]
    links: list[list[Link]]

    def usable(self, path: StrPath, max_length: int, needs_source: bool) -> "AlignedText":
        """Without the pairs that have an empty side or are too long, which are counted aloud."""
        whole = [bool(target and (source or not needs_source)) for source, target in self.pairs]
        keep = [
            ok and max(map(len, p)) <= max_length for ok, p in zip(whole, self.pairs, strict=True)
        ]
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
            Ragged.of(model.source.vocabulary.encode(source) for source, _ in self.pairs),
            Ragged.of(ids[::direction] for ids in targets),
        )

    @property
    def is_escaped(self) -> bool:
        """Whether most of the target words that hold a special character spell it as an entity."""
        words = {word for _, target in self.pairs for word in target}
        escaped = sum(unescape(word) != word for word in words)
        return escaped >= sum(unescape(word) == word != escape(word) for word in words)


def pair_up(
    paths: Sequence[StrPath | None],
    sides: Sequence[list[Words]],
    alignment: StrPath | None,
    inverse: bool,
    options: ReadOptions,
) -> AlignedText:
    """Join a source and a target, either of which a language model may lack."""
    check_parallel([path for path in paths if path], list(compress(sides, paths)))
    sources, targets = (side or [()] * max(map(len, sides)) for side in sides)
    pairs = list(zip(sources, targets, strict=True))
    links = read_alignment(alignment, pairs, options) if alignment else []
    if inverse:
        pairs = [(target, source) for source, target in pairs]
        links = [[(j, i) for i, j in sentence] for sentence in links]
    return AlignedText(pairs, links)
