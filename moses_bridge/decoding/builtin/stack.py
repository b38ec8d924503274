"""The stack that is being filled: recombination, and pruning by threshold and by size."""

import numpy as np

from moses_bridge.core.compiling import Record, Records, inlined, mix, routine
from moses_bridge.decoding.builtin.containers import check_room, pop, push
from moses_bridge.decoding.builtin.search_arrays import NONE, Limits, Scratch


@inlined
def open_stack(work: Scratch) -> None:
    status = work.status[0]
    status.stack = 0
    status.stamp += 1
    status.best = status.threshold = -np.inf


@inlined
def new_hypothesis(work: Scratch) -> Record:
    """The place for the next hypothesis. It is overwritten unless `admit` keeps it."""
    check_room(work.hypotheses, work.status[0].hypotheses)
    return work.hypotheses[work.status[0].hypotheses]


@routine
def admit(work: Scratch, limits: Limits) -> None:
    """Put the new hypothesis, which must reach the threshold, on the stack."""
    status = work.status[0]
    index = status.hypotheses
    status.hypotheses += 1
    hypothesis = work.hypotheses[index]
    status.best = max(status.best, hypothesis.total)
    status.threshold = max(status.threshold, status.best + limits.beam_width)
    slot = _slot(work, hypothesis)
    if slot.stamp == status.stamp:
        work.stack[slot.position] = _recombine(work.hypotheses, work.stack[slot.position], index)
        return
    check_room(work.stack, status.stack)
    slot.stamp, slot.position = status.stamp, status.stack
    work.stack[status.stack] = index
    status.stack += 1
    if status.stack >= 2 * limits.stack_size:
        _prune(work, limits)


@inlined
def _slot(work: Scratch, new: Record) -> Record:
    """The hash slot of the hypothesis that `new` can be recombined with, or else a free slot."""
    code = mix(mix(new.gap << 32 | new.stop, new.window), new.lm_state << 32 | new.reordering_state)
    while True:
        slot = work.stack_slots[code & (len(work.stack_slots) - 1)]
        if slot.stamp != work.status[0].stamp:
            return slot
        if _can_recombine(work.hypotheses[work.stack[slot.position]], new):
            return slot
        code += 1


@inlined
def _can_recombine(first: Record, second: Record) -> bool:
    return (
        (first.lm_state == second.lm_state)
        & (first.reordering_state == second.reordering_state)
        & (first.stop == second.stop)
        & (first.gap == second.gap)
        & (first.window == second.window)
    )


@inlined
def _recombine(hypotheses: Records, best: int, new: int) -> int:
    """Insert `new` in the sorted list of alternatives that starts at `best`. Return its head."""
    score = hypotheses[new].score
    if score > hypotheses[best].score:
        hypotheses[new].alternative = best
        return new
    better = hypotheses[best]
    while better.alternative != NONE and hypotheses[better.alternative].score >= score:
        better = hypotheses[better.alternative]
    hypotheses[new].alternative = better.alternative
    better.alternative = new
    return best


@routine
def _prune(work: Scratch, limits: Limits) -> None:
    """Sort the stack, best first. If it is too large, keep only the best within the beam."""
    status = work.status[0]
    waiting = 0
    for index in work.stack[: status.stack]:
        waiting = push(work.ranking, waiting, work.hypotheses[index].total, index)
    floor = status.best + limits.beam_width if waiting > limits.stack_size else -np.inf
    status.stack = 0
    status.stamp += 1
    while waiting and status.stack < limits.stack_size and work.ranking[0].priority >= floor:
        index, waiting = pop(work.ranking, waiting)
        slot = _slot(work, work.hypotheses[index])
        slot.stamp, slot.position = status.stamp, status.stack
        work.stack[status.stack] = index
        status.stack += 1
    if status.stack == limits.stack_size:
        status.threshold = work.hypotheses[work.stack[status.stack - 1]].total


@routine
def close_stack(work: Scratch, limits: Limits) -> None:
    """Prune the stack, and file its hypotheses in new groups by coverage."""
    _prune(work, limits)
    status = work.status[0]
    first_group = status.groups
    for index in work.stack[: status.stack]:
        hypothesis = work.hypotheses[index]
        for group in work.groups[first_group : status.groups]:
            if group.window == hypothesis.window and group.gap == hypothesis.gap:
                work.hypotheses[group.last].next_in_group = index
                group.last = index
                break
        else:
            check_room(work.groups, status.groups)
            group = work.groups[status.groups]
            group.gap, group.window = hypothesis.gap, hypothesis.window
            group.first = group.last = index
            status.groups += 1
