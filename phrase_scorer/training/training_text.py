"""From a corpus to an untrained model with its vocabularies, and to the ids that it learns from."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from moses_bridge.core.words import Pair, escape, unescape
from moses_bridge.text.parallel_corpus import ParallelCorpus
from phrase_scorer.inference.unknown_words import (
    learn_dictionary,
    positional_ids,
    unknown_words,
    vocabulary_tally,
)
from phrase_scorer.models.storage import ModelManifest, ModelSide, StoredModel, new_model
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.text.vocabulary import learn_vocabularies
from phrase_scorer.training.batching import Corpus

log = logging.getLogger(__name__)


def as_network_sees(
    corpus: ParallelCorpus, manifest: ModelManifest, longest: int
) -> ParallelCorpus:
    """The pairs from what the network reads to what it predicts, without empty and long ones."""
    corpus = corpus.cleaned(longest, max_ratio=None, needs_source=not manifest.is_language_model)
    return corpus.inverted() if manifest.inverse else corpus


def damped(corpus: ParallelCorpus) -> ParallelCorpus:
    """Keep the 1st, 4th, 9th and so on of each pair's occurrences."""
    seen, keep = Counter[Pair](), []
    for pair in corpus.pairs:
        seen[pair] += 1
        keep.append(math.isqrt(seen[pair]) ** 2 == seen[pair])
    return corpus.select(np.array(keep))


def model_for(corpus: ParallelCorpus, manifest: ModelManifest) -> StoredModel:
    """An untrained model, whose vocabularies and dictionary are learned from the corpus."""
    pairs, (source_scheme, target_scheme) = corpus.pairs, corpus.pipeline.schemes
    source, target = learn_vocabularies(pairs.sources, pairs.targets, manifest.recipe.vocabulary)
    model = new_model(
        msgspec.structs.replace(manifest, escaped=_is_escaped(pairs.targets.words)),
        ModelSide(source, None if manifest.is_language_model else source_scheme),
        ModelSide(target, target_scheme),
    )
    weights = sum(weight.numel() for weight in model.network.parameters())
    log.info(f"Training {weights:,} weights on {len(pairs):,} lines.")
    if corpus.links:
        return replace(model, dictionary=learn_dictionary(pairs, corpus.links))
    return model


def encoded(corpus: ParallelCorpus, model: StoredModel) -> Corpus:
    vocabulary, backwards = model.target.vocabulary, model.manifest.right_to_left
    if vocabulary.positional_unknowns and corpus.links:
        aligned = zip(corpus.pairs.targets, corpus.links, strict=True)
        ids = (positional_ids(vocabulary, target, links) for target, links in aligned)
        targets = IdSequences.of(map(reversed, ids) if backwards else ids)
    else:
        targets = IdSequences.encoding(corpus.pairs.targets, vocabulary, backwards)
    return Corpus(IdSequences.encoding(corpus.pairs.sources, model.source.vocabulary), targets)


def check_dev_words(dev: ParallelCorpus, model: StoredModel) -> None:
    predicted, read = model.target.vocabulary, model.source.vocabulary
    unknown = vocabulary_tally("predicted dev", predicted, read, dev.names[1], "the model")
    unknown.add(unknown_words(dev.pairs.targets, predicted))
    unknown.refuse_foreign_text()
    unknown.warn()


def _is_escaped(words: Sequence[str]) -> bool:
    """Whether most of the words that hold a special character spell it as an entity."""
    escaped = sum(unescape(word) != word for word in words)
    return escaped >= sum(unescape(word) == word != escape(word) for word in words)
