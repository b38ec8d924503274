"""Further training examples, made of a corpus's own phrase pairs.

Cho et al. train on phrase pairs and the other papers on sentences. Phrases show a network which
words translate which, and a few thousand sentences alone do not. But a network that sees mostly
short examples loses its place in a long sentence, so it also gets chains of unrelated pairs.
"""

import logging

import numpy as np

from moses_bridge.building.align import align
from moses_bridge.building.extract import AlignedCorpus, Extractor
from moses_bridge.core.encoded_text import EncodedText, PairBatch
from moses_bridge.core.ragged import Integers, Ragged, spread
from moses_bridge.text.parallel_corpus import ParallelCorpus

log = logging.getLogger(__name__)

_LONGEST_PHRASE = 7
_CHAIN_SIZES = 2, 3, 4
_PADDING = -1

_Sides = tuple[Ragged, Ragged]


def phrase_examples(corpus: ParallelCorpus, longest: int) -> PairBatch:
    """Phrase pairs, and about as many words again in chains of up to `longest` words a side."""
    sources, targets = corpus.pairs.sources, corpus.pairs.targets
    links = corpus.links or align(sources.ids, targets.ids, seed=1, threads=1)
    source, target = _phrases(AlignedCorpus(sources.ids, targets.ids, links))
    log.info(f"The network also learns from {len(source):,} phrase pairs.")
    everything = sources.ids.joined(source), targets.ids.joined(target)
    chains = _chains(everything, len(source) // int(np.mean(_CHAIN_SIZES)), longest)
    return PairBatch(
        EncodedText(sources.words, source.joined(chains[0])),
        EncodedText(targets.words, target.joined(chains[1])),
    )


def _phrases(corpus: AlignedCorpus) -> _Sides:
    """The distinct phrase pairs whose first and last words are linked."""
    width = _LONGEST_PHRASE
    extractor, occurrences = Extractor(corpus, width), []
    for spans in extractor.linked_spans():
        source = extractor.source.phrases(spans.source_first, spans.source_last, width, _PADDING)
        target = extractor.target.phrases(spans.target_first, spans.target_last, width, _PADDING)
        occurrences.append(np.hstack([source, target]))
    source, target = np.hsplit(np.unique(np.vstack(occurrences), axis=0), 2)
    return _unpadded(source), _unpadded(target)


def _unpadded(phrases: Integers) -> Ragged:
    is_word = phrases != _PADDING
    return Ragged(phrases[is_word], is_word.sum(1))


def _chains(sides: _Sides, count: int, longest: int) -> _Sides:
    """Each joins a few of the pairs, drawn at random."""
    random = np.random.default_rng(1)
    sizes = random.choice(_CHAIN_SIZES, count)
    rows, ends = random.integers(len(sides[0]), size=sizes.sum()), np.cumsum([0, *sizes])

    def chained(side: Ragged) -> Ragged:
        places, bounds = spread(side.starts[rows], side.starts[rows + 1])
        return Ragged(side.values[places], np.diff(bounds[ends]))

    source, target = map(chained, sides)
    fits = np.maximum(source.lengths, target.lengths) <= longest
    return source.select(fits), target.select(fits)
