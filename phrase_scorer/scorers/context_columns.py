"""The columns of `phrase-score --context`: how far a network's beam agrees with a phrase."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from moses_bridge.context.context_scorer import Option
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import Words, canonical
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.inference.neural_search import BeamResult, SentenceSearch
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.models.architectures import attending_architectures
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.pretrained.natural_text import Style
from phrase_scorer.scorers.any_model import open_models
from phrase_scorer.text.vocabulary import UNKNOWN_WORD

log = logging.getLogger(__name__)

_ORDERS = (1, 2, 3)
_CACHED_PHRASES = 1 << 15
_CROSSING = 1.0  # the most attention, in words, that may cross a cut
_SOURCE_WORDS = 7  # as in Moses's tables
_JOINED = 9  # of the smallest blocks


class Beam(NamedTuple):
    """One model's translations of a sentence, best first, and the blocks of each."""

    texts: Sequence[Words]
    blocks: Sequence[Sequence[Option]]


class AttentionScorer:
    """A `ContextScorer`. Each model searches on its own, and their columns are averaged."""

    columns = len(_ORDERS) + 1

    def __init__(
        self, folders: Sequence[StrPath], device: str, styles: tuple[Style, Style] | None = None
    ) -> None:
        """`styles` are the system's, for a pretrained model to imitate."""
        self._searches = [_load_search(folder, device, styles) for folder in folders]
        self.word_tallies = [search.new_tally() for search in self._searches]

    def check(self, words: Words, options: ReadOptions, path: StrPath, line: int) -> None:
        try:
            for search in self._searches:
                search.check_length(words, options)
        except InputError as error:
            raise InputError(error.cause, path, line, error.cure) from None

    def read(self, sentences: Sequence[Words]) -> list[list[Beam]]:
        readings: list[list[Beam]] = [[] for _ in sentences]
        for search, tally in zip(self._searches, self.word_tallies, strict=True):
            for row, results in enumerate(search.translate(sentences)):
                tally.add(search.unknown_words(sentences[row]))
                for warning in results[0].warnings:
                    log.warning(warning)
                blocks = list(map(attention_blocks, results))
                readings[row].append(Beam([result.words for result in results], blocks))
        return readings

    def proposals(self, reading: Sequence[Beam]) -> list[Option]:
        blocks = (block for beam in reading for blocks in beam.blocks for block in blocks)
        return [block for block in dict.fromkeys(blocks) if UNKNOWN_WORD not in block.target]

    def score(self, reading: Sequence[Beam], options: Sequence[Option]) -> Scores:
        if not options:
            return np.zeros((0, self.columns))
        return np.mean([_disagreement(beam, options) for beam in reading], axis=0)

    @property
    def unknown_rate(self) -> float:
        return self.word_tallies[0].rate


def attention_blocks(translation: BeamResult) -> list[Option]:
    """Runs of target words, each with the source words that it translates, in monotone order."""
    if not translation.attention:
        return []
    cuts = _cuts(np.array(translation.attention))
    return [
        Option(start, end, translation.words[first:last])
        for number, (start, first) in enumerate(cuts, 1)
        for end, last in cuts[number : number + _JOINED]
        if 0 < end - start <= _SOURCE_WORDS
    ]


def _cuts(attention: np.ndarray) -> list[tuple[int, int]]:
    """The (source, target) positions where what comes before attends to what comes before."""
    targets, sources = attention.shape
    before = np.zeros((targets + 1, sources + 1))
    before[1:, 1:] = (attention / attention.sum(1, keepdims=True).clip(1e-6)).cumsum(0).cumsum(1)
    crossing = (before[:, -1:] + before[-1:] - 2 * before)[1:-1, 1:-1]
    inner = []
    if crossing.size:
        places = np.flatnonzero(crossing.min(1) < _CROSSING)
        inner = list(
            zip((crossing[places].argmin(1) + 1).tolist(), (places + 1).tolist(), strict=True)
        )
    return [(0, 0), *inner, (sources, targets)]


def _disagreement(beam: Beam, options: Sequence[Option]) -> Scores:
    """How much of each phrase the beam lacks: its n-grams of each order, and the pair as a block.

    A translation of rank r is a share of the beam in proportion to 1 / r. A missing block counts
    once for each source word.
    """
    shares = 1 / np.arange(1, len(beam.texts) + 1)
    held: dict[object, float] = defaultdict(float)
    for share, text, blocks in zip((shares / shares.sum()).tolist(), *beam, strict=True):
        for part in {*_ngrams.__wrapped__(text), *(block.key for block in blocks)}:
            held[part] += share
    starts, ends, targets = zip(*options, strict=True)
    by_option = list(map(_ngrams, targets))
    ngrams, count = list(chain.from_iterable(by_option)), len(options)
    rows = np.repeat(np.arange(count), list(map(len, by_option)))
    places = rows * len(_ORDERS) + np.fromiter(map(len, ngrams), int) - 1
    lacking = 1 - np.fromiter(
        map(held.get, chain(ngrams, (option.key for option in options)), repeat(0.0)), float
    )
    by_order = np.bincount(places, lacking[:-count], count * len(_ORDERS)).reshape(count, -1)
    return -np.column_stack([by_order, lacking[-count:] * np.subtract(ends, starts)]).clip(0)


@lru_cache(_CACHED_PHRASES)
def _ngrams(words: Words) -> list[Words]:
    words = tuple(map(canonical, words))
    return [words[at : at + n] for n in _ORDERS for at in range(len(words) - n + 1)]


def _load_search(path: StrPath, device: str, styles: tuple[Style, Style] | None) -> SentenceSearch:
    model = open_models([path], device, styles)
    if not model.attends and not is_pretrained(path):
        cause = f"--context needs a model with attention: {attending_architectures()}"
        raise InputError(cause, path)
    if model.is_inverse:
        raise InputError("--context needs a model that is not inverse", path)
    if any(model.pipeline.schemes):
        cure = "Train one without --raw, on the text that the table was made from."
        raise InputError("this --raw model does not use the table's words", path, cure=cure)
    return model.search(SearchOptions())
