"""Reading training text, dropping unusable sentence pairs and escaping reserved words."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np

from moses_bridge.building.aligned_corpus import encode_links
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.ragged import Mask, Ragged
from moses_bridge.core.words import escape
from moses_bridge.formats.alignment import check_linked, read_alignment
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.formats.training_corpus import TrainingFile, check_sides
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.extra_text import read_target_text
from moses_bridge.text.pair_cleaning import MAX_RATIO
from moses_bridge.text.text_pipeline import TextPipeline

log = logging.getLogger(__name__)

TOKENISE_FIRST = "Tokenise it first, or punctuation becomes part of the words."

# Moses reads these as factors, a non-terminal and the language model's own symbols.
_RESERVED = re.compile(r"\||^\[.*\]$|^<(/?s|unk|UNK)>$")


@dataclass(frozen=True)
class ParallelText:
    """The pairs fit for training. `kept` says which lines of the files they are."""

    source: EncodedText
    target: EncodedText
    links: Ragged | None
    kept: Mask


def read_parallel_text(
    source_path: StrPath,
    target_path: StrPath,
    alignment_path: StrPath | None,
    max_length: int | None,
    options: ReadOptions,
) -> ParallelText:
    """Drop pairs with an empty side and, given `max_length`, long and lopsided ones too."""
    files = [TrainingFile(path, options) for path in (source_path, target_path)]
    source, target = (_read_text([file]) for file in files)
    check_parallel((source_path, target_path), (source, target))
    check_sides(files, TOKENISE_FIRST)
    kept, links = _fit_pairs(source, target, max_length, source_path), None
    if alignment_path is not None:
        links = encode_links(read_alignment(alignment_path, (source, target), source_path, options))
        check_linked(links.lengths, kept, alignment_path)
        links = links.select(kept)
    return ParallelText(source.select(kept), target.select(kept), links, kept)


def read_monolingual_text(paths: Sequence[StrPath], options: ReadOptions) -> EncodedText:
    """The sentences of several files, one after another, without the empty ones."""
    files = [TrainingFile(path, options) for path in paths]
    text = _read_text(files)
    for file in files:
        check_sides([file], TOKENISE_FIRST)
    kept = text.lengths > 0
    if not kept.any():
        raise InputError("the file is empty but for blank lines", paths[0], 1)
    if not kept.all():
        log.warning(f"Dropped {np.sum(~kept):,} empty line(s) of the language model's text.")
    return text.select(kept)


def read_extra_text(path: StrPath, pipeline: TextPipeline, options: ReadOptions) -> EncodedText:
    """Target-side text or a word list, in the user's kind of text."""
    return _escaped(EncodedText.of(read_target_text(path, pipeline, options)), [path])


def _read_text(files: Sequence[TrainingFile]) -> EncodedText:
    return _escaped(EncodedText.of(chain.from_iterable(files)), [file.path for file in files])


def _escaped(text: EncodedText, paths: Sequence[StrPath]) -> EncodedText:
    reserved = [word for word in text.words if _RESERVED.search(word)]
    if not reserved:
        return text
    log.warning(
        f"{', '.join(map(display_name, paths))}: {len(reserved):,} distinct word(s) have a special "
        f"meaning to Moses and are escaped in the models, such as {reserved[0][:40]} "
        f"(now {escape(reserved[0][:40])}). Escape them in the text to translate too."
    )
    text = text.respelled(lambda word: escape(word) if _RESERVED.search(word) else word)
    return text.renumbered(text.words)


def _fit_pairs(
    source: EncodedText, target: EncodedText, max_length: int | None, path: StrPath
) -> Mask:
    shorter, longer = np.sort([source.lengths, target.lengths], axis=0)
    faults = {"with an empty side": shorter == 0}
    if max_length is not None:
        faults[f"over --max-length {max_length}"] = longer > max_length
        faults[f"with one side over {MAX_RATIO} times the other"] = longer > MAX_RATIO * shorter
    kept = np.ones(len(source), bool)
    counts = []
    for fault, has_fault in faults.items():
        if len(dropped := np.flatnonzero(kept & has_fault)):
            counts.append(f"{len(dropped):,} {fault} (first on line {dropped[0] + 1})")
            kept[dropped] = False
    if not kept.any():
        raise InputError(f"no sentence pair is left to train on: {', '.join(counts)}", path)
    if counts:
        log.warning(f"Dropped {np.sum(~kept):,} of {len(kept):,} pairs: {', '.join(counts)}.")
    return kept
