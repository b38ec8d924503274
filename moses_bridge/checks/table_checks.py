"""Checking text phrase tables and reordering tables, line by line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from moses_bridge.checks.findings import Findings, check_storage
from moses_bridge.core.errors import USE_MOSES, InputError, StrPath
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.words import NUMBER, SEPARATOR, split_words
from moses_bridge.formats.alignment import parse_links
from moses_bridge.formats.table.phrase_table import (
    LOG_FLOOR,
    SCORES,
    RuleTableError,
    WrongKindError,
    read_table,
    refuse_joined_lines,
    unusable_score,
)
from moses_bridge.io.reading import ReadOptions, read_lines

_SMALLEST = math.exp(LOG_FLOOR) * 0.999


def _is_hiero_layout(fields: list[str]) -> bool:
    """Hiero's lines begin with the left-hand side and hold costs, so the line checks do not fit."""
    return split_words(fields[0]) == ("[X]",) and len(fields) > 3


@dataclass
class TableCheck:
    """Checks one table. Afterwards `columns` is the number of scores on its first line."""

    path: StrPath
    options: ReadOptions
    factors: tuple[int, int] | None = None  # factors per source and target word, from an ini
    allows_rules: bool = False
    columns: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        self.findings = Findings(self.path)

    def as_phrase_table(self) -> None:
        with self.findings.catching():
            self._refuse_other_kinds()
            for line, fields in self._sorted_entries(3):
                if self.allows_rules and line == 1 and _is_hiero_layout(fields):
                    break
                self._check_scores(fields[2], line)
                self._check_phrases(fields, line)
            check_storage(self.findings)

    def as_reordering_table(self, fields_needed: int = 3) -> None:
        """`fields_needed` is 2 for a model that is conditioned on the source alone."""
        with self.findings.catching():
            for line, fields in self._sorted_entries(fields_needed):
                self._check_scores(fields[fields_needed - 1], line)
            check_storage(self.findings, needs_final_newline=True)

    def _refuse_other_kinds(self) -> None:
        """Raise if this is not a phrase table at all. The line checks report all other faults."""
        try:
            read_table(self.path, self.options.silent())
        except RuleTableError as error:
            if not self.allows_rules:
                raise
            self.findings.note(error.line, f"{error.cause}. {USE_MOSES}")
        except WrongKindError:
            raise
        except InputError:
            pass

    def _sorted_entries(self, fields_needed: int) -> Iterator[tuple[int, list[str]]]:
        """The lines that have enough fields, checked for the order that binarisers need."""
        previous, is_empty = b"", True
        for line, text in read_lines(self.path, self.options):
            fields = text.split(SEPARATOR)
            if len(fields) < fields_needed:
                what = f"only {len(fields)} field(s)" if text.strip(" \t") else "a blank line"
                self.findings.error(line, f"{what}, which Moses cannot load", what)
                continue
            refuse_joined_lines(fields, self.path, line)
            encoded = text.encode(self.options.output_encoding, "surrogateescape")
            if encoded < previous:
                message = "out of order: binarising needs the order of LC_ALL=C sort"
                self.findings.warning(line, message, "order")
            previous, is_empty = encoded, False
            yield line, fields
        if is_empty:
            self.findings.error(None, "the table has no entries")

    def _check_scores(self, text: str, line: int) -> None:
        if not SCORES.fullmatch(text):
            junk = next((t for t in split_words(text) if not NUMBER.fullmatch(t)), "")
            self.findings.error(line, f"the score {junk[:40]!r} is not a number", "number")
            return
        scores = list(map(float, text.split()))
        self.columns = self.columns or len(scores)
        if len(scores) != self.columns:
            message = f"{len(scores)} scores, but the first entry has {self.columns}"
            self.findings.error(line, message, "count")
        if min(scores) >= _SMALLEST and max(scores) <= LARGEST_NUMBER:
            return
        for column, score in enumerate(scores):
            if fault := unusable_score(score, column):
                error = InputError(fault.cause, self.path, line, fault.cure)
                self.findings.refusal(error, f"{'negative' if score < 0 else 'infinite'} {column}")
            elif score < _SMALLEST:
                message = f"the score {score:g} in column {column} (from 0) counts as exp(-100)"
                self.findings.warning(line, message, f"floor {column}")

    def _check_phrases(self, fields: list[str], line: int) -> None:
        try:
            source, target = (self.options.words(text, self.path, line) for text in fields[:2])
            if len(fields) > 3:
                parse_links(fields[3], (source, target), self.path, line)
        except InputError as error:
            self.findings.refusal(error, "phrases")
            return
        if self.factors and fields[5:] and fields[5].strip(" \t"):
            message = f"the built-in decoder does not support sparse features. {USE_MOSES}"
            self.findings.note(line, message, "sparse")
        if not source:
            self.findings.warning(line, "the source is empty, so Moses skips the entry", "source")
        if not target:
            self.findings.warning(line, "the target is empty: it deletes the source", "target")
        if self.factors is None:
            return
        for text, words, needed in zip(fields, (source, target), self.factors, strict=False):
            if text.count("|") == (needed - 1) * len(words):
                continue
            terminals = (word for word in words if (word[0], word[-1]) != ("[", "]"))
            if misfit := next((w for w in terminals if w.count("|") != needed - 1), None):
                message = f"{misfit[:40]!r} has {misfit.count('|') + 1} factor(s), not {needed}"
                if misfit.count("|") < needed:
                    self.findings.error(line, message, "few factors")
                else:
                    cure = "Moses drops the rest; a literal | is written &#124;."
                    self.findings.warning(line, f"{message}. {cure}", "many factors")
