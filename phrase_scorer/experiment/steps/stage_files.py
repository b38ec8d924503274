"""The files that stages hand to each other. Texts are checked once, and kept as clean UTF-8."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from moses_bridge.building.cleaning import TOKENISE_FIRST
from moses_bridge.core.words import Words
from moses_bridge.formats import training_corpus
from moses_bridge.formats.corpus import check_parallel, read_sentences, refuse_separators
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.training_corpus import TrainingFile, check_sides
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines
from phrase_scorer.experiment.engine.plan import Step

SOURCE, TARGET = "source.txt", "target.txt"
NBEST, BEST, WEIGHTS, DATA = "nbest.gz", "best.txt", "weights", "data.json"
MODEL, INI, TABLE = "model", "moses.ini", "phrase-table.gz"

CHECKED = ReadOptions(max_words=1_000_000, warn=False)
"""How stages read each other's files. The user's length limit applies only to the input texts."""


class CopyTexts(Step, frozen=True):
    files: dict[str, Path]
    encoding: str
    max_words: int
    is_decoded: bool

    def read(self) -> list[list[Words]]:
        paths, options = list(self.files.values()), ReadOptions(self.encoding, self.max_words)
        files = [TrainingFile(path, options) for path in paths]
        texts = [list(file) for file in files]
        check_parallel(paths, texts)
        if TARGET in self.files:
            check_sides(files, TOKENISE_FIRST)
        if self.is_decoded:
            refuse_separators(texts[0], self.files[SOURCE])
        return texts

    def run(self, folder: Path, device: str) -> None:
        for name, sentences in zip(self.files, self.read(), strict=True):
            write_lines(folder / name, map(" ".join, sentences))


@contextmanager
def reading_copies() -> Iterator[None]:
    """Do not repeat, for the copy of a text, the warnings that `CopyTexts` gave for the text."""
    training_corpus.log.disabled = True
    try:
        yield
    finally:
        training_corpus.log.disabled = False


def sentences_of(path: Path) -> list[Words]:
    return list(read_sentences(path, CHECKED))


def lists_of(nbest: Path, source: Path) -> Iterator[list[Hypothesis]]:
    """Each sentence's hypotheses, in the list's order."""
    return read_groups(nbest, source, len(sentences_of(source)), CHECKED)


def read_data(path: Path) -> Any:
    return json.loads(path.read_bytes())
