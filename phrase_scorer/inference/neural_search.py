"""Translating sentences with a model: batch them, search, turn ids into words, and rank."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.ragged import Integers
from moses_bridge.core.scoring import Seen, Tally
from moses_bridge.core.words import SEPARATOR, Words, escape
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.beam import BeamEntry, best_extensions, sampled_extensions, search
from phrase_scorer.inference.engines import for_search
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.inference.unknown_words import replacement, vocabulary_tally
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.models.storage import StoredModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import UNKNOWN_WORD

_UNITS_PER_WORD = 10
_SENTENCES_PER_CALL = {"cpu": 256, "cuda": 2048}
_LAYOUT = FeatureLayout((("Neural0", 1), ("WordPenalty0", 1)))


class BeamResult(NamedTuple):
    words: Words
    log_prob: float
    score: float  # `log_prob` after the length penalty; translations are ranked by it
    attention: Sequence[NDArray[np.float32]] = ()
    """For each word, its weight on each source word. Empty if the model does not attend."""
    warnings: tuple[str, ...] = ()

    def as_hypothesis(self, sentence: int) -> Hypothesis:
        dense = self.log_prob, -len(self.words)
        return Hypothesis(sentence, self.words, _LAYOUT, dense, self.score)

    def links(self) -> list[Link]:
        """Each word with the source word that it attended to most."""
        return [(int(weights.argmax()), word) for word, weights in enumerate(self.attention)]


class SentenceSearch(ABC):
    """Batches, searches and ranks. A subclass knows the way between words and its network's ids."""

    def __init__(self, network: StepModel, options: SearchOptions, fast: bool = False) -> None:
        (self._network, self._products), self._options = for_search(network, fast), options
        self._batches = BatchSize(network, cpu_area=5_000, position_bytes=40_000)
        self.attends = network.attends
        self.batch_size = _SENTENCES_PER_CALL[network.device.type]

    @abstractmethod
    def check_length(self, words: Words, options: ReadOptions) -> None:
        """Refuse a sentence that is too long to translate. The caller adds its file and line."""

    @abstractmethod
    def unknown_words(self, words: Words) -> Seen: ...

    @abstractmethod
    def new_tally(self) -> Tally:
        """An empty tally, to which a caller adds the `unknown_words` of its sentences."""

    @abstractmethod
    def _sources(self, sentences: Sequence[Words]) -> IdSequences: ...

    @abstractmethod
    def _spell(self, source: Words, hypothesis: BeamEntry) -> BeamResult: ...

    def translate(self, sentences: Sequence[Words], seed: int = 1) -> list[list[BeamResult]]:
        """Best first, or as drawn when sampling. An empty sentence gets one empty translation."""
        network, options = self._network, self._options
        policy, sources = best_extensions, self._sources(sentences)
        # Of equal sentences only the first is searched, unless each is to get its own samples.
        first: dict[object, int] = {}
        searched_as = [
            first.setdefault(row if options.sample else words, row)
            for row, words in enumerate(sentences)
        ]
        if options.sample:
            generator = torch.Generator(network.device).manual_seed(seed)
            policy = sampled_extensions(options.temperature, generator)  # type: ignore[assignment]
        wanted = np.array([n for n in first.values() if sentences[n]], dtype=np.int64)
        order = wanted[np.argsort(sources.lengths[wanted], kind="stable")]
        results = [[BeamResult((), 0.0, 0.0)] for _ in sentences]

        def search_rows(rows: Integers) -> list[list[BeamEntry]]:
            batch = Padded.of(sources, rows, network.device)
            with self._products:
                return search(network, batch, self._limits(batch.lengths), options.size, policy)

        for rows, beams in self._batches.map(search_rows, order, sources.lengths * options.size):
            for row, hypotheses in zip(rows, beams, strict=True):
                results[row] = self._rank(sentences[row], hypotheses)
        return [results[row] for row in searched_as]

    def _limits(self, lengths: Tensor) -> Tensor:
        """The most ids of each source's translation."""
        return 3 * lengths + 5

    def _ranking_score(self, hypothesis: BeamEntry) -> float:
        return hypothesis.log_prob / (len(hypothesis.ids) + 1) ** self._options.length_penalty

    def _rank(self, source: Words, hypotheses: list[BeamEntry]) -> list[BeamResult]:
        translations = [self._spell(source, hypothesis) for hypothesis in hypotheses]
        if self._options.sample:
            return translations
        distinct: dict[Words, BeamResult] = {}  # different pieces can spell the same words
        for translation in sorted(translations, key=lambda translation: -translation.score):
            distinct.setdefault(translation.words, translation)
        return list(distinct.values())


class NeuralSearch(SentenceSearch):
    """Searches with a model of our own."""

    def __init__(self, model: StoredModel, options: SearchOptions, fast: bool = False) -> None:
        super().__init__(model.network, options, fast)
        self._model = model
        self._dictionary = {**model.dictionary, **options.dictionary}

    def unknown_words(self, words: Words) -> Seen:
        unknown = [word for word in words if not self._model.source.vocabulary.knows(word)]
        return Seen(len(words), len(unknown), Counter(unknown))

    def new_tally(self) -> Tally:
        source, target = self._model.source.vocabulary, self._model.target.vocabulary
        return vocabulary_tally("source", source, target, self._model.path)

    def check_length(self, words: Words, options: ReadOptions) -> None:
        """Limit subword units too: text without spaces has few words, and search is quadratic."""
        limit = _UNITS_PER_WORD * options.max_words
        if (units := len(self._model.source.vocabulary.encode(words))) > limit:
            cause = f"{units:,} subword units, over the limit of {limit:,}"
            raise InputError(cause, cure="Split the line, or raise --max-words.")

    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        return IdSequences.of(map(self._model.source.vocabulary.encode, sentences))

    def _spell(self, source: Words, hypothesis: BeamEntry) -> BeamResult:
        vocabulary, manifest = self._model.target.vocabulary, self._model.manifest
        direction = -1 if manifest.right_to_left else 1
        ids = hypothesis.ids[::direction]
        groups = vocabulary.group(ids)
        focus: list[NDArray[np.float32]] = []
        if hypothesis.attention is not None:
            focus = self._focus(source, hypothesis.attention[::direction], groups)
        words: list[str] = []
        attention = []
        for position, group in enumerate(groups):
            word = vocabulary.spell(ids[group.start : group.stop])
            if word is None and self._options.replace_unknown:
                offset = vocabulary.offset_of(ids[group.start])
                if offset is not None:
                    word = replacement(source, position + offset, self._dictionary)
                elif focus:
                    word = replacement(source, int(focus[position].argmax()), self._dictionary)
            if word == "":  # a word-start piece with nothing after it
                continue
            if word and SEPARATOR in word:  # copied from the source, it would split a list's fields
                word = word if manifest.escaped else word.replace("|", escape("|"))
            attention += focus[position : position + 1]
            if word is None:
                words.append(UNKNOWN_WORD)
            else:
                words.append(escape(word) if manifest.escaped else word)
        score = self._ranking_score(hypothesis)
        return BeamResult(tuple(words), hypothesis.log_prob, score, attention)

    def _focus(
        self, source: Words, attention: np.ndarray, groups: list[range]
    ) -> list[NDArray[np.float32]]:
        """Attention between words: summed over source pieces, averaged over target pieces."""
        sizes = [len(self._model.source.vocabulary.word_ids(word)) for word in source]
        by_source = np.add.reduceat(attention[:, :-1], np.cumsum([0, *sizes[:-1]]), axis=1)
        summed = np.add.reduceat(by_source, [group.start for group in groups])
        return list(summed / np.array([[len(group)] for group in groups], np.float32))
