"""The texts of an experiment: checked once, and kept as clean UTF-8."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import read_parallel, read_sentences, refuse_separators
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines

SOURCE, TARGET = "source.txt", "target.txt"
NBEST, BEST, WEIGHTS, DATA = "nbest.gz", "best.txt", "weights", "data.json"

CHECKED = ReadOptions(max_words=1_000_000, warn=False)
"""For files made from texts that have passed the user's limit: a translation may be longer."""


def copy_texts(
    folder: Path, files: Mapping[str, StrPath], encoding: str, max_words: int, is_decoded: bool
) -> None:
    texts = read_parallel(list(files.values()), ReadOptions(encoding, max_words))
    if is_decoded:
        refuse_separators(texts[0], files[SOURCE])
    for name, sentences in zip(files, texts, strict=True):
        write_lines(folder / name, map(" ".join, sentences))


def sentences_of(path: Path) -> list[Words]:
    return list(read_sentences(path, CHECKED))


def lists_of(nbest: Path, source: Path) -> Iterator[list[Hypothesis]]:
    """Each sentence's hypotheses, in the list's order."""
    for lines in read_groups(nbest, source, len(sentences_of(source)), CHECKED):
        yield [line.hypothesis for line in lines]


def read_data(path: Path) -> Any:
    return json.loads(path.read_bytes())
