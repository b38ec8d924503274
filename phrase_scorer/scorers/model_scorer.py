"""What the scorers of our own networks and of pretrained ones have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Scores, Tally
from moses_bridge.core.words import Pair, Words
from moses_bridge.text.text_pipeline import TextPipeline


class ModelScorer(ABC):
    """A `Scorer` of one feature: a log-probability, the end of the sequence included."""

    names: tuple[str, ...]
    word_tallies: Sequence[Tally]
    is_inverse = False
    pipeline = TextPipeline()
    """What makes the tokens that `score` takes."""
    fingerprint: str | None = None
    reopen: Callable[[], "ModelScorer"] | None = None
    """Loads it again. A Dask worker is sent this in place of the network."""

    @abstractmethod
    def score(self, pairs: Sequence[Pair]) -> Scores: ...

    @abstractmethod
    def word_scores(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each predicted word, in reading order, then of the end."""

    @abstractmethod
    def count_unknown(self, pairs: Sequence[Pair]) -> Integers:
        """How many of the words or pieces to be predicted the model does not know."""

    def check_length(self, words: Words, path: StrPath, line: int, is_source: bool) -> None:  # noqa: B027
        """Refuse a sentence that is longer than the model can take. Ours take any length."""

    def unknown_counter(self, name: str) -> "UnknownCounter":
        return UnknownCounter(self, (name,))

    @property
    def unknown_rate(self) -> float:
        """The share of all words scored so far, on both sides, that the model does not know."""
        sides = self.word_tallies
        return sum(side.unknown for side in sides) / max(sum(side.words for side in sides), 1)

    def __reduce__(self) -> str | tuple[Any, ...]:
        return (self.reopen, ()) if self.reopen else super().__reduce__()


@dataclass(frozen=True)
class UnknownCounter:
    """Minus the number of predicted words outside a model's shortlist (Cho et al., section 4.2).

    p(unknown) covers all rare words, so it overrates each; this feature lets tuning correct that.
    """

    scorer: ModelScorer
    names: tuple[str, ...]

    @property
    def pipeline(self) -> TextPipeline:
        return self.scorer.pipeline

    @property
    def fingerprint(self) -> str | None:
        return self.scorer.fingerprint and f"unknown words of {self.scorer.fingerprint}"

    def score(self, pairs: Sequence[Pair]) -> Scores:
        return (-self.scorer.count_unknown(pairs)).astype(float)[:, None]
