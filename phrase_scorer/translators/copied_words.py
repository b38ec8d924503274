"""Translating by network the words that the decoder only copies, since its table lacks them."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import accumulate, chain
from typing import NamedTuple

from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link
from phrase_scorer.translators.candidate_source import (
    CandidateSource,
    NbestList,
    Proposal,
    SearchInput,
)

_SHORTEST_WORD = 3
_MOST_PARTS = 3  # a longer translation of one word is the network's invention
_MOST_SINGLES = 3


class Variant(NamedTuple):
    """A translation of the decoder, and what stands for each of its words."""

    original: Words
    parts: list[Words]

    @property
    def words(self) -> Words:
        return tuple(chain(*self.parts))

    def proposal(self, decoded: NbestList, rank: int) -> Proposal:
        def links() -> list[Link]:
            starts = [0, *accumulate(map(len, self.parts))]
            old = decoded.links(self.original)
            return [(i, new) for i, j in old for new in range(starts[j], starts[j + 1])]

        phrases = [
            pair for found in decoded.proposals.get(self.original, ()) for pair in found.phrases
        ]
        return Proposal("the decoder, with a network's words", rank, links, phrases)


def copied_words(source: Words, decoded: NbestList) -> set[str]:
    """The words of letters that every one of the decoder's translations leaves as they are."""
    words = {word for word in source if word.isalpha() and len(word) >= _SHORTEST_WORD}
    return words.intersection(*(hypothesis.words for hypothesis in decoded.hypotheses))


def translate_words(beam: CandidateSource, words: Iterable[str]) -> dict[str, Words]:
    """The network's translation of each word alone, where that is not the word itself."""
    distinct = sorted(set(words))
    lists = beam.candidates([SearchInput((word,)) for word in distinct], 1, 0) if distinct else []
    best = zip(distinct, (nbest.hypotheses[0].words for nbest in lists), strict=True)
    return {word: new for word, new in best if 0 < len(new) <= _MOST_PARTS and word not in new}


def variants(text: Words, copied: set[str], dictionary: Mapping[str, Words]) -> Iterator[Variant]:
    """The text with all of its copied words translated, and with each one alone."""
    known = sorted(copied & dictionary.keys())
    for chosen in filter(None, (known, *([word] for word in known[:_MOST_SINGLES]))):
        yield Variant(text, [dictionary[word] if word in chosen else (word,) for word in text])
