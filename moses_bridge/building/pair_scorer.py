"""Extracting, counting and scoring phrase pairs, through two sorts on disk.

Occurrences are sorted by target to count each target phrase. The distinct pairs are then sorted by
source, to count each source phrase and to be written in the order of `LC_ALL=C sort`, which Moses's
binarisers need.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.building.extract import AlignedCorpus, Extractor
from moses_bridge.building.lexicon import estimate_lexicons
from moses_bridge.building.phrase_scores import (
    RecordTypes,
    distinct_pairs,
    link_matrices,
    occurrences,
    orientation_counts,
    phrase_counts,
)
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.ragged import Integers, Ragged
from moses_bridge.core.row_texts import formatted_rows, joined_rows
from moses_bridge.core.words import SEPARATOR
from moses_bridge.formats.alignment import format_links
from moses_bridge.io.disk_sort import SortRecords, SortSpace, whole_groups
from moses_bridge.io.progress import progress

_BATCH_WORDS = 1 << 15
_BLOCK_RECORDS = 1 << 13


class TableOptions(NamedTuple):
    max_phrase_length: int
    sort_bytes: int
    encoding: str


class PairCounts(NamedTuple):
    """How often some pairs were seen, and their sources and their targets."""

    joint: Integers
    source: Integers
    target: Integers

    @classmethod
    def of(cls, pairs: SortRecords) -> "PairCounts":
        """`pairs` must hold whole source phrases."""
        joint = occurrences(pairs["counts"])
        return cls(joint, phrase_counts(pairs, "source"), pairs["target_count"])


class _SortedWords:
    """A text whose word ids are chosen so that padded phrases sort like the table's lines.

    The separator is numbered among the words and pads the phrases, since it is what follows a
    phrase on its line.
    """

    def __init__(self, text: EncodedText, encoding: str) -> None:
        words = sorted(
            [*text.words, SEPARATOR], key=lambda w: f"{w} ".encode(encoding, "surrogateescape")
        )
        self.sentences = text.renumbered(words).ids
        self.size = len(words)
        self.padding = words.index(SEPARATOR)
        self._spellings = np.array([f"{word} " for word in words], object)
        self._spellings[self.padding] = ""

    def spell(self, phrases: Integers) -> NDArray[np.object_]:
        """Each phrase's words, every one followed by a space."""
        return self._spellings[phrases]


class PairScorer:
    """Extracts and counts the phrase pairs of one corpus, and formats their table fields."""

    def __init__(
        self,
        source: EncodedText,
        target: EncodedText,
        links: Ragged,
        options: TableOptions,
        scratch: SortSpace,
    ) -> None:
        self._source = _SortedWords(source, options.encoding)
        self._target = _SortedWords(target, options.encoding)
        self._corpus = AlignedCorpus(self._source.sentences, self._target.sentences, links)
        words = max(self._source.size, self._target.size)
        self._types = RecordTypes(options.max_phrase_length, words)
        self._scratch = scratch
        nulls = self._source.padding, self._target.padding
        self._lexicon, self._inverse_lexicon = estimate_lexicons(self._corpus, nulls, scratch)

    def sorted_pairs(self) -> Iterator[SortRecords]:
        """Blocks of `pair` records in the table's order, each holding whole source phrases."""
        by_source = self._scratch.sort(self._distinct_pairs(), "target")
        return whole_groups(by_source, "source", _BLOCK_RECORDS)

    def _distinct_pairs(self) -> Iterator[SortRecords]:
        by_target = self._scratch.sort(self._occurrences(), "links")
        with progress("Counting phrases", "pairs") as bar:
            for seen in whole_groups(by_target, "target", _BLOCK_RECORDS):
                pairs = distinct_pairs(seen, self._types, self._inverse_lexicon)
                yield pairs
                bar.update(len(pairs))

    def phrases(self, pairs: SortRecords) -> tuple[list[str], list[str]]:
        """The sources and the targets, each word followed by a space."""
        sources, targets = self._source.spell(pairs["source"]), self._target.spell(pairs["target"])
        return joined_rows(sources), joined_rows(targets)

    def lengths(self, pairs: SortRecords) -> Integers:
        """The words of both sides together."""
        sides = (pairs["source"], self._source), (pairs["target"], self._target)
        return np.sum([(ids != side.padding).sum(axis=1) for ids, side in sides], axis=0)

    def heads(self, pairs: SortRecords) -> list[str]:
        """The start of each pair's line in both tables."""
        sources, targets = self._source.spell(pairs["source"]), self._target.spell(pairs["target"])
        return joined_rows(sources, "||| ", targets, "||| ")

    def lexical_weights(self, pairs: SortRecords) -> tuple[list[float], list[float]]:
        """lex(f|e) and lex(e|f)."""
        links = link_matrices(pairs["links"])
        direct = self._lexicon.weights(pairs["source"], pairs["target"], links)
        return pairs["inverse_lexical"].tolist(), direct.tolist()

    def tails(self, pairs: SortRecords, counts: PairCounts) -> Iterator[str]:
        """What follows the scores: the alignment; count(e), count(f), count(f, e)."""
        numbers = np.column_stack([counts.target, counts.source, counts.joint]).astype(np.uint32)
        ends = formatted_rows(" ||| %d %d %d ||| |||".__mod__, numbers)
        return map(str.__add__, formatted_rows(_format_link_bits, pairs["links"]), ends)

    def _occurrences(self) -> Iterator[SortRecords]:
        width = self._types.width
        with progress("Extracting phrases", "sentences", len(self._corpus.source)) as bar:
            for batch in self._corpus.batches(_BATCH_WORDS):
                extractor = Extractor(batch, width)
                for spans in extractor.spans():
                    records = np.empty(len(spans.source_first), self._types.occurrence)
                    records["source"] = extractor.source.phrases(
                        spans.source_first, spans.source_last, width, self._source.padding
                    )
                    records["target"] = extractor.target.phrases(
                        spans.target_first, spans.target_last, width, self._target.padding
                    )
                    records["links"] = extractor.link_bits(spans)
                    records["counts"] = orientation_counts(extractor, spans)
                    yield records
                bar.update(len(batch.source))


@lru_cache(maxsize=1 << 16)
def _format_link_bits(bits: Sequence[int]) -> str:
    return "||| " + format_links(
        (source, target)
        for target, sources in enumerate(bits)
        for source in range(sources.bit_length())
        if sources >> source & 1
    )
