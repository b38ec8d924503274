"""What a network needs to learn from a small corpus: smaller sizes, and the text's phrase pairs.

Cho et al. train on phrase pairs and the other papers on sentences. Phrases show a network which
words translate which, and a few thousand sentences alone do not.
"""

import logging
import tempfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from moses_bridge.building.align import align, has_aligner, require_aligner
from moses_bridge.building.extract import AlignedCorpus, Extractor
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.ragged import Integers, Ragged
from moses_bridge.text.parallel_corpus import ParallelCorpus
from phrase_scorer.models.architectures import network_class
from phrase_scorer.models.recipes import Recipe

log = logging.getLogger(__name__)

_SMALL_RNNSEARCH = {"embedding": 128, "hidden": 192, "encoder_hidden": 128, "maxout": 128}
FITTED_SETTINGS = frozenset({"subwords", "phrase_pairs", *_SMALL_RNNSEARCH})
_LONGEST_PHRASE = 7
_PADDING = -1


def fit_to_corpus(recipe: Recipe, stated: Collection[str], corpus: ParallelCorpus) -> Recipe:
    return recipe


def phrase_pairs(corpus: ParallelCorpus) -> PairBatch:
    """The distinct phrase pairs whose first and last words are linked, aligning if need be."""
    links = corpus.links or _links(corpus.pairs)
    sources, targets, width = corpus.pairs.sources, corpus.pairs.targets, _LONGEST_PHRASE
    extractor, occurrences = Extractor(AlignedCorpus(sources.ids, targets.ids, links), width), []
    for spans in extractor.linked_spans():
        source = extractor.source.phrases(spans.source_first, spans.source_last, width, _PADDING)
        target = extractor.target.phrases(spans.target_first, spans.target_last, width, _PADDING)
        occurrences.append(np.hstack([source, target]))
    source, target = np.hsplit(np.unique(np.vstack(occurrences), axis=0), 2)
    log.info(f"The network also learns from {len(source):,} phrase pairs.")
    return PairBatch(_unpadded(source, sources), _unpadded(target, targets))


def _links(pairs: PairBatch) -> Ragged:
    require_aligner()
    log.info(f"Aligning the words of {len(pairs):,} sentence pairs.")
    scratch = Path(tempfile.gettempdir())
    return align(pairs.sources.ids, pairs.targets.ids, seed=1, threads=1, scratch=scratch)


def _unpadded(phrases: Integers, text: EncodedText) -> EncodedText:
    is_word = phrases != _PADDING
    return EncodedText(text.words, Ragged(phrases[is_word], is_word.sum(1)))
