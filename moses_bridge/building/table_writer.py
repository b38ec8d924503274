"""Writing the phrase table and the reordering table of an aligned corpus."""

from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path

import numpy as np

from moses_bridge.building.pair_scorer import PairCounts, PairScorer, TableOptions
from moses_bridge.building.phrase_scores import format_probabilities
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError
from moses_bridge.core.ragged import Ragged
from moses_bridge.core.row_texts import formatted_rows
from moses_bridge.io.disk_sort import SortRecords, SortSpace
from moses_bridge.io.progress import progress
from moses_bridge.io.writing import atomic_text, naming_failures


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
        scorer = PairScorer(source, target, links, options, scratch)
        for pairs in scorer.sorted_pairs():
            heads = scorer.heads(pairs)
            phrases.write(_lines(heads, _phrase_fields(scorer, pairs)))
            if reordering:
                orientations = formatted_rows(format_probabilities, pairs["counts"])
                reordering.write(_lines(heads, orientations))
            count += len(pairs)
            bar.update(len(pairs))
        if not count:
            cause = f"no phrase pair of up to {max_phrase_length} words agrees with the alignment"
            raise InputError(cause, cure="Check that the alignment has links, or add more text.")
    return count


def _phrase_fields(scorer: PairScorer, pairs: SortRecords) -> Iterator[str]:
    """p(f|e), lex(f|e), p(e|f), lex(e|f), and the further fields."""
    counts, (inverse_lexical, lexical) = PairCounts.of(pairs), scorer.lexical_weights(pairs)
    inverse = np.divide(counts.joint, counts.target, dtype=np.float32).tolist()
    direct = np.divide(counts.joint, counts.source, dtype=np.float32).tolist()
    columns = inverse, inverse_lexical, direct, lexical, scorer.tails(pairs, counts)
    return map("%g %g %g %g %s".__mod__, zip(*columns, strict=True))


def _lines(heads: Iterable[str], tails: Iterable[str]) -> str:
    return "\n".join(map(str.__add__, heads, tails)) + "\n"
