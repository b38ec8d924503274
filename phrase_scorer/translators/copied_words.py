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


class WordTranslator(NamedTuple):
    network: CandidateSource
    decoder: CandidateSource | None
    """Tells which words the table lacks. Moses cannot, so then every copied word counts."""

    def dictionary(self, words: Iterable[str]) -> dict[str, Words]:
        """The network's translation of each unknown word alone, unless it copies the word too."""
        unknown = sorted(set(words))
        if self.decoder:
            unknown = [w for w, found in _alone(self.decoder, unknown) if found.unknown.unknown]
        best = ((word, found.hypotheses[0].words) for word, found in _alone(self.network, unknown))
        return {word: new for word, new in best if 0 < len(new) <= _MOST_PARTS and word not in new}


def _alone(source: CandidateSource, words: list[str]) -> Iterator[tuple[str, NbestList]]:
    lists = source.candidates([SearchInput((word,)) for word in words], 1, 0) if words else []
    return zip(words, lists, strict=True)


def copied_words(source: Words, decoded: NbestList) -> set[str]:
    """The words of letters that every one of the decoder's translations leaves as they are."""
    words = {word for word in source if word.isalpha() and len(word) >= _SHORTEST_WORD}
    return words.intersection(*(hypothesis.words for hypothesis in decoded.hypotheses))


def variants(text: Words, copied: set[str], dictionary: Mapping[str, Words]) -> Iterator[Variant]:
    """The text with all of its copied words translated, and with each one alone."""
    known = sorted(copied)
    for chosen in filter(None, (known, *([word] for word in known[:_MOST_SINGLES]))):
        yield Variant(text, [dictionary[word] if word in chosen else (word,) for word in text])
