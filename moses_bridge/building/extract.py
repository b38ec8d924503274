"""Finding every phrase pair that agrees with the word alignment (Koehn et al. 2003).

All sentences of a batch are searched at once: positions count through the whole batch, and each
step works on arrays of spans.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from moses_bridge.core.ragged import Integers, Mask, Ragged, stretches


@dataclass(frozen=True)
class AlignedCorpus:
    source: Ragged
    target: Ragged
    links: Ragged

    def batches(self, words: int) -> Iterator["AlignedCorpus"]:
        """Consecutive parts of about `words` words, both sides together."""
        for first, end in stretches(self.source.starts + self.target.starts, words):
            arrays = (self.source, self.target, self.links)
            yield AlignedCorpus(*(array.part(first, end) for array in arrays))

    def flat_links(self) -> tuple[Integers, Integers]:
        """The two ends of each link, as indices into `source.values` and `target.values`."""
        return (
            self.links.values[:, 0] + np.repeat(self.source.starts[:-1], self.links.lengths),
            self.links.values[:, 1] + np.repeat(self.target.starts[:-1], self.links.lengths),
        )


class Spans(NamedTuple):
    """Occurrences of phrase pairs, by their first and last positions in the batch."""

    source_first: Integers
    source_last: Integers
    target_first: Integers
    target_last: Integers

    def select(self, kept: Mask) -> "Spans":
        return Spans(*(positions[kept] for positions in self))


@dataclass(frozen=True)
class BatchSide:
    """One side of a batch: each position's word, sentence bounds and count of earlier links."""

    words: Integers
    sentence_first: Integers
    sentence_last: Integers
    links_before: Integers

    @classmethod
    def of(cls, sentences: Ragged, link_ends: Integers) -> "BatchSide":
        links = np.bincount(link_ends, minlength=len(sentences.values))
        return cls(
            sentences.values,
            np.repeat(sentences.starts[:-1], sentences.lengths),
            np.repeat(sentences.starts[1:] - 1, sentences.lengths),
            np.concatenate(([0], np.cumsum(links))),
        )

    def links_within(self, first: Integers, last: Integers) -> Integers:
        return self.links_before[last + 1] - self.links_before[first]

    def phrases(self, first: Integers, last: Integers, width: int, padding: int) -> Integers:
        """The word ids of spans, as [spans, width]."""
        positions = first[:, None] + np.arange(width)
        words = self.words.take(positions, mode="clip")
        return np.where(positions <= last[:, None], words, padding)


class Extractor:
    """The phrase pairs of one batch, of at most `width` words on each side."""

    def __init__(self, batch: AlignedCorpus, width: int) -> None:
        sources, targets = batch.flat_links()
        self.source = BatchSide.of(batch.source, sources)
        self.target = BatchSide.of(batch.target, targets)
        self._width = width
        self._links = np.sort(self._link_keys(sources, targets))
        # For each target word: the lowest and highest source positions that it is linked to, and
        # all of them as bits, counted from the lowest. Links too far apart are in no phrase.
        self._lowest = np.full(len(self.target.words), len(self.source.words))
        self._highest = np.full(len(self.target.words), -1)
        self._bits = np.zeros(len(self.target.words), np.int64)
        np.minimum.at(self._lowest, targets, sources)
        np.maximum.at(self._highest, targets, sources)
        np.bitwise_or.at(self._bits, targets, 1 << (sources - self._lowest[targets]).clip(0, width))

    def spans(self) -> Iterator[Spans]:
        """Yield every phrase pair occurrence once, in arrays no longer than the target side."""
        for tight in self._tight_spans():
            for widened in self._widenings(tight, left=1, right=0):
                yield from self._widenings(widened, left=0, right=1)

    def linked_spans(self) -> Iterator[Spans]:
        """Yield only those of `spans` whose first and last words are linked, on both sides."""
        is_linked = self._highest >= 0
        for spans in self._tight_spans():
            yield spans.select(is_linked[spans.target_first] & is_linked[spans.target_last])

    def link_bits(self, spans: Spans) -> Integers:
        """[spans, width]: for each target word, bit i is set if it is linked to source word i."""
        positions = spans.target_first[:, None] + np.arange(self._width)
        shifts = self._lowest.take(positions, mode="clip") - spans.source_first[:, None]
        bits = self._bits.take(positions, mode="clip") << shifts.clip(0, self._width)
        return np.where(positions <= spans.target_last[:, None], bits, 0)

    def is_linked(self, sources: Integers, targets: Integers) -> Mask:
        """Whether each pair of positions is a link. Either may lie one step outside the batch."""
        keys = self._link_keys(sources, targets)
        return self._links.take(np.searchsorted(self._links, keys), mode="clip") == keys

    def _link_keys(self, sources: Integers, targets: Integers) -> Integers:
        return targets * (len(self.source.words) + 2) + sources

    def _tight_spans(self) -> Iterator[Spans]:
        """Pair each target span with its smallest source span, if consistent with the links."""
        first = np.arange(len(self.target.words))
        spans = Spans(self._lowest, self._highest, first, first)
        for _ in range(self._width):
            spans = spans.select(spans.source_last - spans.source_first < self._width)
            linked = spans.select(spans.source_last >= 0)
            yield linked.select(
                self.source.links_within(linked.source_first, linked.source_last)
                == self.target.links_within(linked.target_first, linked.target_last)
            )
            spans = spans.select(spans.target_last < self.target.sentence_last[spans.target_first])
            last = spans.target_last + 1
            spans = Spans(
                np.minimum(spans.source_first, self._lowest[last]),
                np.maximum(spans.source_last, self._highest[last]),
                spans.target_first,
                last,
            )

    def _widenings(self, spans: Spans, left: int, right: int) -> Iterator[Spans]:
        """Yield the spans, then keep extending them over unaligned source words on one side."""
        while len(spans.source_first):
            yield spans
            first, last = spans.source_first - left, spans.source_last + right
            spans = spans._replace(source_first=first, source_last=last).select(
                (last - first < self._width)
                & (first >= self.source.sentence_first[spans.source_first])
                & (last <= self.source.sentence_last[spans.source_first])
            )
            added = spans.source_first if left else spans.source_last
            spans = spans.select(self.source.links_within(added, added) == 0)
