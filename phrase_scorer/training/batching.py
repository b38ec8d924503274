"""Encoded training pairs, and their division into batches."""

from typing import NamedTuple

import numpy as np
import torch

from moses_bridge.core.ragged import Integers
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.sequences import IdSequences, split_by_area

# A small corpus gets smaller batches, or its epochs would hold too few updates to learn from.
_MIN_BATCHES = 50
_MIN_BATCH_WORDS = 128


class Corpus(NamedTuple):
    source: IdSequences
    target: IdSequences
    phrases: int = 0
    """How many of the pairs, at the end, are `phrase_examples` made of the others."""

    @property
    def widths(self) -> Integers:
        return np.maximum(self.source.lengths, self.target.lengths)

    def words(self, rows: Integers) -> int:
        """How many ids these pairs have to predict."""
        return int(self.target.lengths[rows].sum())

    def padded(self, rows: Integers, device: torch.device) -> tuple[Padded, Padded]:
        return Padded.of(self.source, rows, device), Padded.of(self.target, rows, device)

    def with_phrases(self, phrases: "Corpus") -> "Corpus":
        source, target = self.source.joined(phrases.source), self.target.joined(phrases.target)
        return Corpus(source, target, len(phrases.source))


def epoch_batches(corpus: Corpus, config: TrainingConfig, seed: int, epoch: int) -> list[Integers]:
    """An epoch's pairs, in shuffled batches of similar length. The arguments fix the order."""
    generator = np.random.default_rng([seed, epoch])
    rows, widths = _epoch_rows(corpus, config, generator), corpus.widths
    words = min(config.batch_words, max(int(widths[rows].sum()) // _MIN_BATCHES, _MIN_BATCH_WORDS))
    batch_pairs = config.batch_pairs or max(int(words / widths[rows].mean()), 1)
    batches = []
    for pool in _cut(generator.permutation(rows), config.sorted_batches * batch_pairs):
        keys = corpus.source.lengths[pool], corpus.target.lengths[pool], widths[pool]
        order = pool[np.lexsort(keys)]
        if config.batch_pairs:
            batches += _cut(order, config.batch_pairs)
        else:
            batches += split_by_area(order, widths, words)
    return [batches[index] for index in generator.permutation(len(batches))]


def _epoch_rows(corpus: Corpus, config: TrainingConfig, generator: np.random.Generator) -> Integers:
    """Every sentence, and a fresh sample of the phrases."""
    widths = corpus.widths
    sentences, phrases = np.split(np.arange(len(widths)), [len(widths) - corpus.phrases])
    if not corpus.phrases:
        return sentences
    count = int(config.phrase_pairs * widths[sentences].sum() / widths[phrases].mean())
    return np.concatenate([sentences, generator.permutation(phrases)[:count]])


def _cut(rows: Integers, size: int) -> list[Integers]:
    return np.split(rows, range(size, len(rows), size))
