"""A pretrained model as a `Scorer`."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import StrPath
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import Pair, Words, canonical
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.engines import engine_for
from phrase_scorer.pretrained.pretrained_model import PretrainedModel
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.neural_scorer import ModelScorer

_CACHE_BYTES = 300 << 20  # for each side of a batch


class PretrainedScorer(ModelScorer):
    """A target that is too long for the model is an error, unless it is a system's own candidate.

    A weak network may babble. Each piece of such a candidate scores as a blind guess.
    """

    def __init__(self, model: PretrainedModel, name: str, options: ScorerOptions) -> None:
        self.model, self.names, self._options = model, (name,), options
        self.pipeline = model.text.pipeline
        cpu_area = min(max(_CACHE_BYTES // model.cache_bytes, 1000), 50_000)
        size = BatchSize(model.network, cpu_area, 2 * model.cache_bytes)
        self.engine = engine_for(model.network, options.fast, size)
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
        return self.engine.score_all(self.model.sequences(sources), self.model.sequences(targets))

    def _per_word(self, words: Words, ids: list[int], scores: Scores) -> list[float]:
        """A piece counts for the word in which it begins, as found by counting characters."""
        before = self.model.text.family.texts([ids[:at] for at in range(len(ids))])
        ends = np.cumsum([len(canonical(word)) for word in words[:-1]])
        owners = np.searchsorted(ends, [len("".join(text.split())) for text in before], "right")
        return [
            *np.bincount(owners, scores[: len(ids)], len(words)).tolist(),
            float(scores[len(ids)]),
        ]
