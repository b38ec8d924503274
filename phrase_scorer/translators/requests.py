"""What a `Translator` takes and gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import Words
from moses_bridge.formats.alignment import Link
from moses_bridge.text.plain_text import TextFormat


@dataclass(frozen=True)
class Request:
    """One text to translate, with what applies to it alone."""

    text: str
    terms: Mapping[str, str] = field(default_factory=dict)
    """Terms and the translations that they must get. They overrule the translator's glossary."""
    alternatives: int = 0
    """How many candidates to list, the best one included."""
    explain: bool = False
    format: TextFormat = "text"
    """`markup` is a well-formed fragment of inline XML, and so is its translation. In `text`, tags
    are put back too, but nothing is escaped."""
    context: str = ""
    """Tells apart a memory's translations of one text, as gettext's `msgctxt` does."""
    numbered_arguments: bool = False
    """Whether `%d … %s` may become `%2$s … %1$d`, as in C. If not, they keep their order."""


class Span(NamedTuple):
    """Two ranges that translate each other, each as its start and its stop."""

    source: tuple[int, int]
    target: tuple[int, int]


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
    phrases: Sequence[Span] = ()
    """The decoder's phrases, in target order, as ranges of `source_tokens` and `target_tokens`."""
    _spans: Callable[[], list[Span]] = field(default=list, repr=False, compare=False)
    _word_spans: Callable[[], list[Span]] = field(default=list, repr=False, compare=False)
    _links: Callable[[], list[Link]] = field(default=list, repr=False, compare=False)

    @property
    def alignment(self) -> list[Link]:
        """Pairs of positions in `source_tokens` and `target_tokens`."""
        return self._links()

    @property
    def spans(self) -> list[Span]:
        """Ranges of the characters of the request's text and of `text`, in target order."""
        return self._spans()

    @property
    def word_spans(self) -> list[Span]:
        """The same for the words that `alignment` links."""
        return self._word_spans()
