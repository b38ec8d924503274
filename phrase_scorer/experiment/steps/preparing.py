"""Turning pairs of any format and any kind of text into the files that the other stages read."""

import shutil
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from moses_bridge.building.build_language_model import read_target_text
from moses_bridge.core.errors import InputError
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import refuse_separators
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.formats.pairs.pair_list import PairList
from moses_bridge.io.json_files import write_json
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextOptions, clean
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
from phrase_scorer.experiment.texts import DEV, TRAIN

_FEWEST_PAIRS = 20
_SAMPLE_PAIRS = 2000


class CopyTexts(Step, frozen=True):
    """Take two tokenised files, or one for a language model, line for line."""

    files: dict[str, Path]
    encoding: str
    max_words: int
    is_decoded: bool

    def read(self) -> ParallelCorpus:
        source, target = self.files.get(SOURCE), self.files[TARGET]
        options = TextOptions(ReadOptions(self.encoding, self.max_words).strict())
        corpus = ParallelCorpus.of(ParallelText.of_sides(source, target, options), TextPipeline())
        if source and self.is_decoded:
            refuse_separators(corpus.pairs.sources, source)
        if not source and not corpus.pairs.targets.words:
            raise InputError("the file is empty but for blank lines", target, 1)
        return corpus

    def run(self, folder: Path, device: str) -> None:
        pairs = self.read().pairs
        for name in self.files:
            _write(folder / name, pairs.sources if name == SOURCE else pairs.targets)


class _Sets(NamedTuple):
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
    def _options(self) -> TextOptions:
        reading = ReadOptions(self.encoding, self.max_words).strict()
        return TextOptions(reading, self.kind, tuple(self.languages), self.columns)

    def try_on_sample(self) -> tuple[ParallelCorpus, ParallelCorpus]:
        """Raise what `run` would raise. Returns a sample of the training corpus, and the dev set.

        Only a sample is tokenised, since that is slow.
        """
        train, others, _ = self._read()
        train.pairs = train.pairs[:: len(train.pairs) // _SAMPLE_PAIRS + 1]
        sample = ParallelCorpus.learn(ParallelText.of_pairs(train), self._options)
        for examples in others.values():
            self._sentences(examples, sample.pipeline)
        for path in self.monolingual.values():
            next(read_target_text(path, sample.pipeline, self._options.reading))
        dev = PairList(others[DEV][0].pair.path, pairs=[example.pair for example in others[DEV]])
        return sample, ParallelCorpus.of(ParallelText.of_pairs(dev), sample.pipeline)

    def _read(self) -> _Sets:
        given = {key: self._options.read_pairs(files) for key, files in self.sets.items() if files}
        dropped = {key: pairs.dropped for key, pairs in given.items()}
        clean(train := given.pop(TRAIN), self.kind)
        others = {key: list(map(Example, pairs.pairs)) for key, pairs in given.items()}
        for pairs in given.values():
            pairs.report(len(pairs.pairs))
        if missing := [key for key, files in self.sets.items() if not files]:
            drawn = split_off(train, len(missing), self.seed, self.held_out, self.kind)
            others |= zip(missing, drawn, strict=True)
        if len(train.pairs) < _FEWEST_PAIRS:
            cause = f"{len(train.pairs)} pairs are too few to train on: it takes {_FEWEST_PAIRS}"
            raise InputError(cause, train.name)
        return _Sets(train, others, {key: dict(counts) for key, counts in dropped.items()})

    def _sentences(
        self, examples: Sequence[Example], pipeline: TextPipeline
    ) -> list[SourceSentence]:
        sentences, reading = [], self._options.reading
        for (source, target, path, line, *_), _ in examples:
            reading.words(target, path, line)
            sentences.append(pipeline.sentence(source, reading, path, line))
            refuse_separators([sentences[-1].words], path, line)
        return sentences

    def run(self, folder: Path, device: str) -> None:
        train, others, dropped = self._read()
        train = self._options.in_sentences(train)
        corpus = ParallelCorpus.learn(ParallelText.of_pairs(train), self._options)
        pipeline = corpus.pipeline
        for key in (*self.sets, *self.monolingual):
            (folder / key).mkdir(exist_ok=True)
        _write(folder / TRAIN / SOURCE, corpus.pairs.sources)
        _write(folder / TRAIN / TARGET, corpus.pairs.targets)
        if self.kind != "tokens":
            pipeline.write(folder / PIPELINE)
            write_lines(folder / TRAIN / ORIGINAL, (pair.source for pair in train.pairs))
        for key, examples in others.items():
            self._write_set(folder / key, examples, pipeline)
        for key, path in self.monolingual.items():
            _write(folder / key / TARGET, read_target_text(path, pipeline, self._options.reading))
        write_json(folder / DATA, {"dropped": dropped})

    def _write_set(self, folder: Path, examples: Sequence[Example], pipeline: TextPipeline) -> None:
        sentences = self._sentences(examples, pipeline)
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
