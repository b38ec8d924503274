"""Neural models, ours or pretrained, as `Scorer`s that give pairs a log-probability."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Scores, Tally
from moses_bridge.core.words import Pair, Words, canonical
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.inference.batcher import Batcher, BatchSize
from phrase_scorer.inference.unknown_words import unknown_words, vocabulary_tally
from phrase_scorer.models.storage import StoredModel
from phrase_scorer.pretrained.pretrained_model import PretrainedModel
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.text.sequences import IdSequences

_CACHE_BYTES = 300 << 20  # for each side of a batch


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


class NeuralScorer(ModelScorer):
    """log p(target | source), end of sequence included; for an inverse model, the reverse.

    `normalize` divides by the number of words predicted, the end counting as one.
    """

    def __init__(
        self, model: StoredModel, name: str, normalize: bool = False, fast: bool = False
    ) -> None:
        self.model, self.is_inverse = model, model.is_inverse
        self.names, self.pipeline = (name,), model.system_pipeline
        self._normalize = normalize
        self._batcher = Batcher(model.network, fast)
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
        return self._batcher.score(
            IdSequences.encoding(read, model.source.vocabulary),
            IdSequences.encoding(predicted, model.target.vocabulary, model.manifest.right_to_left),
        )


def _oriented(model: StoredModel, pairs: Sequence[Pair]) -> tuple[EncodedText, EncodedText]:
    """Split pairs into the side that the network reads and the side that it predicts."""
    batch = PairBatch.of(pairs)
    if model.manifest.is_language_model:
        return EncodedText.of([()] * len(batch)), batch.targets
    if model.manifest.inverse:
        return batch.targets, batch.sources
    return batch.sources, batch.targets


class PretrainedScorer(ModelScorer):
    """A target that is too long for the model is an error, unless it is a system's own candidate.

    A weak network may babble. Each piece of such a candidate scores as a blind guess.
    """

    def __init__(self, model: PretrainedModel, name: str, options: ScorerOptions) -> None:
        self.model, self.names, self._options = model, (name,), options
        self.pipeline = model.text.pipeline
        cpu_area = min(max(_CACHE_BYTES // model.cache_bytes, 1000), 50_000)
        size = BatchSize(model.network, cpu_area, 2 * model.cache_bytes)
        self._batcher = Batcher(model.network, options.fast, size)
        self._unknown = model.new_tally()
        self.word_tallies = (self._unknown,)

    def score(self, pairs: Sequence[Pair]) -> Scores:
        ids = self.model.text.target_ids(pairs)
        lengths = np.fromiter(map(len, ids), int)
        is_babble = (lengths > self.model.text.longest_target) & self._options.own_candidates
        totals = -lengths * np.log(len(self.model.network.softmax.bias))
        kept = np.flatnonzero(~is_babble)
        kept_pairs, kept_ids = list(compress(pairs, ~is_babble)), list(compress(ids, ~is_babble))
        for rows, scores in self._score_ids(kept_pairs, kept_ids):
            totals[kept[rows]] = scores.sum(1, dtype=np.float64)
        if self._options.normalize:
            totals /= [len(target) + 1 for _, target in pairs]
        return totals[:, None]

    def word_scores(self, pairs: Sequence[Pair]) -> list[list[float]]:
        ids, result = self.model.text.target_ids(pairs), [list[float]() for _ in pairs]
        for rows, scores in self._score_ids(pairs, ids):
            for row, id_scores in zip(rows, scores.astype(np.float64), strict=True):
                result[row] = self._per_word(pairs[row][1], ids[row], id_scores)
        return result

    def count_unknown(self, pairs: Sequence[Pair]) -> Integers:
        return np.array(
            list(map(self.model.unknown_in, self.model.text.target_ids(pairs))), np.int64
        )

    def check_length(self, words: Words, path: StrPath, line: int, is_source: bool) -> None:
        self.model.text.check_length(words, path, line, is_source)

    def _score_ids(
        self, pairs: Sequence[Pair], targets: Sequence[list[int]]
    ) -> Iterator[tuple[Integers, NDArray[np.float32]]]:
        for ids, (_, words) in zip(targets, pairs, strict=True):
            self.model.text.check_target(ids, words)
        sources = self.model.text.source_ids([source for source, _ in pairs])
        self._unknown.add(self.model.unknown_pieces([*sources, *targets]))
        return self._batcher.score(self.model.sequences(sources), self.model.sequences(targets))

    def _per_word(self, words: Words, ids: list[int], scores: Scores) -> list[float]:
        """A piece counts for the word in which it begins, as found by counting characters."""
        before = self.model.text.family.texts([ids[:at] for at in range(len(ids))])
        ends = np.cumsum([len(canonical(word)) for word in words[:-1]])
        owners = np.searchsorted(ends, [len("".join(text.split())) for text in before], "right")
        return [
            *np.bincount(owners, scores[: len(ids)], len(words)).tolist(),
            float(scores[len(ids)]),
        ]
