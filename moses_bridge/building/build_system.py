"""A whole phrase-based system from parallel text: tables, language model and moses.ini."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from moses_bridge.building.align import LONGEST_SENTENCE, align, require_aligner
from moses_bridge.building.aligned_corpus import EncodedText, Ragged
from moses_bridge.building.cleaning import (
    ParallelText,
    parse_alignment,
    read_monolingual_text,
    read_parallel_text,
)
from moses_bridge.building.table_writer import write_tables
from moses_bridge.building.workspace import fingerprint, workspace
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import thread_count
from moses_bridge.formats.alignment import format_links
from moses_bridge.formats.ini.ini_paths import ini_spelling
from moses_bridge.io.reading import ReadOptions, read_lines
from moses_bridge.io.writing import check_output_folder, check_outputs, write_lines
from moses_bridge.lm.kneser_ney import possible_order, write_language_model

log = logging.getLogger(__name__)

_ALIGNMENT = "alignment.gz"
_PHRASE_TABLE = "phrase-table.gz"
_REORDERING_TABLE = "reordering-table.gz"
_LANGUAGE_MODEL = "lm.arpa.gz"
_MODELS = (_PHRASE_TABLE, _REORDERING_TABLE, _LANGUAGE_MODEL)
_INI = "moses.ini"

_DEFAULT_MAX_LENGTH = 80

_INI_TEMPLATE = """\
[input-factors]
0

[mapping]
0 T 0

[distortion-limit]
6

[feature]
UnknownWordPenalty
WordPenalty
PhrasePenalty
PhraseDictionaryMemory name=TranslationModel0 num-features=4 path={0} \
input-factor=0 output-factor=0
LexicalReordering name=LexicalReordering0 num-features=6 type=wbe-msd-bidirectional-fe-allff \
input-factor=0 output-factor=0 path={1}
Distortion
KENLM name=LM0 factor=0 path={2} order={order}

[weight]
UnknownWordPenalty0= 1
WordPenalty0= -1
PhrasePenalty0= 0.2
TranslationModel0= 0.2 0.2 0.2 0.2
LexicalReordering0= 0.3 0.3 0.3 0.3 0.3 0.3
Distortion0= 0.3
LM0= 0.5"""


def build_system(
    source: StrPath,
    target: StrPath,
    output: StrPath,
    *,
    alignment: StrPath | None = None,
    lm_text: StrPath | Sequence[StrPath] = (),
    order: int = 5,
    max_phrase_length: int = 7,
    max_length: int | None = None,
    sort_memory: int = 256,
    seed: int = 1,
    threads: int | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> Path:
    """Build an untuned system in the folder `output`, and return the path of its moses.ini.

    Without `alignment` the words are aligned here, and `max_length` is 80 unless given. The
    language model learns from `lm_text`, or else from the target side. `sort_memory` is in MiB.
    An interrupted build keeps its finished stages for the same call to go on from.
    """
    folder, options = Path(output), ReadOptions(encoding, max_words)
    lm_paths = [lm_text] if isinstance(lm_text, str | PathLike) else list(lm_text)
    _check_range("order", order, 2, 6)  # what KenLM loads, as Moses builds it
    _check_range("max_phrase_length", max_phrase_length, 1, 20)  # the longest that Moses looks up
    if alignment is None:
        require_aligner()
        max_length = _DEFAULT_MAX_LENGTH if max_length is None else max_length
        _check_range("max_length", max_length, 1, LONGEST_SENTENCE)
    names = _MODELS if alignment is not None else (_ALIGNMENT, *_MODELS)
    _check_files(folder, [*names, _INI], [source, target, alignment, *lm_paths])

    text = read_parallel_text(source, target, alignment, max_length, options)
    lm_sentences = read_monolingual_text(lm_paths, options) if lm_paths else text.target
    order = possible_order(lm_sentences, order)
    settings = (order, max_phrase_length, seed, options.output_encoding, text.kept.tobytes().hex())
    key = fingerprint(text.source, text.target, text.links, lm_sentences, *settings)
    with workspace(folder, key, names) as work:
        stages = _Stages(work, options.output_encoding)
        links = text.links or stages.alignment(text, seed, thread_count(threads))
        stages.tables(text, links, max_phrase_length, sort_memory)
        stages.language_model(lm_sentences, order)
        ini = _INI_TEMPLATE.format(*_model_paths(folder), order=order)
        write_lines(work / _INI, ini.split("\n"))
        (folder / _INI).unlink(missing_ok=True)  # no ini names a mixture of old and new models
        for name in (*names, _INI):
            (work / name).replace(folder / name)
    log.info(f"Wrote {folder / _INI}. Its weights are untuned: tune-weights comes next.")
    return folder / _INI


@dataclass(frozen=True)
class _Stages:
    """Each stage writes its files into `work`, unless an interrupted build left them there."""

    work: Path
    encoding: str

    def alignment(self, text: ParallelText, seed: int, threads: int) -> Ragged:
        path = self.work / _ALIGNMENT
        if self._is_done(_ALIGNMENT):
            lines = [line for number, line in read_lines(path) if text.kept[number - 1]]
            return parse_alignment(lines, text.source, text.target, path)
        log.info(f"Aligning the words of {len(text.source):,} sentence pairs.")
        sides = text.source.sentences, text.target.sentences
        links = align(*sides, seed=seed, threads=threads, scratch=self.work)
        write_lines(path, _alignment_lines(text, links))
        return links

    def tables(self, text: ParallelText, links: Ragged, width: int, sort_memory: int) -> None:
        if not self._is_done(_PHRASE_TABLE, _REORDERING_TABLE):
            count = write_tables(
                text.source,
                text.target,
                links,
                phrase_table=self.work / _PHRASE_TABLE,
                reordering_table=self.work / _REORDERING_TABLE,
                max_phrase_length=width,
                sort_bytes=sort_memory << 20,
                encoding=self.encoding,
            )
            log.info(f"Extracted {count:,} phrase pairs from {len(links):,} sentence pairs.")

    def language_model(self, text: EncodedText, order: int) -> None:
        if not self._is_done(_LANGUAGE_MODEL):
            path = self.work / _LANGUAGE_MODEL
            count = write_language_model(text, path, order=order, encoding=self.encoding)
            log.info(f"Estimated a {order}-gram language model of {count:,} n-grams.")

    def _is_done(self, *names: str) -> bool:
        if done := all((self.work / name).exists() for name in names):
            log.info(f"Keeping {' and '.join(names)} from an interrupted build.")
        return done


def _alignment_lines(text: ParallelText, links: Ragged) -> Iterator[str]:
    """A line for each line of the input; that of a dropped pair is empty."""
    lines = map(format_links, links)
    return (next(lines) if kept else "" for kept in text.kept)


def _check_range(name: str, value: int, lowest: int, highest: int) -> None:
    if not lowest <= value <= highest:
        option = "--" + name.replace("_", "-")
        raise InputError(f"{option} must be from {lowest} to {highest:,}, not {value}")


def _check_files(folder: Path, names: Sequence[str], inputs: Sequence[StrPath | None]) -> None:
    if sum(str(path) == "-" for path in inputs) > 1:
        raise InputError("only one input can be standard input")
    check_output_folder(folder)
    if folder.is_dir():
        check_outputs([folder / name for name in names], inputs)


def _model_paths(folder: Path) -> Sequence[str]:
    try:
        return [ini_spelling(folder / name) for name in _MODELS]
    except InputError as error:
        log.warning(f"{error.cause}, so its paths are relative: run Moses from {folder}.")
        return _MODELS
