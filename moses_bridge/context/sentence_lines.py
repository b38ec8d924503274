"""Making each sentence's own lines of the phrase table and of the reordering tables."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from moses_bridge.context.context_scorer import ContextScorer, Option
from moses_bridge.context.table_index import Line, TableIndex
from moses_bridge.core.errors import StrPath
from moses_bridge.core.scoring import Scorer, Scores
from moses_bridge.core.words import Words
from moses_bridge.formats.table.phrase_table import LOG_FLOOR, can_be_in_table
from moses_bridge.io.writing import as_member
from moses_bridge.sharding.shard_writer import ShardResult

_MARK = re.compile(r"[0-9]+\.[0-9]+(@+)")


class Marks(NamedTuple):
    """Renames a text's words, so that each occurrence matches only the lines made for it.

    Word 3 of sentence 12 becomes `012.3@word`. The padding keeps the table in sorted order.
    """

    sentences: int
    separator: str

    @classmethod
    def for_text(cls, sentences: Iterable[Words]) -> Self:
        """Choose marks that no word of the text has, since unknown words keep their names."""
        count = longest = 0
        for words in sentences:
            count += 1
            longest = max([longest, *(len(m[1]) for m in map(_MARK.match, words) if m)])
        return cls(count, "@" * (longest + 1))

    def marked(self, words: Words, line: int) -> list[str]:
        number = str(line).zfill(len(str(self.sentences)))
        return [
            f"{number}.{position}{self.separator}{word}" for position, word in enumerate(words, 1)
        ]


class _SpanLine(NamedTuple):
    option: Option
    line: Line
    is_added: bool = False  # the table lacks this pair


def added_columns(scorer_columns: int) -> int:
    """The scorer's columns are followed by one that counts the pairs which the table lacks."""
    return scorer_columns + 1


@dataclass(frozen=True)
class ContextWork:
    """Turns numbered sentences into their part of each output.

    `outputs` are the phrase table, the marked text, and the index's reordering tables.
    """

    index: TableIndex
    scorer: ContextScorer[Any]
    marks: Marks
    table_columns: int
    outputs: Sequence[StrPath]
    encoding: str
    scorers: Sequence[Scorer] = ()

    def __call__(self, content: Sequence[tuple[int, Words]]) -> ShardResult:
        numbers, sentences = zip(*content, strict=True)
        readings = self.scorer.read(sentences)
        entries = list(map(self._entries, sentences, map(self.scorer.proposals, readings)))
        options = ([entry.option for entry in group] for group in entries)
        scores = list(map(self.scorer.score, readings, options))
        by_output = zip(*map(self._texts, numbers, sentences, entries, scores), strict=True)
        result = self._result(list(map("".join, by_output)))
        result.counts["pairs"] = sum(map(len, entries))
        result.counts["at_floor"] = sum(int((logs <= LOG_FLOOR).sum()) for logs in scores)
        return result

    def ending(self, counts: Mapping[str, int]) -> ShardResult:
        """A line that matches nothing for each table that is empty, since that cannot be loaded."""
        words = ("none",)
        line = self._added_line(Option(0, 1, words))
        texts = self._texts(0, words, [line], np.zeros((1, self.scorer.columns)))
        return self._result(["" if counts[f"size{n}"] else text for n, text in enumerate(texts)])

    def marked_text(self, sentences: Iterable[Words]) -> Iterator[Words]:
        """What the decoder is to be given, without running the scorer."""
        for number, words in enumerate(sentences, 1):
            yield self._marked(number, words, self._from_table(words))

    def _marked(self, number: int, words: Words, entries: Iterable[_SpanLine]) -> Words:
        marked, covered = self.marks.marked(words, number), _covered(entries)
        return tuple(marked[at] if at in covered else word for at, word in enumerate(words))

    def _result(self, texts: Sequence[str]) -> ShardResult:
        parts = zip(texts, self.outputs, strict=True)
        return ShardResult(
            [as_member(text, output, self.encoding) for text, output in parts],
            {f"size{number}": len(text) for number, text in enumerate(texts)},
        )

    def _entries(self, words: Words, proposals: Sequence[Option]) -> list[_SpanLine]:
        """The table's best lines for each span, then the scorer's own that these lack.

        Words that no line covers get no proposals either, so the decoder treats them as unknown.
        A word that only longer phrases cover gets a line that copies it, as the decoder would.
        """
        entries = list(self._from_table(words))
        covered = _covered(entries)
        known = {entry.option.key for entry in entries}
        for option in proposals:
            is_covered = covered.issuperset(range(option.start, option.end))
            if is_covered and option.key not in known and can_be_in_table(option.target):
                entries += self._proposed(words, option)
                known.add(option.key)
        for at in sorted(covered - {start for start, end, _ in known if end == start + 1}):
            entries += self._proposed(words, Option(at, at + 1, words[at : at + 1]))
        return entries

    def _from_table(self, words: Words) -> Iterator[_SpanLine]:
        for start in range(len(words)):
            for end in range(start + 1, min(start + self.index.longest_source, len(words)) + 1):
                for line in self.index.best_lines(words[start:end]):
                    yield _SpanLine(Option(start, end, line.target), line)

    def _proposed(self, words: Words, option: Option) -> list[_SpanLine]:
        start, end, target = option
        if lines := self.index.further_lines(words[start:end], target):
            return [_SpanLine(option, line) for line in lines]
        return [self._added_line(option)]

    def _added_line(self, option: Option) -> _SpanLine:
        """Every score is 1/e for each word, about that of a fair pair. The links are diagonal."""
        start, end, target = option
        scores = " ".join([f"{math.exp(-len(target)):.3g}"] * self.table_columns)
        links = " ".join(f"{j * (end - start) // len(target)}-{j}" for j in range(len(target)))
        return _SpanLine(option, Line(target, scores, f"||| {links}", self._even_odds), True)

    @cached_property
    def _even_odds(self) -> list[str]:
        kinds = (reordering.kind for reordering in self.index.reorderings)
        return [" ".join([f"{1 / len(set(k.orientations)):.3g}"] * k.table_columns) for k in kinds]

    def _texts(
        self, number: int, words: Words, entries: Sequence[_SpanLine], scores: Scores
    ) -> list[str]:
        """The sentence's text for each output."""
        marked = self._marked(number, words, entries)
        sources = [" ".join(marked[start:end]) for (start, end, _), _, _ in entries]
        pairs = [
            f"{s} ||| {' '.join(e.line.target)}" for s, e in zip(sources, entries, strict=True)
        ]
        logs = np.column_stack([scores, [-float(entry.is_added) for entry in entries]])
        numbers = " %.4g" * logs.shape[1]
        table = (
            f"{pair} ||| {entry.line.scores}{numbers % tuple(row)} {entry.line.rest}".rstrip()
            for pair, entry, row in zip(
                pairs, entries, np.exp(logs.clip(LOG_FLOOR)).tolist(), strict=True
            )
        )
        texts = [_sorted_text(table), " ".join(marked) + "\n"]
        for position, (_, kind) in enumerate(self.index.reorderings):
            keys = pairs if kind.has_targets else sources
            orientations = (entry.line.orientations[position] for entry in entries)
            # Reversed, so that the table's own scores replace the even odds of an added pair.
            lines = dict(reversed(list(zip(keys, orientations, strict=True))))
            texts.append(_sorted_text(f"{key} ||| {odds}" for key, odds in lines.items() if odds))
        return texts


def _covered(entries: Iterable[_SpanLine]) -> set[int]:
    spans = {entry.option[:2] for entry in entries}
    return set(chain.from_iterable(range(start, end) for start, end in spans))


def _sorted_text(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in sorted(lines))
