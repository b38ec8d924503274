"""Beam search with one stack for each number of translated words (Koehn 2004).

A stack is filled from the finished stacks before it, either with every extension or by cube
pruning (Huang and Chiang 2007).
"""

import numpy as np

from moses_bridge.core.compiling import Record, as_int64, entry_point, inlined, routine
from moses_bridge.decoding.builtin.containers import add_to_set, check_room, pop, push
from moses_bridge.decoding.builtin.coverage import join_spans
from moses_bridge.decoding.builtin.expansion import extend, find_grids, orientation_of
from moses_bridge.decoding.builtin.histories import first_history
from moses_bridge.decoding.builtin.search_arrays import NONE, Limits, Scratch, SearchModel, Sentence
from moses_bridge.decoding.builtin.stack import admit, close_stack, new_hypothesis, open_stack


@entry_point
def search(work: Scratch, model: SearchModel, limits: Limits, sentence: Sentence) -> int:
    """Leave the complete hypotheses in `work.stack`, best first, and return their number."""
    _estimate_spans(model, sentence)
    status = work.status[0]
    status.hypotheses = status.groups = 0
    words = len(sentence.sources)
    for covered in range(words + 1):
        open_stack(work)
        if covered == 0:
            _begin(work, model)
        else:
            find_grids(work, model, limits, sentence, covered)
            if limits.cube_pruning:
                _pop_best_cells(work, model, limits, covered == words)
            else:
                _try_all_cells(work, model, limits, covered == words)
        close_stack(work, limits)
        sentence.first_groups[covered + 1] = status.groups
    return status.stack


@routine
def _estimate_spans(model: SearchModel, sentence: Sentence) -> None:
    words, longest = sentence.sources.shape
    for start in range(words):
        for length in range(1, words - start + 1):
            source = sentence.sources[start, length - 1] if length <= longest else NONE
            best = -np.inf if source == NONE else model.options[model.bounds[source]].estimate
            sentence.future[start, start + length] = best
    join_spans(sentence.future)


@inlined
def _begin(work: Scratch, model: SearchModel) -> None:
    """Put the empty hypothesis on the stack. Its other fields are 0 and never written."""
    empty = work.hypotheses[0]
    empty.lm_state, empty.option = first_history(work.histories, model.lms), len(model.options) - 1
    empty.previous = empty.alternative = empty.next_in_group = NONE
    work.stack[0] = 0
    work.status[0].hypotheses = work.status[0].stack = 1


@routine
def _try_all_cells(work: Scratch, model: SearchModel, limits: Limits, last: bool) -> None:
    status = work.status[0]
    for grid in work.grids[: status.grids]:
        for row in work.rows[grid.first_row : grid.stop_row]:
            previous = work.hypotheses[row.hypothesis]
            orientation = orientation_of(previous, grid)
            base = row.score + grid.future + model.options[previous.option].forward[orientation]
            for choice in range(as_int64(grid.first_option), grid.stop_option):
                option = model.options[choice]
                without_lm = base + option.score + option.backward[orientation]
                if without_lm < status.threshold and model.lms_only_lower:
                    continue
                new = new_hypothesis(work)
                extend(work, model, grid, row, choice, new, last)
                if new.total >= status.threshold:
                    admit(work, limits)


@routine
def _pop_best_cells(work: Scratch, model: SearchModel, limits: Limits, last: bool) -> None:
    """Start at the best corner of each grid, and move on from whichever cell scores highest."""
    status = work.status[0]
    status.cells = status.frontier = 0
    stamp = status.stamp
    for index in range(status.grids):
        grid = work.grids[index]
        _add_cell(work, index, as_int64(grid.first_row), as_int64(grid.first_option))
    scored = 0
    for _ in range(limits.pop_limit):
        _score_cells(work, model, scored, last)
        scored = status.cells
        if status.frontier == 0:
            break
        best, status.frontier = pop(work.frontier, status.frontier)
        if work.candidates[best].total >= status.threshold:
            check_room(work.hypotheses, status.hypotheses)
            work.hypotheses[status.hypotheses] = work.candidates[best]
            admit(work, limits)
        _add_neighbours(work, work.cells[best], stamp)


@inlined
def _add_neighbours(work: Scratch, cell: Record, stamp: int) -> None:
    """Add the cells with the next option and with the next hypothesis, unless they were seen."""
    grid = work.grids[cell.grid]
    for down in range(2):
        row, option = cell.row + down, cell.option + 1 - down
        inside = row < grid.stop_row and option < grid.stop_option
        if inside and add_to_set(work.seen, stamp, row << 32 | option):
            _add_cell(work, as_int64(cell.grid), row, option)


@inlined
def _add_cell(work: Scratch, grid: int, row: int, option: int) -> None:
    check_room(work.cells, work.status[0].cells)
    cell = work.cells[work.status[0].cells]
    cell.grid, cell.row, cell.option = grid, row, option
    work.status[0].cells += 1


@inlined
def _score_cells(work: Scratch, model: SearchModel, first: int, last: bool) -> None:
    """Build the hypotheses of the cells from `first` on, and add them to the frontier."""
    status = work.status[0]
    for index in range(first, status.cells):
        cell, new = work.cells[index], work.candidates[index]
        grid, row = work.grids[cell.grid], work.rows[cell.row]
        extend(work, model, grid, row, as_int64(cell.option), new, last)
        status.frontier = push(work.frontier, status.frontier, new.total, index)
