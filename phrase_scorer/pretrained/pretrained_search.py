"""Translating a system's sentences with a pretrained model, into that system's tokens."""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor

from moses_bridge.core.errors import StrPath
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.beam import BeamEntry
from phrase_scorer.inference.neural_search import SearchOptions, SentenceSearch, Translation
from phrase_scorer.pretrained.pretrained_model import PretrainedModel, UnknownPieces
from phrase_scorer.text.sequences import IdSequences

log = logging.getLogger(__name__)

_CACHE_BYTES = 50 << 20  # for a batch's sources; the targets' are up to three times as large


class PretrainedSearch(SentenceSearch):
    def __init__(self, model: PretrainedModel, options: SearchOptions) -> None:
        super().__init__(model.network, options)
        self.unknown_words: UnknownPieces = UnknownPieces()
        self._model, self._text = model, model.text
        self._longest = model.text.longest_target
        cpu_area = max(_CACHE_BYTES // model.cache_bytes, 1000)
        self._batch_size = BatchSize(model.network, cpu_area, 4 * model.cache_bytes)

    def check_length(self, words: Words, options: ReadOptions, path: StrPath, line: int) -> None:
        self._text.check_length(words, path, line)

    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        return self._model.sequences(self._text.source_ids(sentences), self.unknown_words)

    def _limits(self, lengths: Tensor) -> Tensor:
        return super()._limits(lengths).clamp(max=self._longest)

    def _rank(self, source: Words, hypotheses: list[BeamEntry]) -> list[Translation]:
        length = torch.tensor(len(self._text.source_ids([source])[0]) + 1)
        if len(max(hypotheses, key=self._ranking_score).ids) == (
            limit := int(self._limits(length))
        ):
            log.warning(
                f"{self._text.label} had not finished translating {' '.join(source)[:40]!r} after "
                f"{limit:,} pieces, so it was stopped there."
            )
        return super()._rank(source, hypotheses)

    def _spell(self, source: Words, hypothesis: BeamEntry) -> Translation:
        ids = self._model.network.swapped(torch.tensor(hypothesis.ids)).tolist()
        words = self._text.target.words(self._text.family.texts([ids])[0], source)
        return Translation(words, hypothesis.log_prob, self._ranking_score(hypothesis))
