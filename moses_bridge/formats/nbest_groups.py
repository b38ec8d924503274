"""An n-best list lined up with a text: one group of lines for each of its sentences."""

import logging
from collections.abc import Iterable, Iterator
from itertools import groupby

from moses_bridge.errors import InputError, StrPath, display_name
from moses_bridge.formats.nbest import NbestLine, read_nbest, sentence_id
from moses_bridge.reading import DEFAULT_READING, ReadOptions, read_lines, rereadable

log = logging.getLogger(__name__)


def read_groups(
    path: StrPath, text: StrPath, sentences: int, options: ReadOptions = DEFAULT_READING
) -> Iterator[list[NbestLine]]:
    """Yield a group, perhaps empty, for each of the `sentences` lines of the file `text`.

    All ids are checked before the first group. Only a list out of order is held in memory.
    """
    with rereadable(path) as path:
        is_ordered = _check_ids(path, text, sentences, options)
        lines: Iterable[NbestLine] = read_nbest(path, options)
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


def _sentence(line: NbestLine) -> int:
    return line.hypothesis.sentence


def _check_ids(path: StrPath, text: StrPath, sentences: int, options: ReadOptions) -> bool:
    """Refuse ids past the end of the text, and tell whether the ids ascend."""
    is_ordered, previous = True, 0
    for number, line in read_lines(path, options.silent()):
        sentence = sentence_id(line.partition("|")[0])
        if sentence is None:
            continue  # blank, or a fault that the parser will name
        if sentence >= sentences:
            raise InputError(
                f"sentence id {sentence} is past the end of {display_name(text)}, "
                f"which has {sentences:,} line(s)",
                path,
                number,
                "Ids count from 0; give the text that this list belongs to.",
            )
        is_ordered &= sentence >= previous
        previous = sentence
    return is_ordered
