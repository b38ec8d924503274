"""What a model must offer in order to score phrases in their sentences."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import Words, canonical_words


class Option(NamedTuple):
    """A translation of the words of a sentence from `start` up to but excluding `end`."""

    start: int
    end: int
    target: Words

    @property
    def key(self) -> tuple[int, int, Words]:
        """Equal for options that differ only in the spelling of entities and accents."""
        return self.start, self.end, canonical_words(self.target)


Reading = TypeVar("Reading")


class ContextScorer(Protocol[Reading]):
    """A `Reading` is what the scorer makes of one sentence. Threads may call it at once."""

    @property
    def columns(self) -> int: ...

    def read(self, sentences: Sequence[Words]) -> list[Reading]: ...

    def proposals(self, reading: Reading) -> Sequence[Option]:
        """The scorer's own translations of parts of the sentence."""

    def score(self, reading: Reading, options: Sequence[Option]) -> Scores:
        """Natural-log scores, `[options, columns]`."""
