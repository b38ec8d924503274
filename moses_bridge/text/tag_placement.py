"""Where a source's tags belong in its translation, by the word alignment.

A pair of tags goes around the span of the translation that has the most links to what it enclosed,
less the links to the rest: the inside-outside rule of Zenkel, Wuebker and DeNero (2021).
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import regex
from rapidfuzz.distance import Levenshtein

from moses_bridge.text.format_strings import Range
from moses_bridge.text.placeholders import blanked
from moses_bridge.text.reversible_text import UNSPACED

Edit = tuple[int, int, str]
"""A range of a text, and what replaces it."""
RangeLink = tuple[Range, Range]

_WORDS = regex.compile(
    rf"[\w--[{UNSPACED}]]++(?:[-.,][\w--[{UNSPACED}]]++)*+|[^\s]\p{{M}}*", regex.V1
)
_UNLINKED = -0.01  # so that a span ends with its last linked word


@dataclass
class Mark:
    """A pair of tags with the range of plain text in it, or a lone one with the space it left."""

    opening: str
    start: int
    stop: int
    closing: str = ""
    children: list["Mark"] = field(default_factory=list)


class AlignedPiece(NamedTuple):
    """A sentence or the text between two, in the source and in the translation, and its links."""

    source: Range
    target: Range
    links: Sequence[RangeLink] = ()


def word_ranges(text: str) -> list[Range]:
    """The words, placeholders and punctuation marks of a text."""
    return [match.span() for match in _WORDS.finditer(blanked(text))]


def located(parts: Sequence[str], text: str) -> list[Range | None]:
    """Where `text` holds each of the parts that make it up, though some may be spelt otherwise."""
    owners = [n for n, part in enumerate(parts) for letter in part if not letter.isspace()]
    positions = [at for at, letter in enumerate(text) if not letter.isspace()]
    ours, theirs = ([c.lower()[0] for c in t if not c.isspace()] for t in ("".join(parts), text))
    ranges: list[Range | None] = [None] * len(parts)
    for step in Levenshtein.opcodes(ours, theirs):
        if step.tag in ("equal", "replace"):
            matched = positions[step.dest_start : step.dest_end]
            for owner, at in zip(owners[step.src_start : step.src_end], matched, strict=True):
                ranges[owner] = (ranges[owner] or (at,))[0], at + 1
    return ranges


class TagPlacer:
    """`pieces` cover the plain source and its translation, in order."""

    def __init__(self, source: str, target: str, pieces: Sequence[AlignedPiece]) -> None:
        self._source, self._target, self._pieces = source, target, pieces
        self._starts = [piece.source[0] for piece in pieces]
        self._words: dict[Range, list[tuple[Range, list[Range]]]] = {}

    def edits(self, marks: Sequence[Mark], within: Range) -> Iterator[Edit]:
        """In order. However poor the links, each mark comes once, and inside the same others."""
        places: dict[int, Range] = {}
        pairs = [n for n, mark in enumerate(marks) if mark.closing and mark.start < mark.stop]
        for n in sorted(pairs, key=lambda n: marks[n].stop - marks[n].start):
            places[n] = self._around(marks[n], within, list(places.values()))
        earliest = 0
        for n, mark in enumerate(marks):
            if n not in places:
                start, stop = self._between(mark)
                places[n] = (start, stop) if start >= earliest else (earliest, earliest)
                earliest = places[n][1]
        position, end = within
        for n in sorted(places, key=lambda n: (places[n], n)):
            mark, start = marks[n], min(max(places[n][0], position), end)
            position = min(max(places[n][1], start), end)
            if mark.closing:
                yield start, start, mark.opening
                yield from self.edits(mark.children, (start, position))
                yield position, position, mark.closing
            else:
                position = position if self._target[start:position].isspace() else start
                yield start, position, mark.opening

    def _around(self, mark: Mark, within: Range, taken: Sequence[Range]) -> Range:
        first = self._pieces[bisect_right(self._starts, mark.start) - 1]
        last = self._pieces[bisect_left(self._starts, mark.stop) - 1]
        start, stop = self._in_piece(mark, first, within, taken)
        if last is not first:
            stop = self._in_piece(mark, last, within, taken)[1]
        inside, target = self._source[mark.start : mark.stop], self._target
        if (
            inside[0] == " "
            and target.endswith(" ", 0, start)
            and not target.startswith(" ", start)
        ):
            start -= 1
        if inside[-1] == " " and target.startswith(" ", stop) and not target.endswith(" ", 0, stop):
            stop += 1
        return start, stop

    def _in_piece(
        self, mark: Mark, piece: AlignedPiece, within: Range, taken: Sequence[Range]
    ) -> Range:
        start, stop = max(mark.start, piece.source[0]), min(mark.stop, piece.source[1])
        estimate = _in_proportion(start, piece), _in_proportion(stop, piece)
        if self._is_copy(piece) or (start, stop) == piece.source:
            return estimate
        if copied := self._in_copied_word((start, stop), piece):
            return copied
        taken = [other for other in taken if overlap(other, piece.target)]
        words, gains = self._linked_words(piece), []
        for word, sources in words:
            if not overlap(word, within) or any(overlap(word, other) for other in taken):
                gains.append(-math.inf)
            else:
                votes = [1 if overlap(source, (start, stop)) else -1 for source in sources]
                gains.append(sum(votes) / len(votes) + 0.005 if votes else _UNLINKED)
        if max(gains, default=0) <= 0:  # nothing to go by: take the free words as far along
            gains = [
                gain if gain == -math.inf else gain / 2 - _distance(word, estimate) / 5 + 0.1
                for (word, _), gain in zip(words, gains, strict=True)
            ]
        if max(gains, default=-math.inf) == -math.inf:
            return estimate[0], estimate[0]
        first, last = _best_span(gains)
        return words[first][0][0], words[last][0][1]

    def _in_copied_word(self, span: Range, piece: AlignedPiece) -> Range | None:
        """Tags inside a word that was copied keep their places, as in `CO<sub>2</sub>`."""
        for word, sources in self._linked_words(piece):
            for start, stop in sources:
                is_part = start <= span[0] and span[1] <= stop and span != (start, stop)
                if is_part and self._source[start:stop] == self._target[slice(*word)]:
                    return span[0] - start + word[0], span[1] - start + word[0]
        return None

    def _between(self, mark: Mark) -> Range:
        """A lone mark follows the word that it touched, or else goes before the next one."""
        piece = self._pieces[bisect_right(self._starts, mark.start) - 1]
        place = _in_proportion(mark.start, piece), _in_proportion(mark.stop, piece)
        if self._is_copy(piece) or mark.start in piece.source:
            return place
        words = self._linked_words(piece)
        links = [(source, word) for word, sources in words for source in sources]
        before = [(s[1], word[1]) for s, word in links if s[1] <= mark.start]
        after = [(s[0], word[0]) for s, word in links if s[0] >= mark.stop]
        touches = mark.start == mark.stop and not self._source[mark.start - 1].isspace()
        at = max(before)[1] if before and touches else min(after)[1] if after else place[0]
        edges = [word[1 if touches else 0] for word, _ in words]
        if mark.start < mark.stop:  # it takes the place of a space
            spaces = [edge for edge in edges[1:] if self._target[edge - 1] == " "]
            if spaces:
                at = min(spaces, key=lambda edge: abs(edge - at))
                return at - 1, at
        at = min(edges, key=lambda edge: abs(edge - at), default=place[0])
        return at, at

    def _is_copy(self, piece: AlignedPiece) -> bool:
        return self._source[slice(*piece.source)] == self._target[slice(*piece.target)]

    def _linked_words(self, piece: AlignedPiece) -> list[tuple[Range, list[Range]]]:
        """Each word of the translation with its source words. A copied word needs no link."""
        if piece.source not in self._words:
            copied: dict[str, list[Range]] = {}
            for source in _words_in(self._source, piece.source):
                copied.setdefault(self._source[slice(*source)], []).append(source)
            self._words[piece.source] = words = []
            for word in _words_in(self._target, piece.target):
                linked = [source for source, target in piece.links if overlap(target, word)]
                same = copied.get(text := self._target[slice(*word)], [])
                is_placeholder = len(text) > 1 and not text.isalpha()
                is_copied = len(same) == 1 and (is_placeholder or not linked)
                words.append((word, same if is_copied else linked))
        return self._words[piece.source]


def _words_in(text: str, within: Range) -> list[Range]:
    start, stop = within
    return [(start + first, start + end) for first, end in word_ranges(text[start:stop])]


def _best_span(gains: Sequence[float]) -> tuple[int, int]:
    """The first and the last position of the span with the greatest sum, by Kadane's algorithm."""
    best, total, first = (-math.inf, 0, 0), 0.0, 0
    for position, gain in enumerate(gains):
        if total <= 0:
            total, first = 0.0, position
        total += gain
        if total > best[0]:
            best = total, first, position
    return best[1:]


def _in_proportion(position: int, piece: AlignedPiece) -> int:
    (start, stop), (first, end) = piece.source, piece.target
    return first + round((min(position, stop) - start) * (end - first) / max(stop - start, 1))


def overlap(one: Range, other: Range) -> bool:
    return one[0] < other[1] and other[0] < one[1]


def _distance(word: Range, span: Range) -> float:
    middle = sum(word) / 2
    return max(span[0] - middle, middle - span[1], 0)
