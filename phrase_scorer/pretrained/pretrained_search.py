"""Translating a system's sentences with a pretrained model, into that system's tokens."""

from collections.abc import Sequence

import torch
from torch import Tensor

from moses_bridge.core.errors import InputError
from moses_bridge.core.scoring import Seen, Tally
from moses_bridge.core.words import Words
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.beam import BeamEntry
from phrase_scorer.inference.neural_search import BeamResult, SentenceSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.pretrained.pretrained_model import PretrainedModel
from phrase_scorer.text.sequences import IdSequences

_CACHE_BYTES = 50 << 20  # for a batch's sources; the targets' are up to three times as large


class PretrainedSearch(SentenceSearch):
    def __init__(self, model: PretrainedModel, options: SearchOptions) -> None:
        super().__init__(model.network, options)
        if options.dictionary:
            cause = "a pretrained model writes no <unk> for --dictionary to replace"
            raise InputError(cause, model.text.label)
        self._model, self._text = model, model.text
        self._longest = model.text.longest_target
        cpu_area = max(_CACHE_BYTES // model.cache_bytes, 1000)
        self._batches = BatchSize(model.network, cpu_area, 4 * model.cache_bytes)

    def check_length(self, words: Words, options: ReadOptions) -> None:
        self._text.source_ids([words])

    def unknown_words(self, words: Words) -> Seen:
        return self._model.unknown_pieces(self._text.source_ids([words]))

    def new_tally(self) -> Tally:
        return self._model.new_tally()

    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        return self._model.sequences(self._text.source_ids(sentences))

    def _limits(self, lengths: Tensor) -> Tensor:
        return super()._limits(lengths).clamp(max=self._longest)

    def _rank(self, source: Words, hypotheses: list[BeamEntry]) -> list[BeamResult]:
        length = torch.tensor(len(self._text.source_ids([source])[0]) + 1)
        limit, results = int(self._limits(length)), super()._rank(source, hypotheses)
        if len(max(hypotheses, key=self._ranking_score).ids) == limit:
            warning = (
                f"{self._text.label} had not finished translating {' '.join(source)[:40]!r} after "
                f"{limit:,} pieces, so it was stopped there."
            )
            results[0] = results[0]._replace(warnings=(warning,))
        return results

    def _spell(self, source: Words, hypothesis: BeamEntry) -> BeamResult:
        ids = self._model.network.swapped(torch.tensor(hypothesis.ids)).tolist()
        words = self._text.target.words(self._text.family.texts([ids])[0], source)
        return BeamResult(words, hypothesis.log_prob, self._ranking_score(hypothesis))
