"""Neural models, ours or pretrained, as `Scorer`s that give pairs a log-probability."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Scores, Tally
from moses_bridge.core.words import Pair, Words
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.inference.trie import Engine
from phrase_scorer.inference.unknown_words import unknown_words, vocabulary_tally
from phrase_scorer.models.description import ModelDescription
from phrase_scorer.text.sequences import IdSequences


class ModelScorer(ABC):
    """A `Scorer` of one feature: a log-probability, the end of the sequence included."""

    names: tuple[str, ...]
    engine: Engine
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


class NeuralScorer(ModelScorer):
    """log p(target | source), end of sequence included; for an inverse model, the reverse.

    `normalize` divides by the number of words predicted, the end counting as one.
    """

    def __init__(
        self, model: ModelDescription, engine: Engine, name: str, normalize: bool = False
    ) -> None:
        self.model, self.is_inverse = model, model.is_inverse
        self.names, self.pipeline = (name,), model.system_pipeline
        self.engine, self._normalize = engine, normalize
        reads, predicts = model.source.vocabulary, model.target.vocabulary
        sides = ("target", "source") if model.manifest.inverse else ("source", "target")
        self._read = vocabulary_tally(sides[0], reads, predicts, model.path)
        self._predicted = vocabulary_tally(sides[1], predicts, reads, model.path)
        self.word_tallies = (self._read, self._predicted)

    def score(self, pairs: Sequence[Pair]) -> Scores:
        read, predicted = _oriented(self.model, pairs)
        totals = np.empty(len(pairs))
        for rows, scores in self._score_ids(read, predicted):
            totals[rows] = scores.sum(1, dtype=np.float64)
        if self._normalize:
            totals /= predicted.lengths + 1
        return totals[:, None]

    def word_scores(self, pairs: Sequence[Pair]) -> list[list[float]]:
        read, predicted = _oriented(self.model, pairs)
        result: list[list[float]] = [[] for _ in pairs]
        for rows, scores in self._score_ids(read, predicted):
            for row, id_scores in zip(rows, scores.astype(np.float64), strict=True):
                result[row] = self._per_word(predicted[row], id_scores)
        return result

    def count_unknown(self, pairs: Sequence[Pair]) -> Integers:
        predicted = _oriented(self.model, pairs)[1]
        return predicted.lengths - predicted.total(self.model.target.vocabulary.knows)

    def _per_word(self, words: Words, id_scores: Scores) -> list[float]:
        bounds = np.cumsum([0, *(len(self.model.target.vocabulary.word_ids(w)) for w in words)])
        pieces = id_scores[: bounds[-1]]
        if self.model.manifest.right_to_left:
            pieces = pieces[::-1]
        return [*np.add.reduceat(pieces, bounds[:-1]).tolist(), float(id_scores[bounds[-1]])]

    def _score_ids(
        self, read: EncodedText, predicted: EncodedText
    ) -> Iterator[tuple[Integers, NDArray[np.float32]]]:
        model = self.model
        self._read.add(unknown_words(read, model.source.vocabulary))
        self._predicted.add(unknown_words(predicted, model.target.vocabulary))
        return self.engine.score_all(
            IdSequences.encoding(read, model.source.vocabulary),
            IdSequences.encoding(predicted, model.target.vocabulary, model.manifest.right_to_left),
        )


def _oriented(model: ModelDescription, pairs: Sequence[Pair]) -> tuple[EncodedText, EncodedText]:
    """Split pairs into the side that the network reads and the side that it predicts."""
    batch = PairBatch.of(pairs)
    if model.manifest.is_language_model:
        return EncodedText.of([()] * len(batch)), batch.targets
    if model.manifest.inverse:
        return batch.targets, batch.sources
    return batch.sources, batch.targets
