"""Whether a table may be filtered for a text: Moses must look up the text's words as they stand.

Markup, lattices and factors all make Moses look up other phrases than those that the lines hold.
"""

import logging
import re
from collections.abc import Iterator, Sequence

from moses_bridge.core.errors import StrPath, display_name
from moses_bridge.core.words import NUMBER, Words
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.factors import first_factors
from moses_bridge.io.reading import ReadOptions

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
