"""A whole phrase-based system from a corpus: tables, language models and moses.ini."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from moses_bridge.building.align import align
from moses_bridge.building.build_language_model import escaped
from moses_bridge.building.content_words import with_content_words_linked
from moses_bridge.building.pair_scorer import TableOptions
from moses_bridge.building.table_writer import write_tables
from moses_bridge.core.arguments import check_range
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import thread_count
from moses_bridge.core.ragged import Mask, Ragged
from moses_bridge.formats.alignment import encode_links, format_links, read_alignment
from moses_bridge.formats.ini.ini_paths import ini_spelling, with_pipeline
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.disk_sort import DEFAULT_SORT_MEMORY, sort_bytes
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.io.replacing import replacing
from moses_bridge.io.work_folder import WorkFolder, keyed_work_folder, locked_until_done
from moses_bridge.io.writing import check_outputs, write_lines
from moses_bridge.lm.kneser_ney import check_order, possible_order, write_language_model
from moses_bridge.text.parallel_corpus import ParallelCorpus
from moses_bridge.text.text_pipeline import PIPELINE

log = logging.getLogger(__name__)

_ALIGNMENT = "alignment.gz"
_PHRASE_TABLE = "phrase-table.gz"
_REORDERING_TABLE = "reordering-table.gz"
_LANGUAGE_MODEL = "lm.arpa.gz"
_INI = "moses.ini"

_FACTORS = "input-factor=0 output-factor=0"
_FIRST_LM_WEIGHT, _FURTHER_LM_WEIGHT = 0.5, 0.1
_VERSION = 1  # increase it when a code change alters the files built from the same input


@dataclass(frozen=True, kw_only=True)
class BuildOptions:
    order: int = 5
    max_phrase_length: int = 7
    reordering: bool = True
    sort_memory: int = DEFAULT_SORT_MEMORY
    """In MiB."""
    seed: int = 1
    threads: int | None = None
    output_encoding: str = "utf-8"
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_order(self.order)
        check_range("max_phrase_length", self.max_phrase_length, 1, 20)  # Moses's own limit
        check_range("seed", self.seed, 0, 2**32 - 1)
        sort_bytes(self.sort_memory)
        thread_count(self.threads)


def extra_model_name(number: int) -> str:
    """The file of the language model of an extra text, counted from 1."""
    return f"lm{number}.arpa.gz"


def write_system(
    corpus: ParallelCorpus,
    folder: Path,
    options: BuildOptions,
    lm_text: EncodedText | None = None,
    extra_texts: Sequence[EncodedText] = (),
    inputs: Sequence[StrPath | None] = (),
) -> Path:
    """Build an untuned system from a clean corpus, and return the path of its moses.ini.

    A corpus without links is aligned here. The language model learns from `lm_text`, or else from
    the target side, and each extra text gives a further one. None of the files `inputs` is
    replaced. Repeating the call after an interruption reuses the stages that were finished.
    """
    pipeline = None if corpus.pipeline.kind == "tokens" else corpus.pipeline
    tables = [_PHRASE_TABLE, *([_REORDERING_TABLE] if options.reordering else [])]
    models = [_LANGUAGE_MODEL, *(extra_model_name(n + 1) for n in range(len(extra_texts)))]
    names = [*([] if corpus.links else [_ALIGNMENT]), *tables, *models]
    names += *([PIPELINE] if pipeline else []), _INI
    if folder.is_dir():
        check_outputs([folder / name for name in names], inputs)

    source = escaped(corpus.pairs.sources, corpus.names[:1])
    target = escaped(corpus.pairs.targets, corpus.names[1:])
    lm_texts = [lm_text or target, *extra_texts]
    orders = [possible_order(text, options.order) for text in lm_texts]
    memory, encoding = sort_bytes(options.sort_memory), options.output_encoding
    settings = orders[0], options.max_phrase_length, options.seed, encoding
    kept = corpus.kept.tobytes().hex()
    key = _fingerprint(source, target, corpus.links, *lm_texts, *settings, kept, *orders[1:])
    job = fingerprint([], [key, names, pipeline and pipeline.schemes])
    with (
        replacing([folder / name for name in (_INI, *names, PIPELINE)], job, options.overwrite),
        locked_until_done(folder / ".unfinished-build", folder) as root,
    ):
        work = keyed_work_folder(root, "", key)
        links = corpus.links or _alignment(work, PairBatch(source, target), corpus.kept, options)
        if not _is_kept(work, *tables):
            sizes = TableOptions(options.max_phrase_length, memory, encoding)
            orienting = work.making(_REORDERING_TABLE) if options.reordering else nullcontext()
            with work.making(_PHRASE_TABLE) as table, orienting as orientations:
                count = write_tables(source, target, links, table, orientations, sizes)
            log.info(f"Extracted {count:,} phrase pairs from {len(links):,} sentence pairs.")
        for name, text, order in zip(models, lm_texts, orders, strict=True):
            if not _is_kept(work, name):
                with work.making(name) as file:
                    write_language_model(
                        text, file, order=order, encoding=encoding, sort_bytes=memory
                    )
        paths = _model_paths(folder, names)
        lines = _ini_lines(paths, dict(zip(models, orders, strict=True)))
        ini = MosesIni(str(folder / _INI), tuple(lines))
        if pipeline:
            pipeline.write(work.path / PIPELINE)
            ini = with_pipeline(ini, paths[PIPELINE])
        ini.write(work.path / _INI)
        # Delete the old ini first and publish the new one last, so no ini mixes old and new models.
        work.publish({name: folder / name for name in names}, [folder / _INI, folder / PIPELINE])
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


def _alignment(work: WorkFolder, pairs: PairBatch, kept: Mask, options: BuildOptions) -> Ragged:
    if _is_kept(work, _ALIGNMENT):
        path = work.path / _ALIGNMENT
        return encode_links(read_alignment(path, pairs, kept, "the text", DEFAULT_READING))
    sides, threads = (pairs.sources.ids, pairs.targets.ids), thread_count(options.threads)
    links = align(*sides, seed=options.seed, threads=threads)
    links = with_content_words_linked(pairs.sources, pairs.targets, links)
    with work.making(_ALIGNMENT) as file:
        write_lines(file, _alignment_lines(links, kept))
    return links


def _alignment_lines(links: Ragged, kept: Mask) -> Iterator[str]:
    """One line of links for each input line. The line of a dropped pair is empty."""
    lines = map(format_links, links)
    return (next(lines) if is_kept else "" for is_kept in kept)


def _model_paths(folder: Path, names: Sequence[str]) -> dict[str, str]:
    try:
        return {name: ini_spelling(folder / name) for name in names}
    except InputError as error:
        log.warning(f"{error.cause}, so its paths are relative: run Moses from {folder}.")
        return {name: name for name in names}


def _ini_lines(paths: Mapping[str, str], orders: Mapping[str, int]) -> list[str]:
    """Each file's path and each language model's order are given by the file's name."""
    reordering = paths.get(_REORDERING_TABLE)
    table_line = f"name=TranslationModel0 num-features=4 path={paths[_PHRASE_TABLE]} {_FACTORS}"
    features = ["UnknownWordPenalty", "WordPenalty", "PhrasePenalty"]
    features.append(f"PhraseDictionaryMemory {table_line}")
    weights = ["UnknownWordPenalty0= 1", "WordPenalty0= -1", "PhrasePenalty0= 0.2"]
    weights.append("TranslationModel0= 0.2 0.2 0.2 0.2")
    if reordering:
        kind = "name=LexicalReordering0 num-features=6 type=wbe-msd-bidirectional-fe-allff"
        features += f"LexicalReordering {kind} {_FACTORS} path={reordering}", "Distortion"
        weights += "LexicalReordering0= 0.3 0.3 0.3 0.3 0.3 0.3", "Distortion0= 0.3"
    for number, (name, order) in enumerate(orders.items()):
        features.append(f"KENLM name=LM{number} factor=0 path={paths[name]} order={order}")
        weights.append(f"LM{number}= {_FURTHER_LM_WEIGHT if number else _FIRST_LM_WEIGHT}")
    return [
        *("[input-factors]", "0", ""),
        *("[mapping]", "0 T 0", ""),
        *("[distortion-limit]", "6" if reordering else "0", ""),
        *("[feature]", *features, ""),
        *("[weight]", *weights),
    ]
