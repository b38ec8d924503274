"""Writing the phrase table and the reordering table, through two sorts on disk.

Occurrences are sorted by target to count each target phrase. The distinct pairs are then sorted by
source, to count each source phrase and to be written in the order of `LC_ALL=C sort`, which Moses's
binarisers need.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.building.extract import AlignedCorpus, Extractor
from moses_bridge.building.lexicon import estimate_lexicons
from moses_bridge.building.phrase_scores import (
    RecordTypes,
    distinct_pairs,
    format_probabilities,
    link_matrices,
    occurrences,
    orientation_counts,
    phrase_counts,
)
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError
from moses_bridge.core.ragged import Integers, Ragged
from moses_bridge.core.words import SEPARATOR
from moses_bridge.formats.alignment import format_links
from moses_bridge.io.disk_sort import SortRecords, SortSpace, whole_groups
from moses_bridge.io.progress import progress
from moses_bridge.io.writing import atomic_text, naming_failures

_BATCH_WORDS = 1 << 15
_BLOCK_RECORDS = 1 << 13


class TableOptions(NamedTuple):
    max_phrase_length: int
    sort_bytes: int
    encoding: str


def write_tables(
    source: EncodedText,
    target: EncodedText,
    links: Ragged,
    phrase_table: Path,
    reordering_table: Path | None,
    options: TableOptions,
) -> int:
    """Write the tables and return their number of lines. The sorts use the tables' folder."""
    max_phrase_length, sort_bytes, encoding = options
    count = 0
    with (
        naming_failures(phrase_table),
        SortSpace(phrase_table.parent, sort_bytes) as scratch,
        atomic_text(phrase_table, encoding) as phrases,
        atomic_text(reordering_table, encoding)
        if reordering_table
        else nullcontext() as reordering,
        progress("Writing tables", "pairs") as bar,
    ):
        scorer = _PairScorer(source, target, links, options, scratch)
        for pairs in scorer.sorted_pairs():
            heads = scorer.heads(pairs)
            phrases.write(_lines(heads, scorer.phrase_fields(pairs)))
            if reordering:
                orientations = map(tuple, pairs["counts"].tolist())
                reordering.write(_lines(heads, map(format_probabilities, orientations)))
            count += len(pairs)
            bar.update(len(pairs))
        if not count:
            cause = f"no phrase pair of up to {max_phrase_length} words agrees with the alignment"
            raise InputError(cause, cure="Check that the alignment has links, or add more text.")
    return count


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

    def spell(self, phrases: Integers) -> Iterator[str]:
        """Each phrase's words, every one followed by a space."""
        return map("".join, self._spellings[phrases].tolist())


class _PairScorer:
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

    def heads(self, pairs: SortRecords) -> list[str]:
        """The start of each pair's line in both tables."""
        sources, targets = self._source.spell(pairs["source"]), self._target.spell(pairs["target"])
        return [f"{f}||| {e}||| " for f, e in zip(sources, targets, strict=True)]

    def phrase_fields(self, pairs: SortRecords) -> Iterator[str]:
        """p(f|e), lex(f|e), p(e|f), lex(e|f); the alignment; count(e), count(f), count(f, e)."""
        joint = occurrences(pairs["counts"])
        source_counts, target_counts = phrase_counts(pairs, "source"), pairs["target_count"]
        links = link_matrices(pairs["links"])
        columns = (
            np.divide(joint, target_counts, dtype=np.float32).tolist(),
            pairs["inverse_lexical"].tolist(),
            np.divide(joint, source_counts, dtype=np.float32).tolist(),
            self._lexicon.weights(pairs["source"], pairs["target"], links).tolist(),
            map(_format_link_bits, map(tuple, pairs["links"].tolist())),
            target_counts.tolist(),
            source_counts.tolist(),
            joint.tolist(),
        )
        return map("%g %g %g %g ||| %s ||| %d %d %d ||| |||".__mod__, zip(*columns, strict=True))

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
    return format_links(
        (source, target)
        for target, sources in enumerate(bits)
        for source in range(sources.bit_length())
        if sources >> source & 1
    )


def _lines(heads: Iterable[str], tails: Iterable[str]) -> str:
    return "\n".join(map(str.__add__, heads, tails)) + "\n"
