"""The job behind `hybrid-mt inspect`: analyse a model against a table and export its vectors."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

from moses_bridge.core.arguments import check_range
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.replacing import replacing
from moses_bridge.io.writing import check_output_folder, check_outputs, write_lines
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.models.architectures import attending_architectures
from phrase_scorer.models.model_folder import model_files
from phrase_scorer.models.storage import StoredModel, load_model
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.report.analyses import analyse, attention_maps, frequent_phrases
from phrase_scorer.report.pages import write_inspection
from phrase_scorer.report.table_survey import TableSurvey
from phrase_scorer.report.vectors import nearest, phrase_vectors

_PAGE, _VECTORS, _NEIGHBOURS = "inspection.html", "vectors.tsv", "neighbours.tsv"
_MOST_NEIGHBOURS, _MOST_PHRASES = 10_000, 1_000_000
# What a spreadsheet would take for a formula, for its own mark of text, or for a number or a date
_NOT_TEXT = re.compile(r"\s*[-=+@']|[\W\d]*\d[\W\d]*$")


def inspect_model(
    model: StrPath,
    table: StrPath,
    output: StrPath,
    *,
    column: int | None = None,
    phrases: StrPath | None = None,
    neighbours: int = 10,
    source: StrPath | None = None,
    seed: int = 1,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    overwrite: bool = False,
) -> Path:
    """Write a page of analyses, and phrase vectors, into the folder `output`. Returns the page.

    The options are those of `hybrid-mt inspect`; see docs/neural-models.md.
    """
    folder, reading = Path(output), ReadOptions(encoding, max_words).strict()
    check_range("neighbours", neighbours, 0, _MOST_NEIGHBOURS)
    check_range("seed", seed, 0, 2**32 - 1)
    check_output_folder(folder, "an inspection")
    if is_pretrained(model):
        raise InputError("only models that were trained here can be inspected", model)
    stored = load_model(model, device)
    if phrases and stored.manifest.is_language_model:
        raise InputError("a language model has no vectors for --phrases", model)
    if source and not stored.network.attends:
        raise InputError(
            f"attention maps need a model with attention: {attending_architectures()}", model
        )
    given = _read_phrases(phrases, reading) if phrases else []
    sentences = stored.pipeline.read_parallel(source, [], reading)[0] if source else []
    files = [folder / name for name in (_PAGE, _VECTORS, _NEIGHBOURS)]
    if folder.is_dir():
        check_outputs(files, [table, phrases, source])
    with ExitStack() as stack:
        table = stack.enter_context(rereadable(table))
        settings = [column, given, neighbours, sentences, seed, encoding]
        job = fingerprint([table, *model_files(model)], settings)
        stack.enter_context(replacing(files, job, overwrite))
        survey = TableSurvey.read(table, reading, column, stored.manifest.inverse, seed)
        folder.mkdir(parents=True, exist_ok=True)
        check_outputs(files, [])
        stack.enter_context(torch_threads(threads))
        if not stored.manifest.is_language_model:
            exported = given or frequent_phrases(stored, survey)
            _export(stored, exported, neighbours, folder, reading.output_encoding)
        maps = attention_maps(stored, sentences) if sentences else []
        analyses = analyse(stored, survey, seed)
        write_inspection(folder / _PAGE, str(model), str(table), maps, analyses)
    return folder / _PAGE


def _read_phrases(path: StrPath, options: ReadOptions) -> list[Words]:
    phrases = list(islice(read_sentences(path, options), _MOST_PHRASES + 1))
    if len(phrases) > _MOST_PHRASES:
        raise InputError(f"more phrases than the limit of {_MOST_PHRASES:,}", path)
    return phrases


def _cell(phrase: Words) -> str:
    """A TSV cell that a spreadsheet reads as this text, even if it also divides at , or ;."""
    text = " ".join(phrase)
    if _NOT_TEXT.match(text):
        text = f"'{text}"
    if re.search(r'[",;\r]', text):
        text = '"' + text.replace('"', '""') + '"'
    return text


def _export(
    model: StoredModel, phrases: Sequence[Words], count: int, folder: Path, encoding: str
) -> None:
    labels, vectors = list(map(_cell, phrases)), phrase_vectors(model, phrases)
    rows = (
        "\t".join([label, *(f"{value:.6g}" for value in vector.tolist())])
        for label, vector in zip(labels, vectors, strict=True)
    )
    write_lines(folder / _VECTORS, rows, encoding)
    pairs = (
        f"{label}\t{labels[row]}\t{cosine:.4f}"
        for label, others in zip(labels, nearest(vectors, count), strict=True)
        for row, cosine in others
    )
    write_lines(folder / _NEIGHBOURS, pairs, encoding)
