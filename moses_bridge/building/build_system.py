"""The job behind `hybrid-mt build`: reading the user's files for a phrase-based system."""

import logging
from pathlib import Path
from typing import Any

from moses_bridge.building.align import LONGEST_SENTENCE
from moses_bridge.building.build_language_model import read_lm_text
from moses_bridge.building.system_writer import BuildOptions, write_system
from moses_bridge.core.arguments import Paths, as_list, check_range
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.alignment import encode_links
from moses_bridge.formats.pairs.pair_files import check_columns
from moses_bridge.formats.sheet_columns import Columns
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_output_folder
from moses_bridge.lm.kneser_ney import USUAL_ORDERS
from moses_bridge.text.parallel_corpus import ParallelCorpus, ParallelText, TextFiles, TextOptions
from moses_bridge.text.text_kind import LONGEST_LINE, text_kind

log = logging.getLogger(__name__)

FOR_CHARACTERS: dict[str, Any] = {
    "order": USUAL_ORDERS["characters"],
    "max_phrase_length": 10,
    "reordering": False,
}


def build_system(source: StrPath, target: StrPath, output: StrPath, **options: Any) -> Path:
    """`build_from_pairs` for a source and a target file."""
    return build_from_pairs((), output, source=source, target=target, **options)


def build_from_pairs(
    train: Paths,
    output: StrPath,
    *,
    source: StrPath | None = None,
    target: StrPath | None = None,
    alignment: StrPath | None = None,
    source_lang: str | None = None,
    target_lang: str | None = None,
    columns: Columns = None,
    raw: bool = False,
    units: str = "words",
    lm_text: Paths = (),
    extra_text: Paths = (),
    max_length: int | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    **options: Any,
) -> Path:
    """Build an untuned system from files of pairs, or else from `source` and `target`.

    Returns the path of its moses.ini. Without `alignment` the words are aligned here, and
    `max_length` is 80 unless given. The language model learns from `lm_text`, or else from the
    target side, and each `extra_text` gives a further one. The other `options` are `order`,
    `max_phrase_length`, `reordering`, `sort_memory` (in MiB), `seed`, `threads` and `overwrite`.
    """
    kind, reading = text_kind(raw, units), ReadOptions(encoding, max_words)
    reading = reading if kind == "tokens" else reading.strict()
    text_options = TextOptions(reading, kind, (source_lang, target_lang), columns)
    usual = FOR_CHARACTERS if kind == "characters" else {}
    check_output_folder(Path(output), "a system")
    check_columns(columns, as_list(train))
    if not alignment:
        check_range("max_length", 1 if max_length is None else max_length, 1, LONGEST_SENTENCE)
    if source and target and not train and kind == "tokens":
        # Moses's own kind of text keeps its encoding, and is never held as strings.
        building = BuildOptions(output_encoding=reading.output_encoding, **options)
        text = ParallelText.of_sides(source, target, text_options)
        corpus = ParallelCorpus.learn(text, text_options)
        corpus, lm_pipeline = fit_for_building(corpus, max_length, alignment, reading), None
    elif alignment:
        raise InputError("--alignment belongs to a tokenised --source and --target")
    else:
        building, files = BuildOptions(**usual | options), TextFiles(train, source, target)
        text = ParallelText.of_pairs(files.clean_pairs(text_options, max_length))
        corpus = ParallelCorpus.learn(text, text_options).cleaned(LONGEST_SENTENCE)
        lm_pipeline = corpus.pipeline
    sentences = read_lm_text(as_list(lm_text), reading, lm_pipeline)
    extras = [read_lm_text([path], reading, corpus.pipeline) for path in as_list(extra_text)]
    inputs = [*as_list(train), source, target, alignment, *as_list(lm_text), *as_list(extra_text)]
    ini = write_system(corpus, Path(output), building, sentences, extras, inputs)
    log.info(f"Wrote {ini}. Its weights are untuned: tune-weights comes next.")
    return ini


def fit_for_building(
    corpus: ParallelCorpus, max_length: int | None, alignment: StrPath | None, reading: ReadOptions
) -> ParallelCorpus:
    """Clean a corpus, and add its alignment. With one, long pairs stay unless `max_length` says."""
    if alignment:
        return corpus.cleaned(max_length).with_alignment(alignment, reading, encode_links)
    return corpus.cleaned(max_length or LONGEST_LINE["tokens"])
