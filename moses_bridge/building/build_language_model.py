"""Reading the text of an n-gram language model, and building one alone for `hybrid-mt lm`."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Words, escape, split_words
from moses_bridge.formats.pairs.sides import read_sides
from moses_bridge.io.disk_sort import DEFAULT_SORT_MEMORY, sort_bytes
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines
from moses_bridge.io.writing import check_outputs
from moses_bridge.lm.kneser_ney import (
    USUAL_ORDERS,
    check_order,
    possible_order,
    write_language_model,
)
from moses_bridge.text.text_kind import text_kind
from moses_bridge.text.text_pipeline import TextPipeline

log = logging.getLogger(__name__)

# Moses reads these as factors, a non-terminal and the language model's own symbols.
_RESERVED = re.compile(r"\||^\[.*\]$|^<(/?s|unk|UNK)>$")
_LISTED_WORD = re.compile(r"([^\s。、\uff0c\uff01\uff1f]{1,40})(?:\t\d+)?")  # no Chinese sentence


def build_language_model(
    texts: Paths,
    output: StrPath,
    *,
    order: int | None = None,
    units: str = "words",
    pipeline: StrPath | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    sort_memory: int = DEFAULT_SORT_MEMORY,
) -> int:
    """Write an ARPA file of texts or word lists, and return its number of n-grams.

    `pipeline` is a system's text-pipeline.json, whose target tokens the model then has.
    `sort_memory` is in MiB.
    """
    paths, options = as_list(texts), ReadOptions(encoding, max_words)
    if not paths:
        raise InputError("a language model needs a text")
    check_outputs([output], [*paths, pipeline])
    text_pipeline = TextPipeline.learn(text_kind(False, units), (), ())
    if pipeline:
        text_pipeline, wanted = TextPipeline.read(pipeline), text_pipeline.kind
        if wanted not in ("tokens", text_pipeline.kind):
            raise InputError("this pipeline's units are words, not characters", pipeline)
    if order is None:
        order = USUAL_ORDERS["characters" if text_pipeline.kind == "characters" else "words"]
    check_order(order)
    memory = sort_bytes(sort_memory)
    text = read_lm_text(paths, options, text_pipeline)
    order = possible_order(text, order)
    return write_language_model(
        text, output, order=order, encoding=options.output_encoding, sort_bytes=memory
    )


def read_lm_text(
    paths: Sequence[StrPath], options: ReadOptions, pipeline: TextPipeline | None = None
) -> EncodedText:
    """The sentences of several files, one after another, without the empty ones.

    With a `pipeline`, a file is the user's kind of text or a word list. Without, it is tokenised
    sentences, which are not held as strings.
    """
    texts = (
        read_target_text(path, pipeline, options) if pipeline else _read_tokens(path, options)
        for path in paths
    )
    return escaped(EncodedText.of(filter(None, chain.from_iterable(texts))), paths)


def read_target_text(
    path: StrPath, pipeline: TextPipeline, options: ReadOptions
) -> Iterator[Words]:
    """The tokens of each line. A word list, with counts or without, is not truecased."""
    lines = list(without_blank_lines(read_lines(path, options), path, options))
    listed = [_LISTED_WORD.fullmatch(line.strip()) for _, line in lines]
    is_list = 10 * listed.count(None) < len(lines)
    for (number, line), entry in zip(lines, listed, strict=True):
        options.words(line, path, number)
        if is_list and entry:
            yield pipeline.target.tokens(entry[1], is_sentence=False)
        else:
            yield pipeline.reference(line.strip())


def _read_tokens(path: StrPath, options: ReadOptions) -> Iterator[Words]:
    lines = enumerate((line for _, line in read_sides(None, path, options)), 1)
    return (split_words(line) for _, line in without_blank_lines(lines, path, options))


def escaped(text: EncodedText, paths: Sequence[StrPath]) -> EncodedText:
    """Escape the words that Moses would misread, with a warning that names `paths`."""
    reserved = [word for word in text.words if _RESERVED.search(word)]
    if not reserved:
        return text
    log.warning(
        f"{', '.join(map(display_name, paths))}: {len(reserved):,} distinct word(s) have a special "
        f"meaning to Moses and are escaped in the models, such as {reserved[0][:40]} "
        f"(now {escape(reserved[0][:40])}). Escape them in the text to translate too."
    )
    text = text.respelled(lambda word: escape(word) if _RESERVED.search(word) else word)
    return text if len(set(text.words)) == len(text.words) else text.renumbered(text.words)
