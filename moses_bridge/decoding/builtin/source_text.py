"""Checking the decoder's input, reading its markup, and warning of likely mistakes."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from moses_bridge.core.errors import USE_MOSES, InputError, StrPath, display_name
from moses_bridge.core.features import LARGEST_NUMBER
from moses_bridge.core.scoring import WORRYING_RATE, Seen, Tally
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.coverage import WINDOW
from moses_bridge.decoding.builtin.derivations import Derivation
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.formats.markup import (
    IGNORE,
    PASS_THROUGH,
    GivenTranslation,
    MarkedSentence,
    parse_markup,
)

log = logging.getLogger(__name__)

_MOST_WORDS = 5000  # the future costs of a sentence take quadratic memory and cubic time
_ALWAYS_MARKUP = re.compile(r"^<seg[^>]*>|<dlt[^>]*/>", re.IGNORECASE)  # whatever -xml-input says
_ENOUGH_WORDS = 2000  # to judge the share of unknown words before the text ends


def read_marked(
    words: Sequence[str], settings: DecoderSettings, path: StrPath, line: int
) -> MarkedSentence:
    """A line's words, and its markup if `-xml-input` asks for that."""
    text, sentence = " ".join(words), MarkedSentence(tuple(words))
    try:
        if _ALWAYS_MARKUP.search(text):
            cause = "the built-in decoder does not support <seg> and <dlt> tags"
            raise InputError(cause, cure=f"Remove them. {USE_MOSES}")
        if settings.xml_input != PASS_THROUGH:
            sentence = parse_markup(text, settings.xml_brackets)
        _check_length(sentence.words)
    except InputError as error:
        raise InputError(error.cause, path, line, error.cure) from None
    return sentence._replace(given=()) if settings.xml_input == IGNORE else sentence


def with_forced(words: Sequence[str], forced: Sequence[GivenTranslation]) -> MarkedSentence:
    """Plain words and translations for some spans, which must be the same or lie apart."""
    _check_length(words)
    for start, stop, _, probability in forced:
        if not 0 <= start < stop <= len(words):
            raise InputError(f"{start} up to {stop} is no span of these {len(words)} words")
        if not 0 <= probability <= LARGEST_NUMBER:
            raise InputError(f"{probability} is not a probability")
    for first, second in pairwise(sorted({(term.start, term.stop) for term in forced})):
        if first[1] > second[0]:
            raise InputError(f"the forced spans {first} and {second} overlap")
    given = [term._replace(target=tuple(term.target)) for term in forced]
    return MarkedSentence(tuple(words), given)


def _check_length(words: Sequence[str]) -> None:
    if len(words) > _MOST_WORDS:
        cause = f"{len(words):,} words, over the built-in decoder's limit of {_MOST_WORDS:,}"
        raise InputError(cause, cure="Split the line.")


def table_tally() -> Tally:
    """A tally of the words that the decoder had to copy."""

    def warning(tally: Tally) -> str:
        if tally.unknown <= max(WORRYING_RATE * tally.words, 3):
            return ""
        return (
            f"{tally.rate:.0%} of the input's words are not in the phrase table, such as "
            f"{next(iter(tally.examples))!r}. Check the language, case, tokenisation and "
            "escaping, and that the table was not filtered for another text."
        )

    return Tally(warning=warning)


class InputWatch:
    """Sees a text's sentences as they are translated, and gives each kind of warning once."""

    def __init__(self, settings: DecoderSettings, path: StrPath) -> None:
        self._settings, self._name = settings, display_name(path)
        self._warned: set[str] = set()
        self._tally = table_tally()

    def see(self, line: int, sentence: MarkedSentence, derivations: Sequence[Derivation]) -> None:
        settings = self._settings
        if any("|" in word for word in sentence.words):
            self._warn(
                line,
                "| is taken as part of a word, but to Moses it divides factors. Write it as "
                "&#124;, as Moses's tokeniser does.",
            )
        if len(sentence.words) > WINDOW and not 0 <= settings.distortion_limit <= WINDOW:
            self._warn(
                line,
                f"the sentence has over {WINDOW} words. Whatever the distortion limit, the "
                f"built-in decoder looks only {WINDOW} words past an untranslated word.",
            )
        has_walls = sentence.walls or sentence.zones or settings.monotone_at_punctuation
        if has_walls and not settings.heeds_walls:
            self._warn(line, "as in Moses, cube pruning heeds walls and zones only under a -dl.")
        if not derivations:
            log.warning(
                f"{self._name}:{line}: the search found no translation that fits the markup."
            )
        self._count(sentence.words, derivations[0].unknown_words if derivations else [])

    def _count(self, words: Words, unknown: list[str]) -> None:
        self._tally.add(Seen(len(words), len(unknown), Counter(unknown)))
        if self._tally.words >= _ENOUGH_WORDS:
            self.judge_unknown_words()

    def judge_unknown_words(self) -> None:
        if "unknown" not in self._warned and self._tally.warn():
            self._warned.add("unknown")

    def _warn(self, line: int, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            log.warning(f"{self._name}:{line}: {message}")
