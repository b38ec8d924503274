"""Reading target-side text, or a word list, for a language model."""

import re
from collections.abc import Iterator

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions, read_lines, without_blank_lines
from moses_bridge.text.text_pipeline import TextPipeline

_LISTED_WORD = re.compile(r"([^\s。、\uff0c\uff01\uff1f]{1,40})(?:\t\d+)?")  # no Chinese sentence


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
