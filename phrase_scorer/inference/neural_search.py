"""Translating sentences with a model: batch them, search, turn ids into words, and rank."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from moses_bridge.core.arguments import check_range
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.ragged import Integers
from moses_bridge.core.words import SEPARATOR, Words, escape
from moses_bridge.formats.alignment import Link
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.beam import BeamEntry, best_extensions, sampled_extensions, search
from phrase_scorer.inference.unknown_replacement import replacement
from phrase_scorer.inference.unknown_tally import UnknownTally
from phrase_scorer.models.recipes import MAX_BEAM
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.models.storage import Model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import UNKNOWN_WORD

_UNITS_PER_WORD = 10
_LAYOUT = FeatureLayout((("Neural0", 1), ("WordPenalty0", 1)))


@dataclass(frozen=True)
class SearchOptions:
    size: int = 5  # the beam's width, or the number of samples
    length_penalty: float = 1.0
    """Finished hypotheses are ranked by log-probability / (ids, END included) ** this."""
    sample: bool = False
    temperature: float = 1.0
    replace_unknown: bool = True

    def __post_init__(self) -> None:
        check_range("beam", self.size, 1, MAX_BEAM)
        check_range("length_penalty", self.length_penalty, 0, 10)
        if not 0 < self.temperature < 1e6:
            raise InputError(f"--temperature must be positive and finite, not {self.temperature}")
        if self.temperature != 1 and not self.sample:
            raise InputError("--temperature has no effect without --sample")


class Translation(NamedTuple):
    words: Words
    log_prob: float
    score: float  # `log_prob` after the length penalty; translations are ranked by it
    attention: Sequence[NDArray[np.float32]] = ()
    """For each word, its weight on each source word. Empty if the model does not attend."""

    def as_hypothesis(self, sentence: int) -> Hypothesis:
        dense = self.log_prob, -len(self.words)
        return Hypothesis(sentence, self.words, _LAYOUT, dense, self.score)

    @property
    def links(self) -> list[Link]:
        """Each word with the source word that it attended to most."""
        return [(int(weights.argmax()), word) for word, weights in enumerate(self.attention)]


class UnknownWords(Protocol):
    @property
    def rate(self) -> float: ...

    def warn(self, model: object) -> None: ...

    def refuse_foreign_text(self) -> None: ...

    def take(self) -> object: ...


class SentenceSearch(ABC):
    """Batches, searches and ranks. A subclass knows the way between words and its network's ids."""

    unknown_words: UnknownWords

    def __init__(self, network: StepModel, options: SearchOptions) -> None:
        self._network, self._options = network, options
        self._batch_size = BatchSize(network, cpu_area=5_000, position_bytes=40_000)

    @abstractmethod
    def check_length(self, words: Words, options: ReadOptions, path: StrPath, line: int) -> None:
        """Refuse a sentence that is too long to translate."""

    @abstractmethod
    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        """Encode the sentences, and count their unknown words."""

    @abstractmethod
    def _spell(self, source: Words, hypothesis: BeamEntry) -> Translation: ...

    def translate(self, sentences: Sequence[Words], seed: int = 1) -> list[list[Translation]]:
        """Best first, or as drawn when sampling. An empty sentence gets one empty translation."""
        network, options = self._network, self._options
        policy, sources = best_extensions, self._sources(sentences)
        # Of equal sentences only the first is searched, unless each is to get its own samples.
        first: dict[object, int] = {}
        leaders = [first.setdefault(n if options.sample else s, n) for n, s in enumerate(sentences)]
        if options.sample:
            generator = torch.Generator(network.device).manual_seed(seed)
            policy = sampled_extensions(options.temperature, generator)  # type: ignore[assignment]
        wanted = np.array([n for n in first.values() if sentences[n]], dtype=np.int64)
        order = wanted[np.argsort(sources.lengths[wanted], kind="stable")]
        results = [[Translation((), 0.0, 0.0)] for _ in sentences]

        def search_rows(rows: Integers) -> list[list[BeamEntry]]:
            batch = sources.padded(rows, network.device)
            return search(network, batch, self._limits(batch.lengths), options.size, policy)

        for rows, beams in self._batch_size.map(search_rows, order, sources.lengths * options.size):
            for row, hypotheses in zip(rows, beams, strict=True):
                results[row] = self._rank(sentences[row], hypotheses)
        return [results[leader] for leader in leaders]

    def _limits(self, lengths: Tensor) -> Tensor:
        """The most ids of each source's translation."""
        return 3 * lengths + 5

    def _ranking_score(self, hypothesis: BeamEntry) -> float:
        return hypothesis.log_prob / (len(hypothesis.ids) + 1) ** self._options.length_penalty

    def _rank(self, source: Words, hypotheses: list[BeamEntry]) -> list[Translation]:
        translations = [self._spell(source, hypothesis) for hypothesis in hypotheses]
        if self._options.sample:
            return translations
        distinct: dict[Words, Translation] = {}  # different pieces can spell the same words
        for translation in sorted(translations, key=lambda translation: -translation.score):
            distinct.setdefault(translation.words, translation)
        return list(distinct.values())


class NeuralSearch(SentenceSearch):
    """Searches with a model of our own. `dictionary` adds to the model's, for unknown words."""

    def __init__(self, model: Model, options: SearchOptions, dictionary: Mapping[str, str]) -> None:
        super().__init__(model.network, options)
        if dictionary and not options.replace_unknown:
            raise InputError("--dictionary has no effect with --no-replace-unknown")
        source, target = model.source.vocabulary, model.target.vocabulary
        self.unknown_words: UnknownTally = UnknownTally("source", source, target)
        self._model = model
        self._dictionary = {**model.dictionary, **dictionary}

    def check_length(self, words: Words, options: ReadOptions, path: StrPath, line: int) -> None:
        """Limit subword units too: text without spaces has few words, and search is quadratic."""
        limit = _UNITS_PER_WORD * options.max_words
        if (units := len(self._model.source.vocabulary.encode(words))) > limit:
            cause = f"{units:,} subword units, over the limit of {limit:,}"
            raise InputError(cause, path, line, "Split the line, or raise --max-words.")

    def _sources(self, sentences: Sequence[Words]) -> IdSequences:
        self.unknown_words.count(EncodedText.of(sentences))
        return IdSequences.of(map(self._model.source.vocabulary.encode, sentences))

    def _spell(self, source: Words, hypothesis: BeamEntry) -> Translation:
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
        return Translation(tuple(words), hypothesis.log_prob, score, attention)

    def _focus(
        self, source: Words, attention: np.ndarray, groups: list[range]
    ) -> list[NDArray[np.float32]]:
        """Attention between words: summed over source pieces, averaged over target pieces."""
        sizes = [len(self._model.source.vocabulary.word_ids(word)) for word in source]
        by_source = np.add.reduceat(attention[:, :-1], np.cumsum([0, *sizes[:-1]]), axis=1)
        summed = np.add.reduceat(by_source, [group.start for group in groups])
        return list(summed / np.array([[len(group)] for group in groups], np.float32))
