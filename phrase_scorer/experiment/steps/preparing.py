"""Turning pairs of any format and any kind of text into the files that the other stages read."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import refuse_separators
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.json_files import write_json
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines
from moses_bridge.text.extra_text import read_target_text
from moses_bridge.text.pair_cleaning import clean, warn_of_dropped
from moses_bridge.text.splitting import Example, split_off
from moses_bridge.text.text_kind import TextKind
from moses_bridge.text.text_pipeline import PIPELINE, SourceSentence, TextPipeline
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    DATA,
    ORIGINAL,
    REFERENCE,
    SOURCE,
    TARGET,
    numbered,
)
from phrase_scorer.experiment.texts import TRAIN

_FEWEST_PAIRS = 20


class Sets(NamedTuple):
    train: PairList
    others: dict[str, list[Example]]
    dropped: dict[str, dict[str, int]]


class PrepareCorpus(Step, frozen=True):
    """Read, clean, split and tokenise. Each set and each monolingual text gets a subfolder."""

    sets: dict[str, PairFiles | None]
    monolingual: dict[str, Path]
    languages: list[str]
    kind: TextKind
    held_out: int | None
    seed: int
    encoding: str
    max_words: int
    columns: str | list[str | int] | None = None

    @property
    def options(self) -> ReadOptions:
        return ReadOptions(self.encoding, self.max_words).strict()

    def read(self) -> Sets:
        given = {
            k: files.read(self.languages, self.options, self.columns)
            for k, files in self.sets.items()
            if files
        }
        dropped = {key: pairs.dropped for key, pairs in given.items()}
        clean(train := given.pop(TRAIN), self.kind)
        others = {key: list(map(Example, pairs.pairs)) for key, pairs in given.items()}
        for pairs in given.values():
            warn_of_dropped(pairs)
        if missing := [key for key, files in self.sets.items() if not files]:
            drawn = split_off(train, len(missing), self.seed, self.held_out, self.kind)
            others |= zip(missing, drawn, strict=True)
        if len(train.pairs) < _FEWEST_PAIRS:
            cause = f"{len(train.pairs)} pairs are too few to train on: it takes {_FEWEST_PAIRS}"
            raise InputError(cause, train.name)
        return Sets(train, others, {key: dict(counts) for key, counts in dropped.items()})

    def sentences(
        self, examples: Sequence[Example], pipeline: TextPipeline
    ) -> list[SourceSentence]:
        found = []
        for (source, target, path, line), _ in examples:
            self.options.words(target, path, line)
            found.append(pipeline.sentence(source, self.options, path, line))
            refuse_separators([found[-1].words], path, line)
        return found

    def run(self, folder: Path, device: str) -> None:
        train, others, dropped = self.read()
        pairs = [(pair.source, pair.target) for pair in train.pairs]
        pipeline = TextPipeline.learn(self.kind, self.languages, pairs)
        for key in (*self.sets, *self.monolingual):
            (folder / key).mkdir(exist_ok=True)
        sources, targets = zip(*map(pipeline.training_pair, pairs), strict=True)
        _write(folder / TRAIN / SOURCE, sources)
        _write(folder / TRAIN / TARGET, targets)
        if self.kind != "tokens":
            pipeline.write(folder / PIPELINE)
            write_lines(folder / TRAIN / ORIGINAL, (source for source, _ in pairs))
        for key, examples in others.items():
            self._write_set(folder / key, examples, pipeline)
        for key, path in self.monolingual.items():
            _write(folder / key / TARGET, read_target_text(path, pipeline, self.options))
        write_json(folder / DATA, {"dropped": dropped})

    def _write_set(self, folder: Path, examples: Sequence[Example], pipeline: TextPipeline) -> None:
        sentences = self.sentences(examples, pipeline)
        _write(folder / SOURCE, (sentence.words for sentence in sentences))
        rows = ((pair.target, *further) for pair, further in examples)
        for number, lines in enumerate(zip_longest(*rows, fillvalue="")):
            _write(folder / numbered(TARGET, number), map(pipeline.reference, lines, sentences))
            if self.kind != "tokens":
                write_lines(folder / numbered(REFERENCE, number), lines)
        if self.kind != "tokens":
            pipeline.write(folder / PIPELINE)
            write_lines(folder / ORIGINAL, (example.pair.source for example in examples))


class TakeText(Step, frozen=True):
    """Give one text a stage of its own, so that a change to another redoes nothing after it."""

    prepared: Path

    def run(self, folder: Path, device: str) -> None:
        for file in self.prepared.glob("[!.]*"):
            shutil.copyfile(file, folder / file.name)


def _write(path: Path, sentences: Iterable[Words]) -> None:
    write_lines(path, map(" ".join, sentences))
