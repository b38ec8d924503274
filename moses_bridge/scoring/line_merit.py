"""How much a line of a scored phrase table is worth keeping, by its counts and its scores."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import NamedTuple

from moses_bridge.core.words import NUMBER, SEPARATOR, Words, split_words
from moses_bridge.formats.table.phrase_table import LOG_FLOOR

_LOWEST_SCORE = math.exp(LOG_FLOOR)
_STANDARD_COLUMNS = 4  # p(source | target) and p(target | source), each with its lexical weight
_MOST_GROUPED = 20_000  # lines held at once, however many translations a source has


class ScoredColumns(NamedTuple):
    """What the scores of a table mean: the `original` ones come first, then one for each model."""

    original: int
    inverse: Sequence[bool]
    """For each model, whether it predicts the source instead of the target."""
    normalized: bool


class Evidence(NamedTuple):
    """What is known about a line. `neural` and `table` are means of natural logs."""

    source: Words
    target: Words
    pair_count: float
    neural: float
    """The models' scores for each word that they predict, the end counting as one."""
    table: float
    """The table's first four scores. Later ones are penalties and flags as often as not."""


def merit(line: Evidence) -> float:
    """Higher for a pair that new text is likely to need, and that is likely to be right."""
    return math.log(line.pair_count) + 0.5 * line.neural + 0.2 * line.table - 0.5 * len(line.source)


def read_evidence(lines: Iterable[str], columns: ScoredColumns) -> Iterator[Evidence]:
    """The evidence for each line of a table that has been checked already."""
    standard = min(columns.original, _STANDARD_COLUMNS)
    # A table without lexical weights has p(target | source) second, or nothing else.
    direct = 2 if standard == _STANDARD_COLUMNS else min(1, standard - 1)
    for source, group in _by_source(lines):
        rows = [(fields, _log_scores(fields[2])) for fields in group]
        rarest = min((logs[direct] for _, logs in rows if logs[direct] > LOG_FLOOR), default=0.0)
        for fields, logs in rows:
            target = split_words(fields[1])
            # Without counts, assume that the source's least likely translation was seen once.
            count = _stated_count(fields, logs[direct]) or math.exp(logs[direct] - rarest)
            neural = _per_word(logs[columns.original :], source, target, columns)
            yield Evidence(source, target, count, neural, sum(logs[:standard]) / standard)


def _by_source(lines: Iterable[str]) -> Iterator[tuple[Words, list[list[str]]]]:
    """The fields of neighbouring lines that have the same source."""
    split_lines = (line.split(SEPARATOR) for line in lines)
    for source, group in groupby(split_lines, lambda fields: fields[0]):
        while part := list(islice(group, _MOST_GROUPED)):
            yield split_words(source), part


def _log_scores(text: str) -> list[float]:
    scores = map(float, text.split())
    return [math.log(min(score, 1)) if score > _LOWEST_SCORE else LOG_FLOOR for score in scores]


def _stated_count(fields: Sequence[str], log_direct: float) -> float | None:
    """How often the pair was seen. Moses counts target, source and pair; old tables omit pair."""
    counts = fields[4].split() if len(fields) > 4 else []
    if len(counts) not in (2, 3) or not NUMBER.fullmatch(counts[-1]):
        return None
    count = float(counts[-1]) * (1 if len(counts) == 3 else math.exp(log_direct))
    return count if 0 < count < math.inf else None


def _per_word(logs: Sequence[float], source: Words, target: Words, columns: ScoredColumns) -> float:
    total = 0.0
    for score, inverse in zip(logs, columns.inverse, strict=False):
        total += score if columns.normalized else score / (len(source if inverse else target) + 1)
    return total / len(columns.inverse)
