"""The arrays that a search reads and fills. Spans are `start` up to, not including, `stop`."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Records, record
from moses_bridge.decoding.builtin.containers import HEAP_SLOT, POSITION_SLOT, SET_SLOT
from moses_bridge.decoding.builtin.coverage import Barriers
from moses_bridge.decoding.builtin.histories import Histories, WeightedLms, new_histories

NONE = -1
"""Marks a missing index."""

MONOTONE, SWAP, LEFT, RIGHT = range(4)
"""Orientations; the last two are discontinuous. Every reordering model merges some of them."""

OPTION = record(
    score=np.float64,  # the weighted features that do not depend on context
    estimate=np.float64,  # plus the language models' scores for the phrase without context
    backward=(np.float64, 4),  # weighted reordering scores, by orientation
    forward=(np.float64, 4),
    reordering_state=np.int32,  # equal for options that reordering cannot tell apart afterwards
    first_word=np.int32,
    stop_word=np.int32,
)

HYPOTHESIS = record(
    score=np.float64,
    total=np.float64,  # with the future score
    window=np.int64,
    gap=np.int32,
    lm_state=np.int32,  # the number of a history
    previous=np.int32,
    alternative=np.int32,  # the next best of the hypotheses that were recombined with this one
    next_in_group=np.int32,
    # The last step:
    option=np.int32,
    start=np.int32,
    stop=np.int32,
    jump=np.int32,
    orientation=np.int32,
    reordering_state=np.int32,
)

# The hypotheses of a finished stack that share a coverage, linked from best to worst.
GROUP = record(window=np.int64, gap=np.int32, first=np.int32, last=np.int32)

# A group and a span to translate next: a grid of hypotheses (rows) by options (columns).
GRID = record(
    future=np.float64,
    window=np.int64,
    gap=np.int32,
    start=np.int32,
    stop=np.int32,
    first_row=np.int32,
    stop_row=np.int32,
    first_option=np.int32,
    stop_option=np.int32,
)
ROW = record(score=np.float64, hypothesis=np.int32)  # the score includes the jump to the span
CELL = record(grid=np.int32, row=np.int32, option=np.int32)

_LM_MEMO = record(key=np.int64, score=np.float64, state=np.int32, stamp=np.int32)
_STATUS = record(
    hypotheses=np.int64,  # how many elements of each array are in use
    stack=np.int64,
    groups=np.int64,
    grids=np.int64,
    rows=np.int64,
    cells=np.int64,
    frontier=np.int64,
    stamp=np.int64,  # marks the hash slots that are in use; it only ever grows
    best=np.float64,  # the highest total in the stack
    threshold=np.float64,  # the lowest total that may still enter it
)


class SearchModel(NamedTuple):
    """A sentence's translation options and the language models, under one set of weights.

    The last option marks the sentence's edges: it precedes the first phrase, and holds `</s>`.
    """

    options: Records  # grouped by span, best estimate first
    bounds: NDArray[np.int64]  # span i has the options from bounds[i] to bounds[i + 1]
    words: NDArray[np.int64]  # the `WordCodes` of the options' targets
    lms: WeightedLms
    lms_only_lower: bool  # none of their weights is negative
    distortion_weight: float


class Limits(NamedTuple):
    stack_size: int
    beam_width: float  # the log of the beam threshold
    distortion: int  # negative for none
    pop_limit: int
    cube_pruning: bool


class Sentence(NamedTuple):
    sources: NDArray[np.int64]  # [start, length - 1]: the number of that span, or NONE
    future: NDArray[np.float64]  # [start, stop]: the estimated score of translating a span
    first_groups: NDArray[np.int64]  # where the groups of each stack begin
    barriers: Barriers


class Scratch(NamedTuple):
    """One thread's memory, reused from sentence to sentence."""

    status: Records  # one element
    hypotheses: Records  # of all stacks
    groups: Records  # of all stacks
    stack: NDArray[np.int64]  # the hypotheses in the stack that is being filled
    stack_slots: Records  # a hash table of their positions, for recombination
    ranking: Records  # a heap, for pruning them
    grids: Records
    rows: Records
    cells: Records  # the cells that cube pruning has scored
    candidates: Records  # their hypotheses
    frontier: Records  # a heap of those not yet popped
    seen: Records  # a set of the cells that were reached from a neighbour
    lm_memo: Records  # recent results of the language models, by state and option
    histories: Histories


def new_scratch(size: int, history_width: int) -> Scratch:
    """Allocate the search's arrays in proportion to `size`, which must be a power of two."""
    return Scratch(
        status=np.zeros(1, _STATUS),
        hypotheses=np.zeros(16 * size, HYPOTHESIS),
        groups=np.zeros(size, GROUP),
        stack=np.zeros(size // 8, np.int64),
        stack_slots=np.zeros(size // 4, POSITION_SLOT),
        ranking=np.zeros(size // 8, HEAP_SLOT),
        grids=np.zeros(size, GRID),
        rows=np.zeros(4 * size, ROW),
        cells=np.zeros(size, CELL),
        candidates=np.zeros(size, HYPOTHESIS),
        frontier=np.zeros(size, HEAP_SLOT),
        seen=np.zeros(2 * size, SET_SLOT),
        lm_memo=np.zeros(1 << 15, _LM_MEMO),
        histories=new_histories(8 * size, history_width),
    )
