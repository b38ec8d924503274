"""Moses's XML input: translations for spans of a sentence, and limits on its reordering.

    the <n translation="chat||félin" prob="0.8||0.2">cat</n> <wall/> <zone> ( black ) </zone>

This is not real XML. Entities stay as they are, and a tag ends at the first `>`, even in quotes.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from moses_bridge.core.errors import USE_MOSES, InputError
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.words import NUMBER, Words, split_words

EXCLUSIVE, CONSTRAINT, IGNORE, PASS_THROUGH = "exclusive", "constraint", "ignore", "pass-through"
XML_MODES = (EXCLUSIVE, "inclusive", CONSTRAINT, IGNORE, PASS_THROUGH)

_MOST_MARKS = 5000
_TAG_START = re.compile("[/A-Za-z]")
_ATTRIBUTE = re.compile(r'(?<![^ "])([^ ="]++)(?:="((?:\\"|[^"])*)"| *=)')
_SPAN = re.compile(r"([0-9]{1,9})(?:-([0-9]{1,9}))?")
_NEED_MOSES = ("update", "weight-overwrite", "coord")
_ESCAPE = "In ordinary text, write < as &lt; and > as &gt;, as Moses's tokeniser does."


class GivenTranslation(NamedTuple):
    """A translation of the source words from `start` up to, not including, `stop`."""

    start: int
    stop: int
    target: Words
    probability: float = 1.0


class MarkedSentence(NamedTuple):
    words: Words
    given: Sequence[GivenTranslation] = ()
    walls: Sequence[int] = ()  # the positions of the words that a wall follows
    zones: Sequence[tuple[int, int]] = ()  # the start and the stop of each


class _Element(NamedTuple):
    name: str
    attributes: str
    start: int
    stop: int


def parse_markup(text: str, brackets: tuple[str, str] = ("<", ">")) -> MarkedSentence:
    """Take the tags out of a line. An `InputError` gives the cause, and the caller the place."""
    words, elements = _elements(text, brackets)
    given: list[GivenTranslation] = []
    walls: set[int] = set()
    zones: list[tuple[int, int]] = []
    for element in elements:
        name, _, start, stop = element = _with_span(element, len(words))
        if name in _NEED_MOSES:
            raise InputError(f"the built-in decoder does not support <{name}>", cure=USE_MOSES)
        if name == "wall":
            walls.update(range(max(start - 1, 0), stop))
        elif name == "zone":
            if start == stop:
                raise InputError("<zone> holds no words")
            zones.append((start, stop))
        elif name != "ne":  # Moses reads that tag only for a placeholder factor
            given += _translations(element)
        if max(len(elements), len(given)) > _MOST_MARKS:
            raise InputError(f"the line has over {_MOST_MARKS:,} tags or translations")
    return MarkedSentence(words, given, sorted(walls), list(dict.fromkeys(zones)))


def _elements(text: str, brackets: tuple[str, str]) -> tuple[Words, list[_Element]]:
    """The words, and the elements in the order in which they close."""
    words: list[str] = []
    opened: list[_Element] = []
    closed: list[_Element] = []
    for piece, is_tag in _pieces(text, brackets):
        if not is_tag:
            words += split_words(piece)
            continue
        tag = piece.rstrip(" ")
        name, _, attributes = tag.removeprefix("/").removesuffix("/").partition(" ")
        if tag.startswith("/") and tag.endswith("/"):
            raise InputError(f"the tag <{tag[:40]}> both begins and ends with /")
        if not tag.startswith("/"):
            opened.append(_Element(name, attributes, len(words), len(words)))
        if tag.startswith("/") or tag.endswith("/"):
            if not opened:
                raise InputError(f"</{name[:40]}> closes no tag", cure=_ESCAPE)
            if opened[-1].name != name:
                raise InputError(f"<{opened[-1].name[:40]}> is closed by </{name[:40]}>")
            closed.append(opened.pop()._replace(stop=len(words)))
    if opened:
        raise InputError(f"<{opened[-1].name[:40]}> is never closed", cure=_ESCAPE)
    return tuple(words), closed


def _pieces(text: str, brackets: tuple[str, str]) -> Iterator[tuple[str, bool]]:
    """Stretches of text, and tags without their brackets. `<3>` is text."""
    left, right = brackets
    at = 0
    while (start := text.find(left, at)) >= 0:
        inside = start + len(left)
        if (end := text.find(right, inside)) < 0:
            raise InputError(f"{text[start : start + 40]!r} lacks its {right}", cure=_ESCAPE)
        yield text[at:start], False
        at = end + len(right)
        if _TAG_START.match(text, inside, end):
            yield text[inside:end], True
        else:
            yield text[start:at], False
    yield text[at:], False


def _attribute(element: _Element, key: str) -> str | None:
    """Only the attributes that mean something here must be well formed."""
    match = next((m for m in _ATTRIBUTE.finditer(element.attributes) if m[1] == key), None)
    if match and match[2] is None:
        cause = f'<{element.name[:40]}> needs {key}="...", in double quotes and without spaces at ='
        raise InputError(cause, cure="Within the quotes, write > as &gt;.")
    if match and not match[2] and '"' not in element.attributes[match.end() :]:
        return None  # Moses takes an empty last attribute for a missing one
    return match[2] if match else None


def _with_span(element: _Element, length: int) -> _Element:
    """`span="2-3"` names the words in place of those that the tag encloses."""
    if (text := _attribute(element, "span")) is None:
        return element
    if not (match := _SPAN.fullmatch(text.strip(" "))):
        raise InputError(f'span="{text[:40]}" is neither a position nor a range such as 2-3')
    start, last = int(match[1]), int(match[2] or match[1])
    if not start <= last < length:
        raise InputError(f'span="{text}" is no span of these {length} words, counted from 0')
    return element._replace(start=start, stop=last + 1)


def _translations(element: _Element) -> list[GivenTranslation]:
    values = (_attribute(element, key) for key in ("translation", "english"))
    texts = [text for value in values if value is not None for text in value.split("||")]
    stated = _attribute(element, "prob")
    if stated == "":  # Moses reads on into the next attribute, and finds no number there
        stated = "0"
    probabilities = (
        [1.0] * len(texts) if stated is None else list(map(_probability, stated.split("||")))
    )
    tag = f"<{element.name[:40]}>"
    if len(probabilities) != len(texts):
        raise InputError(f"{tag} has {len(texts)} translation(s) but {len(probabilities)} prob(s)")
    if texts and element.start == element.stop:
        raise InputError(f"{tag} has a translation but holds no words")
    if not all(map(split_words, texts)):
        raise InputError(f"{tag} has an empty translation")
    if any("|" in text for text in texts):
        cure = "Divide translations by ||, and write | as &#124;."
        raise InputError(f"{tag} has a translation with |, which divides factors", cure=cure)
    return [
        GivenTranslation(element.start, element.stop, split_words(text), probability)
        for text, probability in zip(texts, probabilities, strict=True)
    ]


def _probability(text: str) -> float:
    if not NUMBER.fullmatch(text.strip(" ")) or not 0 <= float(text) <= LARGEST_NUMBER:
        raise InputError(f"prob= holds {text[:40]!r}, which is not a probability")
    return float(text)
