"""Lists without features, converted to Moses's form as they are read.

Nematus writes `id ||| hypothesis ||| cost`, and its rescorer appends more costs to the last field.
Sockeye writes one JSON object for each sentence. The numbers become the feature `Score0`, and the
first of them is also the total.
"""

import json
import math
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.words import NUMBER, SEPARATOR, split_words
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.reading import ReadOptions

_LABEL = "Score0"
_CONVERTED_KEYS = {"sentence_id", "translation", "translations", "score", "scores"}


def is_sockeye(line: str) -> bool:
    return line.lstrip(" \t").startswith('{"')


def nematus_costs(line: str) -> tuple[str, ...]:
    """The numbers that end a line of Nematus, or none if this is no such line."""
    fields = line.split(SEPARATOR)
    costs = split_words(fields[2]) if len(fields) == 3 else ()
    return costs if all(map(NUMBER.fullmatch, costs)) else ()


def in_moses_form(
    lines: Iterable[NumberedLine], path: StrPath, options: ReadOptions
) -> Iterator[NumberedLine]:
    """Convert a list's lines, none of them blank, if the first is Sockeye's or Nematus's."""
    lines = iter(lines)
    if (first := next(lines, None)) is None:
        return
    lines = chain([first], lines)
    if is_sockeye(first[1]):
        yield from _from_sockeye(lines, path, options.output_encoding)
    elif nematus_costs(first[1]):
        yield from ((number, _from_nematus(line)) for number, line in lines)
    else:
        yield from lines


def _from_nematus(line: str) -> str:
    if not (costs := nematus_costs(line)):
        return line  # the parser says what is wrong with it
    start = line.rpartition(SEPARATOR)[0]
    return f"{start}{SEPARATOR} {_LABEL}= {' '.join(costs)} {SEPARATOR} {costs[0]}"


def _from_sockeye(
    lines: Iterable[NumberedLine], path: StrPath, encoding: str
) -> Iterator[NumberedLine]:
    """Sentences count by position, as in Sockeye, whose ids restart in each part of a split job."""
    previous = None
    for sentence, (number, line) in enumerate(lines):
        try:
            record = json.loads(line)
            entries = _sockeye_entries(record)
            for fields in entries:
                "".join(fields).encode(encoding, "surrogateescape")
        except (ValueError, OverflowError, RecursionError) as error:
            raise InputError(f"not a line of Sockeye's JSON: {error}", path, number) from None
        given = record.get("sentence_id")
        if isinstance(given, int) and isinstance(previous, int) and 1 < given != previous + 1:
            cure = "Give one line for each sentence, in order."
            raise InputError(f"sentence_id {given} follows {previous}", path, number, cure)
        previous = given
        yield from ((number, f" {SEPARATOR} ".join((str(sentence), *row))) for row in entries)


def _sockeye_entries(record: Any) -> list[list[str]]:
    """Each hypothesis's fields after the id. The object's other keys make a last field, in JSON."""
    match record:
        case {"translations": [_, *_] as texts, "scores": [*scores]} if len(texts) == len(scores):
            pass
        case {"translation": text, "score": score} if not record.get("translations"):
            texts, scores = [text], [score]
        case _:
            raise ValueError('it needs "translations" and as many "scores"')
    others = {key: value for key, value in record.items() if key not in _CONVERTED_KEYS}
    entries: list[list[str]] = []
    for position, (text, score) in enumerate(zip(texts, scores, strict=True)):
        cost, *factor_costs = score if isinstance(score, list) and score else [score]
        if not isinstance(text, str) or type(cost) not in (int, float):
            raise ValueError("a translation must be a string, and its score a number")
        if SEPARATOR in text or "\n" in text:
            raise ValueError(f"a translation holds {SEPARATOR} or a line break")
        if math.isinf(cost) and entries:  # an unused place in the beam
            continue
        if math.isinf(cost) and not text:  # the answer to an empty input
            cost = 0
        details = {
            key: value[position] if isinstance(value, list) and len(value) == len(texts) else value
            for key, value in others.items()
        } | ({"factor_scores": factor_costs} if factor_costs else {})
        extra = [json.dumps(details).replace("|", "\\u007c")] if details else []
        entries.append([text, f"{_LABEL}= {cost}", str(cost), *extra])
    return entries
