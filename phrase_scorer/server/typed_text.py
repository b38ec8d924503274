"""Between what a person types and a system that was trained on tokenised text."""

import re
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec.structs import replace

from moses_bridge.core.words import Words, split_words, unescape
from moses_bridge.formats.ini.ini_features import TEXT_TABLE
from moses_bridge.formats.ini.ini_paths import text_table
from moses_bridge.formats.languages import short_code
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.text.tag_placement import located
from phrase_scorer.pretrained.natural_text import NaturalText, TokenStyle, detokenised
from phrase_scorer.translators.system_spec import DecoderSpec

_SAMPLED_ENTRIES = 10_000
_CLITIC = re.compile(r"\w['\u2019]|['\u2019]\w")


class TypedText:
    """One language, tokenised and cased as the `phrases` of a table are."""

    def __init__(self, language: str, phrases: Sequence[Words]) -> None:
        style = TokenStyle.learn(phrases)
        # A sorted table begins with phrases that open with a quote, which is no lone apostrophe.
        clitics = sum(bool(_CLITIC.search(unescape(" ".join(words)))) for words in phrases)
        if clitics > len(phrases) / 1000:
            style = replace(style, lone_apostrophes=False)
        if style.case == "natural":  # phrases do not show how sentences begin
            style = replace(style, case="true")
        self._language, self._natural = short_code(language), NaturalText(language, style)

    def tokenised(self, text: str) -> str:
        lines = (self._natural.words(unescape(line), ()) for line in text.split("\n"))
        return "\n".join(map(" ".join, lines))

    def detokenised(self, text: str) -> str:
        lines = map(split_words, text.split("\n"))
        return "\n".join(detokenised(words, self._language) for words in lines)


def typed_texts(decoder: DecoderSpec, languages: Sequence[str]) -> tuple[TypedText, TypedText]:
    """For the source and the target language, from the start of the decoder's first table."""
    ini = decoder.read_ini()
    tables = (text_table(ini, feature) for feature in ini.features if feature.kind == TEXT_TABLE)
    table = next(filter(None, tables), None)
    entries = list(islice(read_table(table, decoder.reading), _SAMPLED_ENTRIES)) if table else []
    return (
        TypedText(languages[0], [entry.source for entry in entries]),
        TypedText(languages[1], [entry.target for entry in entries]),
    )


def moved_ranges(ranges: Iterable[tuple[int, int]], old: str, new: str) -> list[tuple[int, int]]:
    """Where ranges of `old` lie in `new`, which differs from it in spaces, case and entities."""
    places = located(old, new)
    kept = (list(filter(None, places[start:stop])) for start, stop in ranges)
    return [(inside[0][0], inside[-1][1]) if inside else (0, 0) for inside in kept]
