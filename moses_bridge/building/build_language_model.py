"""The job behind `hybrid-mt lm`: an n-gram language model alone."""

from itertools import chain

from moses_bridge.building.cleaning import read_extra_text
from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.io.disk_sort import DEFAULT_SORT_MEMORY, sort_bytes
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_outputs
from moses_bridge.lm.kneser_ney import possible_order, write_language_model
from moses_bridge.lm.orders import USUAL_ORDERS, check_order
from moses_bridge.text.text_kind import text_kind
from moses_bridge.text.text_pipeline import TextPipeline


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
    own = TextPipeline.learn(text_kind(False, units), (), ())
    if pipeline:
        own, wanted = TextPipeline.read(pipeline), own.kind
        if wanted not in ("tokens", own.kind):
            raise InputError("this pipeline's units are words, not characters", pipeline)
    if order is None:
        order = USUAL_ORDERS["characters" if own.kind == "characters" else "words"]
    check_order(order)
    memory = sort_bytes(sort_memory)
    text = EncodedText.of(chain.from_iterable(read_extra_text(p, own, options) for p in paths))
    order = possible_order(text, order)
    return write_language_model(
        text, output, order=order, encoding=options.output_encoding, sort_bytes=memory
    )
