"""BLEU's sufficient statistics (Papineni et al. 2002) for many hypotheses of one sentence.

A row holds the clipped matches of orders 1 to 4, the n-gram counts of orders 1 to 4, and the length
of the closest reference. Rows add up, and BLEU is a function of their sum.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.features import Vector
from moses_bridge.core.parallel import chunks
from moses_bridge.core.words import Words, canonical
from moses_bridge.evaluation.comparable import present

ORDER = 4
LENGTH = ORDER
"""The column of the hypothesis's length."""
REFERENCE_LENGTH = 2 * ORDER

Statistics = NDArray[np.int64]

_NOWHERE, _ROOT = 0, 1
_BATCH = 1000  # hypotheses counted at once; each takes a counter for every n-gram of the references


def bleu_statistics(hypotheses: Sequence[Words], references: Sequence[Words]) -> Statistics:
    """A row for each one. Escaping and Unicode composition make no difference to a match."""
    if len(hypotheses) > _BATCH:
        return np.vstack([bleu_statistics(part, references) for part in chunks(hypotheses, _BATCH)])
    references = present(references)
    vocabulary, steps, orders, limits = _ngram_trie(references)
    text = list(chain.from_iterable((*words, "") for words in hypotheses))  # "" ends every n-gram
    ids = np.fromiter(map(vocabulary.get, map(canonical, text), repeat(0)), np.intp, len(text))
    lengths = np.array([len(words) for words in hypotheses], dtype=np.int64)
    offsets = np.repeat(np.arange(len(lengths)) * len(limits), lengths + 1)
    nodes = np.full(len(ids), _ROOT)
    counts = np.zeros(len(lengths) * len(limits), dtype=np.int64)
    for shift in range(min(ORDER, len(ids))):
        taken = nodes[: len(ids) - shift] * (len(vocabulary) + 1) + ids[shift:]
        places = np.searchsorted(steps, taken, side="right") - 1
        nodes = np.where(steps[places] == taken, places, _NOWHERE)
        counts += np.bincount(offsets[: len(nodes)] + nodes, minlength=len(counts))
    clipped = np.minimum(counts.reshape(len(lengths), len(limits)), limits)
    matches = clipped @ (orders[:, None] == np.arange(1, ORDER + 1))
    totals = np.maximum(lengths[:, None] - np.arange(ORDER), 0)
    choices = np.sort([len(words) for words in references])  # so that the shorter wins a tie
    closest = choices[np.abs(lengths[:, None] - choices).argmin(axis=1)]
    return np.column_stack([matches, totals, closest])


def bleu(statistics: Statistics | Vector) -> Vector:
    """Unsmoothed BLEU from 0 to 100, along the last axis, as multi-bleu.perl computes it."""
    matches, totals = statistics[..., :ORDER], statistics[..., ORDER : 2 * ORDER]
    precision = np.prod(matches / np.maximum(totals, 1), axis=-1) ** (1 / ORDER)
    ratio = statistics[..., REFERENCE_LENGTH] / np.maximum(statistics[..., LENGTH], 1)
    return 100 * precision * np.exp(np.minimum(1 - ratio, 0))


def sentence_bleu(statistics: Statistics) -> Vector:
    """BLEU with one added to every count.

    That includes the reference length, without which the measure favours short sentences
    (Nakov et al. 2012).
    """
    return bleu(statistics + 1)


def _ngram_trie(
    references: Sequence[Words],
) -> tuple[dict[str, int], NDArray[np.intp], Statistics, Statistics]:
    """Word ids from 1; and for each node, the step that leads to it, its order and greatest count.

    A step is a parent node and a word id in one number. Nodes are numbered so that steps ascend.
    """
    vocabulary: dict[str, int] = {}
    limits: Counter[tuple[int, ...]] = Counter()
    for words in references:
        ids = tuple(vocabulary.setdefault(canonical(word), len(vocabulary) + 1) for word in words)
        limits |= Counter(
            ids[start : start + order]
            for order in range(1, ORDER + 1)
            for start in range(len(ids) - order + 1)
        )
    ngrams = sorted(sorted(limits), key=len)
    nodes = {ngram: node for node, ngram in enumerate([(), *ngrams], _ROOT)}
    steps = [nodes[ngram[:-1]] * (len(vocabulary) + 1) + ngram[-1] for ngram in ngrams]
    orders = np.array([0, *map(len, nodes)])
    greatest = np.array([0, 0, *(limits[ngram] for ngram in ngrams)])
    return vocabulary, np.array([-1, -1, *steps]), orders, greatest
