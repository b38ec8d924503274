"""An n-best list lined up with a text: one group of lines for each of its sentences."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby, starmap

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.formats.nbest.nbest_lines import (
    Hypothesis,
    LineParser,
    first_scored,
    read_unparsed,
    sentence_id,
)
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, rereadable

log = logging.getLogger(__name__)

_MOST_MISSING_AT_END = 3  # a decoder may fail on a sentence, or skip an empty line


def read_groups(
    path: StrPath, text: StrPath, sentences: int, options: ReadOptions = DEFAULT_READING
) -> Iterator[list[Hypothesis]]:
    """Yield a group, perhaps empty, for each of the `sentences` lines of the file `text`.

    All ids are checked before the first group. Only a list out of order is held in memory.
    """
    parser = LineParser(path, options)
    with rereadable(path) as path:
        parser.parse(*first_scored(read_unparsed(path, options.silent())))
        for group in read_unparsed_groups(path, text, sentences, options):
            yield [line.hypothesis for line in starmap(parser.parse, group)]


def read_unparsed_groups(
    path: StrPath, text: StrPath, sentences: int, options: ReadOptions
) -> Iterator[list[NumberedLine]]:
    """Like `read_groups`, but yield the lines as text, with only their sentence ids checked."""
    with rereadable(path) as path:
        is_ordered = _check_ids(path, text, sentences, options)
        lines: Iterable[NumberedLine] = read_unparsed(path, options)
        if not is_ordered:
            lines = sorted(lines, key=_sentence)
        expected = missing = first_missing = 0
        groups = groupby(lines, _sentence)
        while expected < sentences:
            sentence, group = next(groups, (sentences, iter(())))
            if not missing:
                first_missing = expected
            missing += sentence - expected
            yield from ([] for _ in range(sentence - expected))
            if sentence < sentences:
                yield list(group)
            expected = sentence + 1
    if missing and options.warn:
        log.warning(
            f"{display_name(path)}: no entry for {missing:,} of the {sentences:,} sentences of "
            f"{display_name(text)}, first id {first_missing}. Their translation is an empty line."
        )


def _sentence(line: NumberedLine) -> int:
    return int(line[1].partition("|")[0])


def _check_ids(path: StrPath, text: StrPath, sentences: int, options: ReadOptions) -> bool:
    """Refuse ids that pass the text's end or stop short of it, and tell whether they ascend."""
    is_ordered, previous, highest = True, 0, 0
    for number, line in read_unparsed(path, options.silent()):
        sentence = sentence_id(line.partition("|")[0])
        if sentence is None:  # the parser raises the precise error
            sentence = LineParser(path, options).parse(number, line).hypothesis.sentence
        if sentence >= sentences:
            end = f"the end of {display_name(text)}, which has {sentences:,} line(s)"
            cure = "Ids count from 0; give the text that this list belongs to."
            raise InputError(f"sentence id {sentence} is past {end}", path, number, cure)
        is_ordered &= sentence >= previous
        previous, highest = sentence, max(highest, sentence)
    if sentences - (highest + 1) > _MOST_MISSING_AT_END:
        cause = f"the list ends at id {highest}, but {display_name(text)} has {sentences:,} lines"
        raise InputError(cause, path, cure="It was cut short, or belongs to another text.")
    return is_ordered
