"""More source text for a teacher to translate, made by crossing the sentences of a small text."""

import random
from collections import defaultdict
from collections.abc import Iterable

from moses_bridge.core.words import Words, split_words

MOST_LINES = 300_000
"""A text is filled up to this size. Beyond it, more lines add little but time."""

_MOST_PER_LINE = 8
_EDGE = 2  # words at each end of a sentence, at which it is never cut


def recombined(lines: Iterable[str], count: int) -> list[str]:
    """At most `count` new lines. Each follows one line up to a word, and another from that word."""
    given = dict.fromkeys(map(split_words, lines))
    sentences = [words for words in given if len(words) > 2 * _EDGE]
    places = defaultdict[str, list[tuple[Words, int]]](list)
    for words in sentences:
        for at in range(_EDGE, len(words) - _EDGE):
            places[words[at]].append((words, at))
    count, draw, made = min(count, _MOST_PER_LINE * len(sentences)), random.Random(1), {}
    for _ in range(2 * count):  # some draws give a line that is there already
        first = draw.choice(sentences)
        cut = draw.randrange(_EDGE, len(first) - _EDGE)
        second, start = draw.choice(places[first[cut]])
        if (words := first[:cut] + second[start:]) not in given:
            made[words] = " ".join(words)
        if len(made) == count:
            break
    return list(made.values())
