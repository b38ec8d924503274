"""Word links for a translation that came without any: from the memory, Moses, or some networks."""

import math
from collections.abc import Iterator

import regex

from moses_bridge.core.words import Words, canonical
from moses_bridge.decoding.builtin.derivations import PhrasePair
from moses_bridge.formats.alignment import Link
from phrase_scorer.translators.candidate_source import CandidateSource, SearchInput
from phrase_scorer.translators.pair_alignment import PairAligner

_TRANSLATIONS = 4
_CORE = regex.compile(r"[\p{L}\p{N}](?:.*[\p{L}\p{M}\p{N}])?").search


def core(word: str) -> str:
    """A token without the punctuation that touches it."""
    found = _CORE(word := canonical(word))
    return found[0] if found else word


class LinkGuesser:
    """Translates each source word alone, and looks for the results in the translation."""

    def __init__(self, words: Words, search: CandidateSource | None) -> None:
        self._words = tuple(map(core, words))
        distinct = sorted(filter(str.isalpha, set(self._words)))
        inputs = [SearchInput((word,)) for word in distinct]
        lists = search.candidates(inputs, _TRANSLATIONS, 0) if search and inputs else []
        self._lists = dict(zip(distinct, lists, strict=False))
        self._aligner = PairAligner(self._entries)

    def links(self, translation: Words) -> list[Link]:
        target = tuple(core(word).lower() for word in translation)
        return self._aligner.links(self._words, target) if self._words and target else []

    def _entries(self, phrase: Words) -> Iterator[tuple[PhrasePair, float]]:
        nbest = self._lists.get(phrase[0]) if len(phrase) == 1 else None
        for rank, hypothesis in enumerate(nbest.hypotheses[:_TRANSLATIONS] if nbest else (), 1):
            for word in hypothesis.words:
                share = 1 / rank / len(hypothesis.words)
                yield PhrasePair(0, phrase, (core(word).lower(),)), math.log(share)
