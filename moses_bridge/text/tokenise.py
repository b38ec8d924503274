"""The job behind `hybrid-mt tokenise`: a stored pipeline, for use around Moses itself."""

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.formats.corpus import check_parallel, read_sentences
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_outputs, write_lines
from moses_bridge.text.text_pipeline import TextPipeline


def tokenise(
    pipeline: StrPath,
    source: StrPath = "-",
    output: StrPath = "-",
    *,
    target: StrPath | None = None,
    restore: StrPath | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> int:
    """Write the tokens of `source`, or of its reference `target`. Returns the number of lines.

    With `restore`, a system's translation of those tokens, write that as the user's kind of text.
    """
    if target and restore:
        raise InputError("give either --target or --restore, not both")
    check_outputs([output], [pipeline, source, target, restore])
    text_pipeline, options = TextPipeline.read(pipeline), ReadOptions(encoding, max_words).strict()
    if restore:
        sentences = text_pipeline.read_sources(source, options)
        translations = list(read_sentences(restore, options))
        check_parallel([source, restore], [sentences, translations])
        lines = list(map(text_pipeline.restore, translations, sentences))
    else:
        texts = text_pipeline.read_parallel(source, [target] if target else [], options)
        lines = list(map(" ".join, texts[-1]))
    write_lines(output, lines, options.output_encoding)
    return len(lines)
