"""The files that stages hand to each other. Texts are checked once, and kept as clean UTF-8."""

import json
from collections.abc import Iterator
from itertools import count, takewhile
from pathlib import Path
from typing import Any

from moses_bridge.core.words import Words
from moses_bridge.evaluation.objectives import Objective, objective_for
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextOptions
from moses_bridge.text.text_pipeline import PIPELINE, TextPipeline

SOURCE, TARGET = "source.txt", "target.txt"
ORIGINAL, REFERENCE = "original.txt", "reference.txt"
"""The same two as the user's own kind of text, where a pipeline has made the tokens."""
NBEST, BEST, WEIGHTS, DATA = "nbest.gz", "best.txt", "weights", "data.json"
MODEL, INI, TABLE, PAIRS = "model", "moses.ini", "phrase-table.gz", "pairs.gz"

CHECKED = ReadOptions(max_words=1_000_000, warn=False)
"""How stages read each other's files. The user's length limit applies only to the input texts."""


def corpus_of(text: Path) -> ParallelCorpus:
    """The pairs in a text's stage, which are in tokens already."""
    lines = ParallelText.of_sides(text / SOURCE, text / TARGET, TextOptions(CHECKED))
    return ParallelCorpus.of(lines, TextPipeline())


def sentences_of(path: Path) -> list[Words]:
    return list(read_sentences(path, CHECKED))


def numbered(name: str, number: int) -> str:
    """The file of a text's further reference, counted from 0: `target.txt`, `target2.txt`."""
    return name.replace(".", f"{number + 1}.") if number else name


def references_of(text: Path, name: str = TARGET) -> list[Path]:
    return list(takewhile(Path.exists, (text / numbered(name, n) for n in count())))


def pipeline_of(text: Path) -> TextPipeline:
    return TextPipeline.read(
        text / PIPELINE if (text / PIPELINE).exists() else None, as_stored=True
    )


def objective_of(text: Path, metric: str) -> Objective:
    pipeline = pipeline_of(text)
    return objective_for(metric, None if pipeline.kind == "tokens" else pipeline.target.text)


def lists_of(nbest: Path, source: Path) -> Iterator[list[Hypothesis]]:
    """Each sentence's hypotheses, in the list's order."""
    return read_groups(nbest, source, len(sentences_of(source)), CHECKED)


def read_data(path: Path) -> Any:
    return json.loads(path.read_bytes())
