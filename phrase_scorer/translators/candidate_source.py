"""The protocol of all that proposes translations: a decoder, a beam, or a step that uses them."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from moses_bridge.core.features import Weights
from moses_bridge.core.ragged import Reals
from moses_bridge.core.scoring import Seen, Tally
from moses_bridge.core.words import Words
from moses_bridge.decoding.offers import Offer
from moses_bridge.evaluation.consensus import expected_matches
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions

if TYPE_CHECKING:
    from moses_bridge.decoding.builtin.derivations import PhrasePair


class SearchInput(NamedTuple):
    """A source sentence in the system's tokens, and the translations that its terms must get."""

    words: Words
    terms: tuple[GivenTranslation, ...] = ()
    learned: tuple[Offer, ...] = ()
    """What corrections suggest for its spans."""

    def all_terms(self) -> list[GivenTranslation]:
        """Its own terms, and the learned ones that overlap neither those nor a longer one."""
        terms = list(self.terms)
        learned = (offer for offer in self.learned if offer.is_term)
        for start, stop, target, *_ in sorted(learned, key=lambda o: o.start - o.stop):
            if all(stop <= term.start or term.stop <= start for term in terms):
                # The probability is 0, so that the search takes the offer, which has word links.
                terms.append(GivenTranslation(start, stop, target, 0.0))
        return terms


class Proposal(NamedTuple):
    """How a search found a translation."""

    search: str  # such as "the decoder"
    rank: int  # in that search's list, from 1
    links: Callable[[], list[Link]] = list  # the word alignment, computed only if it is wanted
    phrases: Sequence["PhrasePair"] = ()


@dataclass(frozen=True)
class NbestList:
    """One sentence's distinct translations, best first. It is empty if the search failed."""

    hypotheses: Sequence[Hypothesis]
    weights: Weights | None = None
    """What each feature counts in the totals, if those are a weighted sum."""
    proposals: Mapping[Words, Sequence[Proposal]] = field(default_factory=dict)
    unknown: Seen = field(default_factory=Seen)
    """The source words that the search did not know."""
    warnings: tuple[str, ...] = ()

    def links(self, words: Words) -> list[Link]:
        """The word alignment of one of the translations, from the first search that has one."""
        alignments = (proposal.links() for proposal in self.proposals.get(words, ()))
        return next(filter(None, alignments), [])


def consensus(texts: Sequence[Words], lists: Sequence[NbestList]) -> Reals:
    """Rank r counts 1/r, which unlike a posterior needs no common scale for systems' scores."""
    shares: defaultdict[Words, float] = defaultdict(float)
    for nbest in lists:
        for rank, hypothesis in enumerate(nbest.hypotheses, 1):
            shares[hypothesis.words] += 1 / rank
    return expected_matches(texts, shares)


class CandidateSource(ABC):
    """Only `candidates` must be written. It keeps no state, as threads call it at once.

    A source that works on the lists of others names those as its `inputs`. The other methods then
    ask them.
    """

    inputs: Sequence["CandidateSource"] = ()

    @abstractmethod
    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        """A list for each sentence. The first `size` of each are wanted, but more may come.

        `seed` is for a search that draws at random.
        """

    def check(self, words: Words, options: ReadOptions) -> None:
        """Raise an `InputError` for a sentence that cannot be translated."""
        for source in self.inputs:
            source.check(words, options)

    @property
    def batch_size(self) -> int:
        """How many sentences one call of `candidates` should get."""
        return self.inputs[0].batch_size if self.inputs else 64

    @property
    def aligns(self) -> bool:
        """Whether its proposals have word links."""
        return any(source.aligns for source in self.inputs)

    def new_tally(self) -> Tally:
        """A counter for its lists' unknown words, which can say what too many of them suggest."""
        return self.inputs[0].new_tally() if self.inputs else Tally()
