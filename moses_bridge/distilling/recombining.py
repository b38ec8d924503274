"""More source text for a teacher to translate, made by crossing the sentences of a small text."""

import random
from collections import defaultdict
from collections.abc import Iterable

from moses_bridge.core.words import Words, split_words

_ENOUGH_LINES = 100_000  # a text of this size gains nothing from recombined lines
_PER_MISSING_LINE, _MOST_PER_LINE = 3, 8
_EDGE = 2  # words at each end of a sentence, at which it is never cut


def lines_wanted(size: int) -> int:
    """How many recombined lines are worth translating, for a text of `size` lines."""
    return max(_PER_MISSING_LINE * (_ENOUGH_LINES - size), 0)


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
