"""Neural models as `Scorer`s, which give pairs of phrases or sentences a log-probability."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import Pair, Words
from phrase_scorer.inference.batcher import Batcher
from phrase_scorer.inference.unknown_tally import unknown_words, vocabulary_tally
from phrase_scorer.models.storage import StoredModel
from phrase_scorer.scorers.model_scorer import ModelScorer
from phrase_scorer.text.sequences import IdSequences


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
