"""A whole phrase-based system from parallel text: tables, language model and moses.ini."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import compress
from pathlib import Path

import numpy as np

from moses_bridge.building.align import LONGEST_SENTENCE, align, require_aligner
from moses_bridge.building.aligned_corpus import encode_links
from moses_bridge.building.cleaning import (
    ParallelText,
    read_extra_text,
    read_monolingual_text,
    read_parallel_text,
)
from moses_bridge.building.system_ini import ini_lines
from moses_bridge.building.table_writer import TableOptions, write_tables
from moses_bridge.core.arguments import Paths, as_list, check_range
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import thread_count
from moses_bridge.core.ragged import Ragged
from moses_bridge.formats.alignment import format_links, parse_links
from moses_bridge.formats.ini.ini_paths import ini_spelling, with_pipeline
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.disk_sort import DEFAULT_SORT_MEMORY, sort_bytes
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.replacing import replacing
from moses_bridge.io.work_folder import WorkFolder, keyed_work_folder, locked_until_done
from moses_bridge.io.writing import check_output_folder, check_outputs, write_lines
from moses_bridge.lm.kneser_ney import possible_order, write_language_model
from moses_bridge.lm.orders import check_order
from moses_bridge.text.text_kind import LONGEST_LINE
from moses_bridge.text.text_pipeline import PIPELINE, TextPipeline

log = logging.getLogger(__name__)

_ALIGNMENT = "alignment.gz"
_PHRASE_TABLE = "phrase-table.gz"
_REORDERING_TABLE = "reordering-table.gz"
_LANGUAGE_MODEL = "lm.arpa.gz"
_INI = "moses.ini"

DEFAULT_MAX_LENGTH = LONGEST_LINE["tokens"]
_VERSION = 1  # increase it when a code change alters the files built from the same input


def extra_model_name(number: int) -> str:
    """The file of the language model of an extra text, counted from 1."""
    return f"lm{number}.arpa.gz"


def build_system(
    source: StrPath,
    target: StrPath,
    output: StrPath,
    *,
    alignment: StrPath | None = None,
    lm_text: Paths = (),
    order: int = 5,
    max_phrase_length: int = 7,
    max_length: int | None = None,
    sort_memory: int = DEFAULT_SORT_MEMORY,
    seed: int = 1,
    threads: int | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    extra_text: Paths = (),
    reordering: bool = True,
    pipeline: TextPipeline | None = None,
    overwrite: bool = False,
) -> Path:
    """Build an untuned system in the folder `output`, and return the path of its moses.ini.

    Without `alignment` the words are aligned here, and `max_length` is 80 unless given. The
    language model learns from `lm_text`, or else from the target side, and each `extra_text` gives
    a further one. `sort_memory` is in MiB. `pipeline`, which made the tokens, is stored with them.
    Repeating the call after an interruption reuses the stages that were finished.
    """
    folder, options = Path(output), ReadOptions(encoding, max_words)
    lm_paths, extra_paths = as_list(lm_text), as_list(extra_text)
    check_order(order)
    check_range("max_phrase_length", max_phrase_length, 1, 20)  # the longest that Moses looks up
    memory = sort_bytes(sort_memory)
    check_range("seed", seed, 0, 2**32 - 1)
    threads = thread_count(threads)
    if alignment is None:
        require_aligner()
        max_length = DEFAULT_MAX_LENGTH if max_length is None else max_length
        check_range("max_length", max_length, 1, LONGEST_SENTENCE)
    tables = [_PHRASE_TABLE, *([_REORDERING_TABLE] if reordering else [])]
    models = [_LANGUAGE_MODEL, *(extra_model_name(n + 1) for n in range(len(extra_paths)))]
    names = [*([_ALIGNMENT] if alignment is None else []), *tables, *models]
    names += *([PIPELINE] if pipeline else []), _INI
    _check_files(folder, names, [source, target, alignment, *lm_paths, *extra_paths])

    text = read_parallel_text(source, target, alignment, max_length, options)
    lm_texts = [read_monolingual_text(lm_paths, options) if lm_paths else text.target]
    lm_texts += (read_extra_text(path, TextPipeline(), options) for path in extra_paths)
    orders, encoding = [possible_order(each, order) for each in lm_texts], options.output_encoding
    settings = (orders[0], max_phrase_length, seed, encoding, text.kept.tobytes().hex())
    key = _fingerprint(text.source, text.target, text.links, *lm_texts, *settings, *orders[1:])
    job = fingerprint([], [key, names, pipeline and pipeline.schemes])
    with (
        replacing([folder / name for name in (_INI, *names, PIPELINE)], job, overwrite),
        locked_until_done(folder / ".unfinished-build", folder) as root,
    ):
        work = keyed_work_folder(root, "", key)
        links = text.links or _alignment(work, text, seed, threads)
        if not _is_kept(work, *tables):
            sizes = TableOptions(max_phrase_length, memory, encoding)
            orienting = work.making(_REORDERING_TABLE) if reordering else nullcontext()
            with work.making(_PHRASE_TABLE) as table, orienting as orientations:
                count = write_tables(text.source, text.target, links, table, orientations, sizes)
            log.info(f"Extracted {count:,} phrase pairs from {len(links):,} sentence pairs.")
        for name, lm_sentences, own_order in zip(models, lm_texts, orders, strict=True):
            if not _is_kept(work, name):
                with work.making(name) as file:
                    write_language_model(
                        lm_sentences, file, order=own_order, encoding=encoding, sort_bytes=memory
                    )
        if pipeline:
            pipeline.write(work.path / PIPELINE)
        paths = _model_paths(folder, names)
        ordered = [(paths[name], own) for name, own in zip(models, orders, strict=True)]
        lines = ini_lines(paths[_PHRASE_TABLE], paths.get(_REORDERING_TABLE), ordered)
        ini = MosesIni(str(folder / _INI), tuple(lines))
        (with_pipeline(ini, paths[PIPELINE]) if pipeline else ini).write(work.path / _INI)
        # Delete the old ini first and publish the new one last, so no ini mixes old and new models.
        work.publish({name: folder / name for name in names}, [folder / _INI, folder / PIPELINE])
    log.info(f"Wrote {folder / _INI}. Its weights are untuned: tune-weights comes next.")
    return folder / _INI


def _fingerprint(*parts: EncodedText | Ragged | int | str | None) -> str:
    """A digest of the cleaned text and the settings, which is all that the models depend on."""
    digest = hashlib.sha256()
    for part in (_VERSION, *parts):
        if isinstance(part, EncodedText):
            digest.update(ascii(part.words).encode())
            part = part.ids
        if isinstance(part, Ragged):
            for numbers in (part.lengths, part.values):
                digest.update(np.ascontiguousarray(numbers, np.int32).data)
        else:
            digest.update(f"{part!r},".encode())
    return digest.hexdigest()[:32]


def _is_kept(work: WorkFolder, *names: str) -> bool:
    if is_kept := all(map(work.has, names)):
        log.info(f"Keeping {' and '.join(names)} from an interrupted build.")
    return is_kept


def _alignment(work: WorkFolder, text: ParallelText, seed: int, threads: int) -> Ragged:
    if _is_kept(work, _ALIGNMENT):
        path = work.path / _ALIGNMENT
        lines = zip(compress(read_lines(path), text.kept), text.source, text.target, strict=True)
        return encode_links(parse_links(line, (f, e), path, n) for (n, line), f, e in lines)
    log.info(f"Aligning the words of {len(text.source):,} sentence pairs.")
    links = align(text.source.ids, text.target.ids, seed=seed, threads=threads, scratch=work.path)
    with work.making(_ALIGNMENT) as file:
        write_lines(file, _alignment_lines(text, links))
    return links


def _alignment_lines(text: ParallelText, links: Ragged) -> Iterator[str]:
    """One line of links for each input line. The line of a dropped pair is empty."""
    lines = map(format_links, links)
    return (next(lines) if kept else "" for kept in text.kept)


def _check_files(folder: Path, names: Sequence[str], inputs: Sequence[StrPath | None]) -> None:
    if sum(str(path) == "-" for path in inputs) > 1:
        raise InputError("only one input can be standard input")
    check_output_folder(folder, "a system")
    if folder.is_dir():
        check_outputs([folder / name for name in names], inputs)


def _model_paths(folder: Path, names: Sequence[str]) -> dict[str, str]:
    try:
        return {name: ini_spelling(folder / name) for name in names}
    except InputError as error:
        log.warning(f"{error.cause}, so its paths are relative: run Moses from {folder}.")
        return {name: name for name in names}
