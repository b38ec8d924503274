"""Filtering a table down to the source phrases that occur in a text, and when that is safe.

Markup, lattices and factors all make Moses look up other phrases than those that the lines hold.
"""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import NUMBER, Words, canonical
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import first_factors
from moses_bridge.io.reading import ReadOptions

_INDEXED_LENGTH = 7


log = logging.getLogger(__name__)

# Settings that change how input is read, and the values under which it is plain text.
PLAIN_SETTINGS = {
    "inputtype": ("", "0"),
    "search-algorithm": ("", "0", "1"),
    "factor-delimiter": ("", "|"),
    "xml-brackets": ("", "< >"),
}
_MARKUP = re.compile(
    r"< ?/|/ ?>"  # Moses takes tags for words unless they are closed,
    r"|<(?:seg|dlt|passthrough)"  # except for these
    r"""|\b(?:translation|entity)=["']|[^\w\s](?:wall ?/|/zone)""",  # in brackets of any shape
    re.IGNORECASE,
)
_LATTICE = re.compile(r"""\( ?\( ?\( ?["']""")


class SourceFilter:
    """Answers `phrase in source_filter`: does the phrase occur in any of the sentences?

    Spelling variants (escaped or not, composed or not) count as one word, so a filtered table
    never lacks a line that the decoder could have used.
    """

    def __init__(self, sentences: Iterable[Words]) -> None:
        self._short: set[Words] = set()
        # Longer phrases are rare, so they are checked against the places where they could start.
        self._starts: dict[Words, list[tuple[Words, int]]] = {}
        for sentence in {tuple(map(canonical, sentence)) for sentence in sentences}:
            for start in range(len(sentence)):
                window = sentence[start : start + _INDEXED_LENGTH]
                self._short.update(window[:length] for length in range(1, len(window) + 1))
                if start + _INDEXED_LENGTH < len(sentence):
                    self._starts.setdefault(window, []).append((sentence, start))

    def __contains__(self, phrase: Words) -> bool:
        words = tuple(map(canonical, phrase))
        if len(words) <= _INDEXED_LENGTH:
            return words in self._short
        places = self._starts.get(words[:_INDEXED_LENGTH], ())
        return any(sentence[start : start + len(words)] == words for sentence, start in places)

    def contains(self, phrases: EncodedText) -> Mask:
        """Test many phrases at once, first ruling out those with a word that the text lacks."""
        occurs = phrases.total(lambda word: (word,) not in self) == 0
        for row in np.flatnonzero(occurs).tolist():
            occurs[row] = phrases[row] in self
        return occurs


def unusable_table(table: StrPath) -> InputError:
    cure = "The text must be in the table's source language, tokenised and cased alike."
    return InputError("the --filter text can use no line of this table", table, cure=cure)


def reasons_not_to_filter(sentences: Sequence[Words], ini: MosesIni | None) -> Iterator[str]:
    """Each sign, in the text or in the ini, that the input is more than words and factors."""
    yield from unusual_settings(ini) if ini else ()
    for number, words in enumerate(sentences, 1):
        if sign := more_than_words(words, ini):
            yield f"line {number} {sign}"
    if any(sentences) and all(map(_is_column, filter(None, sentences))):
        yield "the text is a confusion network"


def unusual_settings(ini: MosesIni) -> Iterator[str]:
    for name, plain in PLAIN_SETTINGS.items():
        if (value := " ".join(ini.values(name))) not in plain:
            yield f"{name} is {value}"


def reads_xml(ini: MosesIni) -> bool:
    return ini.values("xml-input") not in ((), ("pass-through",))


def more_than_words(words: Words, ini: MosesIni | None) -> str | None:
    """What else Moses would find in a line of input, such as "holds markup"."""
    line = " ".join(words)
    if _MARKUP.search(line) or (ini and reads_xml(ini) and "<" in line):
        return "holds markup"
    if _LATTICE.match(line):
        return "is a lattice"
    if line != line.strip("\r"):
        return "begins or ends with a carriage return, which Moses removes"
    return None


def _is_column(words: Words) -> bool:
    """Whether a line is like a confusion network's: words, each followed by probabilities."""
    ends = (words[1], words[-1]) if len(words) > 1 else ("",)
    return all(NUMBER.fullmatch(word) and 0 <= float(word) <= 1 for word in ends)


def read_filter_text(
    path: StrPath, options: ReadOptions, ini: MosesIni | None = None
) -> list[Words] | None:
    """The sentences in which to look for the first factors of a table's source phrases.

    A table may be keyed by any factor of the text, so each factor gives a sentence of its own.
    If filtering is not safe, the result is None, with a warning.
    """
    sentences = list(read_sentences(path, options))
    if reason := next(reasons_not_to_filter(sentences, ini), None):
        log.warning(f"{display_name(path)}: the whole table is kept, because {reason}.")
        return None
    text = list(map(first_factors, sentences))
    for sentence in sentences:
        text += list(zip(*(word.split("|") for word in sentence), strict=False))[1:]
    return text
