"""Training pairs as arrays of word numbers: choosing among them, and encoding them for a model."""

import logging
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Mask, Ragged
from moses_bridge.core.words import Pair, escape, unescape
from phrase_scorer.inference.unknown_replacement import positional_ids
from phrase_scorer.models.storage import Model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlignedText:
    """Pairs as the network sees them, and their `link_rows` if there is an alignment."""

    pairs: PairBatch
    links: Ragged | None = None

    @classmethod
    def of(cls, pairs: Iterable[Pair]) -> Self:
        """Collect a stream of pairs, without ever holding their words as strings."""
        both = EncodedText.of(chain.from_iterable(pairs))
        is_source = np.arange(len(both)) % 2 == 0
        return cls(PairBatch(both.select(is_source), both.select(~is_source)))

    def inverted(self) -> "AlignedText":
        links = self.links and Ragged(self.links.values[:, ::-1], self.links.lengths)
        return AlignedText(PairBatch(self.pairs.targets, self.pairs.sources), links)

    def usable(self, path: StrPath, max_length: int, needs_source: bool) -> "AlignedText":
        """Drop the pairs that have an empty side or are too long, and warn how many there were."""
        sources, targets = self.pairs.sources.lengths, self.pairs.targets.lengths
        whole = (targets > 0) & ((sources > 0) | (not needs_source))
        keep = whole & (np.maximum(sources, targets) <= max_length)
        if not keep.any():
            raise InputError(f"no pair has 1 to {max_length} words on each side", path)
        if not keep.all():
            empty, dropped = np.count_nonzero(~whole), np.count_nonzero(~keep)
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
        return self._selected(np.array(keep))

    def _selected(self, keep: Mask) -> "AlignedText":
        return AlignedText(self.pairs.select(keep), self.links and self.links.select(keep))

    def encode(self, model: Model) -> Corpus:
        vocabulary, backwards = model.target.vocabulary, model.manifest.right_to_left
        if vocabulary.positional_unknowns and self.links:
            aligned = zip(self.pairs.targets, self.links, strict=True)
            ids = (positional_ids(vocabulary, target, links) for target, links in aligned)
            targets = IdSequences.of(map(reversed, ids) if backwards else ids)
        else:
            targets = IdSequences.encoding(self.pairs.targets, vocabulary, backwards)
        return Corpus(IdSequences.encoding(self.pairs.sources, model.source.vocabulary), targets)

    @property
    def is_escaped(self) -> bool:
        """Whether most of the target words that hold a special character spell it as an entity."""
        words = self.pairs.targets.words
        escaped = sum(unescape(word) != word for word in words)
        return escaped >= sum(unescape(word) == word != escape(word) for word in words)
