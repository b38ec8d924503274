"""The one way from the user's pairs to training text, for phrase-based systems and networks alike.

`TextFiles` names files. `ParallelText` is lines, from files or from memory. A `TextPipeline` turns
those into a `ParallelCorpus`, which is what building and training take.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple, Self

import numpy as np

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Integers, Mask, Ragged
from moses_bridge.formats.alignment import Link, check_linked, link_rows, read_alignment
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.pairs.pair_list import DroppedPairs, PairList
from moses_bridge.formats.pairs.sides import check_pairs, read_sides
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.text.sentence_splitting import paired_sentences
from moses_bridge.text.text_kind import LONGEST_LINE, TextKind, length_of
from moses_bridge.text.text_pipeline import TextPipeline

MAX_RATIO = 9


@dataclass(frozen=True)
class TextOptions:
    """What kind of text the user's pairs are, and how to read them."""

    reading: ReadOptions = DEFAULT_READING
    kind: TextKind = "tokens"
    languages: tuple[str | None, ...] = (None, None)
    columns: Columns = None

    def read_pairs(self, files: PairFiles) -> PairList:
        """All the pairs of the files, once they have passed the checks of their two sides."""
        pairs = files.read(list(filter(None, self.languages)), self.reading, self.columns)
        check_pairs(pairs, files.paths if files.are_sides else (), self.kind == "tokens")
        return pairs

    def in_sentences(self, pairs: PairList) -> PairList:
        """Raw paragraphs are translated sentence by sentence, so they are learned in that way."""
        if self.kind != "raw":
            return pairs
        languages = [code or "" for code in self.languages]
        divided = [
            pair._replace(source=source, target=target)
            for pair in pairs.pairs
            for source, target in paired_sentences(pair.source, pair.target, languages)
        ]
        return replace(pairs, pairs=divided)


class TextFiles(NamedTuple):
    """Files of pairs in any format, or else a source and a target file."""

    pairs: Paths = ()
    source: StrPath | None = None
    target: StrPath | None = None

    def clean_pairs(self, options: TextOptions, longest: int | None = None) -> PairList:
        codes = list(filter(None, options.languages))
        if len(codes) == 1 or (options.kind == "raw" and not codes):
            raise InputError("give both --source-lang and --target-lang")
        if self.pairs and not (self.source or self.target):
            files = PairFiles.find(as_list(self.pairs), codes)
        elif self.source and self.target and not self.pairs:
            files = PairFiles.of_sides(self.source, self.target)
        else:
            raise InputError("give either --train, or --source and --target")
        pairs = options.read_pairs(files)
        clean(pairs, options.kind, longest)
        return options.in_sentences(pairs)


class ParallelText(NamedTuple):
    """Pairs of lines, to be read once. `names` stand for the two sides in messages."""

    lines: Iterable[tuple[str, str]]
    names: tuple[StrPath, StrPath]

    @classmethod
    def of_sides(cls, source: StrPath | None, target: StrPath, options: TextOptions) -> Self:
        """The files are read as the lines are needed. Without `source`, the sources are empty."""
        lines = read_sides(source, target, options.reading, options.kind == "tokens")
        return cls(lines, (source or target, target))

    @classmethod
    def of_pairs(cls, pairs: PairList) -> Self:
        return cls(((pair.source, pair.target) for pair in pairs.pairs), (pairs.name, pairs.name))


@dataclass(frozen=True)
class ParallelCorpus:
    """Pairs in the tokens that `pipeline` made, as arrays of word numbers."""

    pairs: PairBatch
    pipeline: TextPipeline
    names: tuple[StrPath, StrPath]
    kept: Mask
    """For each line of the text, whether its pair is still here."""
    links: Ragged | None = None
    """The word alignment, if there is one, as `link_rows`."""

    @classmethod
    def of(cls, text: ParallelText, pipeline: TextPipeline) -> Self:
        """Tokenise a stream of lines, without ever holding all their words as strings."""
        numbers = [defaultdict[str, int](count().__next__) for _ in range(2)]
        both = Ragged.of(
            map(side.__getitem__, words)
            for pair in text.lines
            for side, words in zip(numbers, pipeline.training_pair(pair), strict=True)
        )
        is_source = np.arange(len(both)) % 2 == 0
        sources = EncodedText(list(numbers[0]), both.select(is_source))
        targets = EncodedText(list(numbers[1]), both.select(~is_source))
        return cls(PairBatch(sources, targets), pipeline, text.names, np.ones(len(targets), bool))

    @classmethod
    def learn(cls, text: ParallelText, options: TextOptions) -> Self:
        """Tokenise a text by a pipeline that is learned from it."""
        if options.kind != "tokens":  # its pipeline reads the lines too
            text = text._replace(lines=list(text.lines))
        return cls.of(text, TextPipeline.learn(options.kind, options.languages, text.lines))

    def cleaned(
        self, longest: int | None, max_ratio: int | None = MAX_RATIO, needs_source: bool = True
    ) -> Self:
        """Drop the `unfit_pairs`, with a warning that counts them."""
        sources = self.pairs.sources if needs_source else self.pairs.targets
        unfit = unfit_pairs(sources.lengths, self.pairs.targets.lengths, longest, max_ratio)
        dropped, lines = DroppedPairs(str(self.names[1])), np.flatnonzero(self.kept) + 1
        for row, reason in unfit.items():
            dropped.drop(reason, dropped.name, lines[row])
        dropped.report(len(self.pairs) - len(unfit))
        return self.select(~np.isin(np.arange(len(self.pairs)), list(unfit))) if unfit else self

    def with_alignment(
        self,
        path: StrPath,
        reading: ReadOptions,
        encode: Callable[[Iterable[list[Link]]], Ragged] = link_rows,
    ) -> Self:
        """Add the links in a file that has a line for each line of the text, dropped or not."""
        links = encode(read_alignment(path, self.pairs, self.kept, self.names[0], reading))
        is_whole = (self.pairs.sources.lengths > 0) & (self.pairs.targets.lengths > 0)
        check_linked(links.lengths[is_whole], np.flatnonzero(self.kept)[is_whole] + 1, path)
        return replace(self, links=links)

    def select(self, rows: Mask) -> Self:
        kept = self.kept.copy()
        kept[self.kept] = rows
        links = self.links and self.links.select(rows)
        return replace(self, pairs=self.pairs.select(rows), kept=kept, links=links)

    def inverted(self) -> Self:
        """The same pairs, from the target language to the source language."""
        return replace(
            self,
            pairs=PairBatch(self.pairs.targets, self.pairs.sources),
            pipeline=TextPipeline(*reversed(self.pipeline.schemes)),
            names=self.names[::-1],
            links=self.links and Ragged(self.links.values[:, ::-1], self.links.lengths),
        )


def unfit_pairs(
    sources: Integers,
    targets: Integers,
    longest: int | None,
    max_ratio: int | None = MAX_RATIO,
    units: str = "words",
) -> dict[int, str]:
    """The row of each unfit pair, in order, and the reason, given the lengths of the two sides.

    The rules are those of `clean-corpus-n.perl`. Without `longest`, only an empty side is unfit.
    """
    shorter, longer = np.sort([sources, targets], axis=0)
    faults = {"with an empty side": shorter == 0}
    if longest:
        faults[f"of over {longest} {units}"] = longer > longest
    if longest and max_ratio:
        faults[f"with one side over {max_ratio} times the other"] = longer > max_ratio * shorter
    reasons: dict[int, str] = {}
    for reason, has_fault in faults.items():
        for row in np.flatnonzero(has_fault).tolist():
            reasons.setdefault(row, reason)
    return dict(sorted(reasons.items()))


def clean(pairs: PairList, kind: TextKind, longest: int | None = None) -> None:
    """Drop unfit pairs before a pipeline learns from them, and report all that were dropped."""
    sources = np.array([length_of(pair.source, kind) for pair in pairs.pairs])
    targets = np.array([length_of(pair.target, kind) for pair in pairs.pairs])
    units = "characters" if kind == "characters" else "words"
    unfit = unfit_pairs(sources, targets, longest or LONGEST_LINE[kind], units=units)
    for row, reason in unfit.items():
        pairs.drop(reason, pairs.pairs[row].path, pairs.pairs[row].line)
    pairs.pairs = [pair for row, pair in enumerate(pairs.pairs) if row not in unfit]
    pairs.report(len(pairs.pairs))
