"""The columns of `phrase-score --context`: how well a phrase fits a network's view of a sentence.

The network translates the sentence first. A phrase is then compared with the beam's translations,
and with the words that the network expected while its attention was on the phrase's source words.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np
import torch

from moses_bridge.context.context_scorer import Option
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.ragged import Ragged
from moses_bridge.core.scoring import Scores
from moses_bridge.core.words import Words, canonical
from phrase_scorer.inference.attention_blocks import attention_blocks
from phrase_scorer.inference.neural_search import NeuralSearch, SearchOptions, Translation
from phrase_scorer.models.architectures import attending_architectures
from phrase_scorer.models.storage import Model, load_model
from phrase_scorer.text.sequences import IdSequences, split_by_area
from phrase_scorer.text.vocabulary import END, UNKNOWN_WORD

_ORDERS = (1, 2, 3)
_LEAST_COUNT = 1e-3  # so that one unexpected word cannot rule a phrase out
_BATCH_AREA = 1000  # sentences times steps; each step holds a whole distribution
_CACHED_PHRASES = 1 << 15


class Beam(NamedTuple):
    """One model's translations of a sentence, best first, and the blocks of each."""

    source: Words
    translations: Sequence[Translation]
    blocks: Sequence[Sequence[Option]]


class AttentionScorer:
    """A `ContextScorer`. Each model searches on its own, and their columns are averaged."""

    columns = len(_ORDERS) + 3

    def __init__(self, folders: Sequence[StrPath], device: str) -> None:
        self._members = [_Member(folder, device) for folder in folders]

    def read(self, sentences: Sequence[Words]) -> list[tuple[Beam, ...]]:
        return list(zip(*(member.read(sentences) for member in self._members), strict=True))

    def proposals(self, reading: Sequence[Beam]) -> list[Option]:
        blocks = chain.from_iterable(own for beam in reading for own in beam.blocks)
        return [block for block in dict.fromkeys(blocks) if UNKNOWN_WORD not in block.target]

    def score(
        self, readings: Sequence[Sequence[Beam]], options: Sequence[Sequence[Option]]
    ) -> list[Scores]:
        beams = zip(self._members, zip(*readings, strict=True), strict=True)
        each = zip(*(member.score(own, options) for member, own in beams), strict=True)
        return [np.mean(scores, axis=0) for scores in each]

    @property
    def unknown_rate(self) -> float:
        return self._members[0].search.unknown_words.rate

    def warn_of_unknown_words(self) -> None:
        for member in self._members:
            member.search.unknown_words.warn(member.folder)


class _Expectations(NamedTuple):
    """What the network expected, and where it looked, at each step of its best translation."""

    probabilities: np.ndarray  # [steps, vocabulary]
    attention: np.ndarray  # [steps, source words]


class _Member:
    def __init__(self, folder: StrPath, device: str) -> None:
        self.folder, self._model = folder, load_model(folder, device)
        _check(self._model, folder)
        self.search = NeuralSearch(self._model, SearchOptions(), self._model.dictionary)
        self._ids = lru_cache(_CACHED_PHRASES)(self._model.target.vocabulary.encode)

    def read(self, sentences: Sequence[Words]) -> list[Beam]:
        found = zip(sentences, self.search.translate(sentences), strict=True)
        return [Beam(words, own, list(map(attention_blocks, own))) for words, own in found]

    def score(self, beams: Sequence[Beam], options: Sequence[Sequence[Option]]) -> list[Scores]:
        scores = [np.zeros((0, AttentionScorer.columns))] * len(beams)
        rows = [row for row, own in enumerate(options) if own]
        for number, expected in self._expectations([beams[row] for row in rows]):
            row = rows[number]
            own = _disagreement(beams[row], options[row]), self._fit(expected, options[row])
            scores[row] = np.column_stack(own)
        return scores

    def _expectations(self, beams: Sequence[Beam]) -> Iterator[tuple[int, _Expectations]]:
        model, direction = self._model, -1 if self._model.manifest.right_to_left else 1
        sources = IdSequences.of(model.source.vocabulary.encode(beam.source) for beam in beams)
        targets = IdSequences.of(self._ids(b.translations[0].words)[::direction] for b in beams)
        for rows in split_by_area(np.argsort(targets.lengths), targets.lengths, _BATCH_AREA):
            probabilities, attention = self._follow(sources, targets, rows)
            for place, row in enumerate(rows):
                steps, words = targets.lengths[row] - 1, beams[row].source
                sizes = [len(model.source.vocabulary.word_ids(word)) for word in words]
                looks = attention[place, :steps, : sources.lengths[row] - 1]
                looks = np.add.reduceat(looks, np.cumsum([0, *sizes[:-1]]), axis=1)
                looks /= looks.sum(1, keepdims=True).clip(1e-6)
                yield row, _Expectations(probabilities[place, :steps], looks)

    @torch.inference_mode()
    def _follow(
        self, sources: IdSequences, targets: IdSequences, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Lead the network through given translations: its probabilities, and its attention."""
        network = self._model.network
        memory = network.encode(sources.padded(rows, network.device))
        ids = targets.padded(rows, network.device).ids
        state, features, looks = network.start(memory), [], []
        for previous in (torch.full_like(ids[:, 0], END), *ids.unbind(1)[:-1]):
            own, state = network.step(memory, state, previous)
            assert state.attention is not None
            features.append(own)
            looks.append(state.attention)
        probabilities = network.log_probs(torch.stack(features, 1)).exp_()
        return probabilities.cpu().numpy(), torch.stack(looks, 1).cpu().numpy()

    def _fit(self, expected: _Expectations, options: Sequence[Option]) -> Scores:
        """How often the network expected each of a phrase's subwords while attending to its span.

        The columns are the sum of the logs of those counts, and minus the attention on the span
        that they leave unexplained.
        """
        starts, ends, targets = zip(*options, strict=True)
        before = np.pad(expected.attention.cumsum(1), ((0, 0), (1, 0)))
        on_span = (before[:, ends] - before[:, starts]).clip(0)
        pieces = Ragged.of(map(self._ids, targets))
        owners = np.repeat(np.arange(len(options)), pieces.lengths)
        counts = (expected.probabilities[:, pieces.values] * on_span[:, owners]).sum(0).clip(max=1)
        logs, total = (
            np.bincount(owners, values, len(options))
            for values in (np.log(counts.clip(_LEAST_COUNT)), counts)
        )
        return np.column_stack([logs, (total - on_span.sum(0)).clip(max=0)])


def _disagreement(beam: Beam, options: Sequence[Option]) -> Scores:
    """How much of each phrase the beam lacks: its n-grams of each order, and the pair as a block.

    A translation of rank r is a share of the beam in proportion to 1 / r. A missing block counts
    once for each source word.
    """
    shares = 1 / np.arange(1, len(beam.translations) + 1)
    held: dict[object, float] = defaultdict(float)
    for share, translation, blocks in zip(
        (shares / shares.sum()).tolist(), beam.translations, beam.blocks, strict=True
    ):
        for part in {*_ngrams.__wrapped__(translation.words), *blocks}:
            held[part] += share
    starts, ends, targets = zip(*options, strict=True)
    own = list(map(_ngrams, targets))
    ngrams, count = list(chain.from_iterable(own)), len(options)
    rows = np.repeat(np.arange(count), list(map(len, own)))
    places = rows * len(_ORDERS) + np.fromiter(map(len, ngrams), int) - 1
    lacking = 1 - np.fromiter(map(held.get, chain(ngrams, options), repeat(0.0)), float)
    by_order = np.bincount(places, lacking[:-count], count * len(_ORDERS)).reshape(count, -1)
    return -np.column_stack([by_order, lacking[-count:] * np.subtract(ends, starts)]).clip(0)


@lru_cache(_CACHED_PHRASES)
def _ngrams(words: Words) -> list[Words]:
    words = tuple(map(canonical, words))
    return [words[at : at + n] for n in _ORDERS for at in range(len(words) - n + 1)]


def _check(model: Model, folder: StrPath) -> None:
    if not model.network.attends:
        cause = f"--context needs a model with attention: {attending_architectures()}"
        raise InputError(cause, folder)
    if model.manifest.inverse:
        raise InputError("--context needs a model that is not inverse", folder)
    if model.source.casing or model.target.casing:
        cure = "Train one without --raw, on the text that the table was made from."
        raise InputError("this --raw model does not use the table's words", folder, cure=cure)
