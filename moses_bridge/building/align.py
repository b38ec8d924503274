"""Word alignment: a model in each direction, joined by grow-diag-final-and (Koehn et al. 2003)."""

import logging
from functools import partial

import numpy as np

from moses_bridge.building.sampler import FERTILITIES, JUMPS, WORDS, Sampler
from moses_bridge.core.compiling import entry_point, inlined
from moses_bridge.core.parallel import ordered_map
from moses_bridge.core.ragged import Integers, Ragged
from moses_bridge.io.progress import progress

log = logging.getLogger(__name__)

LONGEST_SENTENCE = 1000
"""A pair's time grows with the product of its lengths."""

_MOST_CHAINS, _SAMPLED_WORDS = 6, 3_000_000


def align(source: Ragged, target: Ragged, *, seed: int, threads: int, chains: int = 0) -> Ragged:
    """The links of each pair. They depend on the text and the seed, but not on `threads`.

    The links are those on which `chains` samplers agree best. By default a small text, on which
    a single one is least sure, gets up to six.
    """
    log.info(f"Aligning the words of {len(source):,} sentence pairs.")
    words = len(source.values) + len(target.values)
    chains = chains or int(np.clip(_SAMPLED_WORDS // max(words, 1), 1, _MOST_CHAINS))
    samplers = (
        Sampler(source, target, [seed, 0], chains),
        Sampler(target, source, [seed, 1], chains),
    )
    stages = _stages(len(source))
    with progress("Aligning", "sweeps", len(stages)) as bar:
        for stage in stages:
            list(ordered_map(partial(Sampler.sweep, stage=stage), samplers, threads))
            bar.update()
    of_target, of_source = ordered_map(Sampler.agreed_partners, samplers, threads)
    return symmetrise(Ragged(of_target, target.lengths), Ragged(of_source, source.lengths))


def _stages(pairs: int) -> list[int]:
    """The stage of each sweep. A larger text needs fewer, as each of its sweeps learns more."""
    sweeps = int(np.clip(round(5000 / pairs**0.5), 4, 80))
    return [WORDS] * max(sweeps // 4, 2) + [JUMPS] * max(sweeps // 4, 2) + [FERTILITIES] * sweeps


def symmetrise(of_target: Ragged, of_source: Ragged) -> Ragged:
    """Apply grow-diag-final-and. The inputs give each word's aligned position from 1, or 0."""
    longest = int(max(of_source.lengths.max(), of_target.lengths.max()))
    links = np.empty((len(of_target.values) + len(of_source.values), 2), np.int32)
    counts, grid = np.empty(len(of_source), np.int64), np.zeros((longest + 2,) * 2, np.uint8)
    sides = of_target.values, of_target.starts, of_source.values, of_source.starts
    _symmetrise(*sides, grid, np.zeros((2, longest + 2), np.bool_), links, counts)
    return Ragged(links[: counts.sum()].astype(np.min_scalar_type(longest)), counts)


_FORWARD, _BACKWARD, _KEPT = 1, 2, 4  # the bits of a cell


@entry_point
def _symmetrise(
    of_target: Integers,
    target_starts: Integers,
    of_source: Integers,
    source_starts: Integers,
    grid: Integers,
    is_linked: Integers,
    links: Integers,
    counts: Integers,
) -> None:
    """`grid` has a cell for each source and target position from 1, and a border."""
    filled = 0
    for row in range(len(counts)):
        forward = of_target[target_starts[row] : target_starts[row + 1]]
        backward = of_source[source_starts[row] : source_starts[row + 1]]
        for j in range(len(forward)):
            grid[forward[j], j + 1] |= _FORWARD
        for i in range(len(backward)):
            grid[i + 1, backward[i]] |= _BACKWARD
        # The union's links are listed where the pair's result will stand.
        union, count = links[filled:], 0
        for i in range(1, len(backward) + 1):
            for j in range(1, len(forward) + 1):
                if grid[i, j]:
                    union[count, 0], union[count, 1], count = i, j, count + 1
        _grow(grid, is_linked, union[:count])
        counts[row] = 0
        for link in range(count):
            i, j = union[link, 0], union[link, 1]
            if grid[i, j] & _KEPT:
                union[counts[row], 0], union[counts[row], 1] = i - 1, j - 1
                counts[row] += 1
            grid[i, j] = is_linked[0, i] = is_linked[1, j] = 0
        filled += counts[row]


@inlined
def _grow(grid: Integers, is_linked: Integers, union: Integers) -> None:
    """Keep what both directions found, then neighbours of that, then links of unlinked words."""
    for link in range(len(union)):
        if grid[union[link, 0], union[link, 1]] == _FORWARD | _BACKWARD:
            _keep(grid, is_linked, union[link, 0], union[link, 1])
    has_grown = True
    while has_grown:
        has_grown = False
        for link in range(len(union)):
            i, j = union[link, 0], union[link, 1]
            if not (is_linked[0, i] and is_linked[1, j]) and _touches_kept(grid, i, j):
                _keep(grid, is_linked, i, j)
                has_grown = True
    for direction in (_FORWARD, _BACKWARD):
        for link in range(len(union)):
            i, j = union[link, 0], union[link, 1]
            if grid[i, j] & direction and not (is_linked[0, i] or is_linked[1, j]):
                _keep(grid, is_linked, i, j)


@inlined
def _keep(grid: Integers, is_linked: Integers, i: int, j: int) -> None:
    grid[i, j] |= _KEPT
    is_linked[0, i] = is_linked[1, j] = True


@inlined
def _touches_kept(grid: Integers, i: int, j: int) -> bool:
    bits = 0
    for row in range(i - 1, i + 2):
        bits |= grid[row, j - 1] | grid[row, j] | grid[row, j + 1]
    return bits & _KEPT != 0
