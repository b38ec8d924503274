"""What a `Translator` takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link


@dataclass(frozen=True)
class Request:
    """One sentence to translate, with what applies to it alone."""

    text: str
    terms: Mapping[str, str] = field(default_factory=dict)
    """Terms and the translations that they must get. They overrule the translator's glossary."""
    alternatives: int = 0
    """How many candidates to list, the best one included."""
    explain: bool = False


class Candidate(NamedTuple):
    """A translation, the score by which it is ranked, and the feature values behind that."""

    text: str
    score: float
    features: Mapping[str, tuple[float, ...]]


@dataclass(frozen=True)
class Translation:
    """The answer to a `Request`. If there is an `error`, all else is empty."""

    text: str = ""
    alternatives: Sequence[Candidate] = ()
    source_tokens: Words = ()
    target_tokens: Words = ()
    proposed_by: Sequence[str] = ()
    """The searches that found it, such as "the decoder"."""
    unknown_words: Sequence[str] = ()
    explanation: str = ""
    warnings: Sequence[str] = ()
    error: InputError | None = None
    _links: Callable[[], list[Link]] = field(default=list, repr=False, compare=False)

    @property
    def alignment(self) -> list[Link]:
        """Pairs of positions in `source_tokens` and `target_tokens`."""
        return self._links()
