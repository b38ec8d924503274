"""Stored models as `Scorer`s: words in, natural logs out."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from moses_bridge.errors import StrPath
from moses_bridge.scoring import Scores
from moses_bridge.text import Pair, Words
from phrase_scorer.inference.coverage import Coverage
from phrase_scorer.inference.trie import score_targets
from phrase_scorer.sequences import Indices, Ragged, split_by_area
from phrase_scorer.storage import Model, load_model

# Pairs times their greatest length, per batch.
_BATCH_AREA = {"cpu": 12_000, "cuda": 200_000}


class NeuralScorer:
    """log p(target | source), end of sequence included; for an inverse model, the reverse.

    `normalize` divides by the number of words predicted, the end counting as one.
    """

    def __init__(
        self, model: Model, name: str, normalize: bool = False, origin: StrPath = "the model"
    ) -> None:
        self.model = model
        self.names = (name,)
        self._normalize = normalize
        self._origin = origin
        reads, predicts = model.source.vocabulary, model.target.vocabulary
        sides = ("target", "source") if model.manifest.inverse else ("source", "target")
        self._read = Coverage(sides[0], reads, predicts)
        self._predicted = Coverage(sides[1], predicts, reads)

    def score(self, pairs: Sequence[Pair]) -> Scores:
        oriented = [self.model.orient(pair) for pair in pairs]
        totals = np.empty(len(pairs))
        for rows, scores in self._score_ids(oriented):
            totals[rows] = scores.sum(1, dtype=np.float64)
        if self._normalize:
            totals /= [len(target) + 1 for _, target in oriented]
        return totals[:, None]

    def word_scores(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """The log-probability of each predicted word, in reading order, and last of the end."""
        oriented = [self.model.orient(pair) for pair in pairs]
        result: list[list[float]] = [[] for _ in pairs]
        for rows, scores in self._score_ids(oriented):
            for row, id_scores in zip(rows, scores.astype(np.float64), strict=True):
                result[row] = self._per_word(oriented[row][1], id_scores)
        return result

    def unknown_counter(self, name: str) -> "UnknownCounter":
        return UnknownCounter(self.model, (name,))

    @property
    def unknown_rate(self) -> float:
        """The share of all words scored so far, on both sides, that the model does not know."""
        sides = (self._read, self._predicted)
        return sum(side.unknown for side in sides) / max(sum(side.words for side in sides), 1)

    def warn_of_unknown_words(self) -> None:
        self._read.warn(self._origin)
        self._predicted.warn(self._origin)

    def _per_word(self, words: Words, id_scores: Scores) -> list[float]:
        bounds = np.cumsum([0, *(len(self.model.target.vocabulary.word_ids(w)) for w in words)])
        pieces = id_scores[: bounds[-1]][:: -1 if self.model.manifest.right_to_left else 1]
        return [*np.add.reduceat(pieces, bounds[:-1]).tolist(), float(id_scores[bounds[-1]])]

    def _score_ids(self, pairs: Sequence[Pair]) -> Iterator[tuple[Indices, NDArray[np.float32]]]:
        """Batches of (positions in `pairs`, per-id scores). Sources are batched by length."""
        self._read.add(source for source, _ in pairs)
        self._predicted.add(target for _, target in pairs)
        numbers: dict[Words, int] = {}
        origins = np.array([numbers.setdefault(s, len(numbers)) for s, _ in pairs], np.int64)
        sources = Ragged.of(map(self.model.source.vocabulary.encode, numbers))
        targets = Ragged.of(self.model.target_ids(target) for _, target in pairs)
        network, lengths = self.model.network, sources.lengths[origins]
        order = np.lexsort((origins, lengths))
        widths = np.maximum(lengths, targets.lengths)
        for rows in split_by_area(order, widths, _BATCH_AREA[network.device.type]):
            distinct, local = np.unique(origins[rows], return_inverse=True)
            batch = sources.padded(distinct, network.device)
            yield rows, score_targets(network, batch, local, targets.matrix(rows))


@dataclass(frozen=True)
class UnknownCounter:
    """Minus the number of predicted words outside a model's shortlist (Cho et al., section 4.2).

    p(unknown) pools all rare words and so flatters each one; this feature lets tuning undo that.
    """

    model: Model
    names: tuple[str, ...]

    def score(self, pairs: Sequence[Pair]) -> Scores:
        knows = self.model.target.vocabulary.knows
        targets = (self.model.orient(pair)[1] for pair in pairs)
        return np.array([sum(map(knows, words)) - len(words) for words in targets], float)[:, None]


def load_scorer(
    folder: StrPath, *, name: str = "Neural0", device: str = "cpu", normalize: bool = False
) -> NeuralScorer:
    """A scorer for the model in `folder`, whatever its architecture and direction."""
    return NeuralScorer(load_model(folder, device), name, normalize, folder)
