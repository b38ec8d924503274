"""Extending hypotheses: which spans may come next, and what each option then scores."""

from moses_bridge.core.compiling import Record, as_int64, inlined, mix, routine
from moses_bridge.decoding.builtin.containers import check_room
from moses_bridge.decoding.builtin.coverage import WINDOW, cover, future_score, is_free, may_follow
from moses_bridge.decoding.builtin.histories import continue_history
from moses_bridge.decoding.builtin.search_arrays import (
    LEFT,
    MONOTONE,
    NONE,
    RIGHT,
    SWAP,
    Limits,
    Scratch,
    SearchModel,
    Sentence,
)


@routine
def find_grids(
    work: Scratch, model: SearchModel, limits: Limits, sentence: Sentence, covered: int
) -> None:
    """List every way to reach `covered` translated words by one more phrase."""
    work.status[0].grids = work.status[0].rows = 0
    (words, longest), barriers = sentence.sources.shape, sentence.barriers
    reach = min(limits.distortion, WINDOW) if limits.distortion >= 0 else WINDOW
    for length in range(min(longest, covered), 0, -1):
        stack = covered - length
        for group in work.groups[sentence.first_groups[stack] : sentence.first_groups[stack + 1]]:
            # A phrase that leaves the gap open must end where a jump back to it is allowed.
            last_start = min(group.gap + max(reach - length, 0), words - length)
            for start in range(group.gap, last_start + 1):
                source, stop = sentence.sources[start, length - 1], start + length
                if source == NONE or not is_free(group.gap, group.window, start, stop):
                    continue
                if len(barriers.walls) and not may_follow(
                    barriers, group, start, stop, limits.distortion
                ):
                    continue
                check_room(work.grids, work.status[0].grids)
                grid = work.grids[work.status[0].grids]
                grid.start, grid.stop = start, stop
                grid.first_option = model.bounds[source]
                grid.stop_option = model.bounds[source + 1]
                grid.gap, grid.window = cover(group.gap, group.window, start, stop)
                grid.future = future_score(sentence.future, grid.gap, grid.window)
                _add_rows(work, limits, model.distortion_weight, group, grid)
                work.status[0].grids += grid.stop_row > grid.first_row


@inlined
def _add_rows(work: Scratch, limits: Limits, weight: float, group: Record, grid: Record) -> None:
    """Add as rows the group's hypotheses that may jump to the span, by score after the jump."""
    status = work.status[0]
    grid.first_row = status.rows
    index = group.first
    while index != NONE:
        hypothesis = work.hypotheses[index]
        jump = abs(hypothesis.stop - grid.start)
        if limits.distortion < 0 or jump <= limits.distortion:
            score = hypothesis.score - weight * jump
            row = status.rows
            check_room(work.rows, row)
            # Without a distortion limit, Moses leaves the jump out of the order.
            while limits.distortion >= 0 and row > grid.first_row:
                if work.rows[row - 1].score >= score:
                    break
                work.rows[row] = work.rows[row - 1]
                row -= 1
            work.rows[row].score, work.rows[row].hypothesis = score, index
            status.rows += 1
        index = hypothesis.next_in_group
    grid.stop_row = status.rows


@inlined
def orientation_of(previous: Record, grid: Record) -> int:
    if grid.start == previous.stop:
        return MONOTONE
    if grid.stop == previous.start:
        return SWAP
    return RIGHT if grid.start > previous.stop else LEFT


@inlined
def extend(
    work: Scratch,
    model: SearchModel,
    grid: Record,
    row: Record,
    choice: int,
    new: Record,
    last: bool,
) -> None:
    """Set `new` to the row's hypothesis extended by option `choice`. `last` ends the sentence."""
    previous, option = work.hypotheses[row.hypothesis], model.options[choice]
    lm_score, lm_state = _score_option(work, model, as_int64(previous.lm_state), choice)
    if last and option.stop_word > option.first_word:  # Moses omits </s> after an empty phrase
        end_score, lm_state = _score_option(work, model, lm_state, len(model.options) - 1)
        lm_score += end_score
    orientation = orientation_of(previous, grid)
    reordering = model.options[previous.option].forward[orientation] + option.backward[orientation]
    new.score = row.score + option.score + reordering + lm_score
    new.total = new.score + grid.future
    new.gap, new.window, new.start, new.stop = grid.gap, grid.window, grid.start, grid.stop
    new.lm_state, new.reordering_state = lm_state, option.reordering_state
    new.previous, new.alternative, new.next_in_group = row.hypothesis, NONE, NONE
    new.option, new.orientation = choice, orientation
    new.jump = abs(previous.stop - grid.start)


@inlined
def _score_option(work: Scratch, model: SearchModel, state: int, choice: int) -> tuple[float, int]:
    """The language models' weighted score and next state, cached as most queries repeat."""
    key, stamp = state << 32 | choice, work.histories.status[0].stamp & 0x7FFFFFFF
    memo = work.lm_memo[mix(0, key) & (len(work.lm_memo) - 1)]
    if memo.key != key or memo.stamp != stamp:  # the stamp changes with each sentence
        option = model.options[choice]
        memo.key, memo.stamp = key, stamp
        memo.score, memo.state = continue_history(
            work.histories, model.lms, state, model.words, option.first_word, option.stop_word
        )
    return memo.score, as_int64(memo.state)
