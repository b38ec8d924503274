"""Cutting a network's translation into phrase pairs, where its attention allows a cut."""

import numpy as np

from moses_bridge.context.context_scorer import Option
from phrase_scorer.inference.neural_search import BeamResult

_CROSSING = 1.0  # the most attention, in words, that may cross a cut
_SOURCE_WORDS = 7  # as in Moses's tables
_JOINED = 9  # of the smallest blocks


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
