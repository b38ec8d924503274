"""Finding the sentences of a paragraph, and the words of running text."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import regex
import sentencex

from moses_bridge.formats.languages import short_code
from moses_bridge.text.format_strings import Range
from moses_bridge.text.placeholders import PLACEHOLDER

_LINE = regex.compile(r"[^\t\n\v\f\r\x85\u2028\u2029]++")
_TRIMMED = regex.compile(r"\S(?:.*\S)?", regex.DOTALL)
_STANDS_FOR_WORD = regex.compile(r"[\p{L}\p{N}%{}#]").search
_INNER_STOP = regex.compile(r"\p{Sentence_Terminal}\W{0,9}\w").search
_MAY_SPAN_SENTENCES = regex.compile(r"</|,\s*+(?:plural|select)").search
_OPENING_APOSTROPHE = regex.compile(r"(?<!\w)['\u2018]\w").search


def sentence_ranges(text: str, language: str) -> Iterator[Range]:
    """A line break or a tab always ends a sentence, and nothing inside a placeholder does.

    Emoji and ornaments at a sentence's ends are left outside it.
    """
    text = regex.sub(
        PLACEHOLDER, lambda m: ("0" if _STANDS_FOR_WORD(m[0]) else " ") * len(m[0]), text
    )
    for line in _LINE.finditer(text):
        valid = regex.sub(r"\p{Cs}", "\ufffd", line[0])
        found = sentencex.get_sentence_boundaries(short_code(language) or "en", valid)
        starts = [line.start() + sentence["start_index"] for sentence in found]
        if not valid.islower():  # after an abbreviation that the library does not know
            starts = [start for start in starts if not text[start].islower()]
        yield from cut(text, line.span(), starts)


def split_line(line: str, language: str) -> list[str]:
    if not _INNER_STOP(line):
        return [line]
    return [line[start:stop] for start, stop in sentence_ranges(line, language)]


def paired_sentences(source: str, target: str, languages: Sequence[str]) -> list[tuple[str, str]]:
    """A pair's sentences, if the two sides have as many and of like lengths. Or else the pair."""
    sources = split_line(source, languages[0])
    if len(sources) < 2 or _MAY_SPAN_SENTENCES(source):
        return [(source, target)]
    targets = split_line(target, languages[1])
    pairs, usual = list(zip(sources, targets, strict=False)), len(source) / len(target)
    are_alike = all(usual / 2 < len(one) / len(other) < 2 * usual for one, other in pairs)
    return pairs if len(sources) == len(targets) and are_alike else [(source, target)]


def cut(text: str, within: Range, positions: Iterable[int]) -> Iterator[Range]:
    """The parts of a range, each without the white space at its ends."""
    inner = (at for at in positions if within[0] < at < within[1])
    for start, stop in pairwise(sorted({*within, *inner})):
        if part := _TRIMMED.search(text, start, stop):
            yield part.span()


def spelling_ranges(text: str, signs: str) -> Iterator[Range]:
    """The words of a text. `signs` are the characters besides letters that a word may hold."""
    others = regex.escape(regex.sub(r"[\p{P}--\p{Pc}]", "", signs, flags=regex.V1))
    letters = rf"[\p{{L}}\p{{M}}\p{{N}}{others}]++"
    word = rf"{letters}(?:[{regex.escape(signs)}\xad]++{letters})*+"
    if "'" in signs and not _OPENING_APOSTROPHE(text):
        word += "'?"
    text = regex.sub(
        PLACEHOLDER, lambda m: " " * len(m[0]) if regex.search("[@/%{<]", m[0]) else m[0], text
    )
    return (match.span() for match in regex.finditer(word, text))
