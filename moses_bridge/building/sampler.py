"""One direction of word alignment: the Bayesian model of Östling and Tiedemann (2016).

Each explained word has a partner among the given words, or none. Gibbs sampling draws it again
and again, by how often those two words are linked elsewhere, by the jumps from and to its
neighbours' partners, and by the number of links that the given word usually has: its fertility.

A sweep visits all the occurrences of one word together. Only that word's counts of links are then
needed, so there is no table of word pairs, and memory grows with the text alone.
"""

from typing import NamedTuple

import numpy as np

from moses_bridge.core.compiling import entry_point, inlined
from moses_bridge.core.ragged import Integers, Ragged, Reals

WORDS, JUMPS, FERTILITIES = range(3)
"""The stages. Each uses its part of the model, and those of the stages before."""

_NULL_PRIOR = 0.2
_WORD_PRIOR, _JUMP_PRIOR, _FERTILITY_PRIOR = 0.001, 0.5, 0.5  # of the Dirichlet distributions
_MOST_LINKS, _TOO_MANY = 6, 1e-10  # of one given word, and the factor for each further one


class _Text(NamedTuple):
    given: Integers
    given_starts: Integers
    explained_starts: Integers
    bounds: Integers
    """Where each explained word's occurrences begin in the next two arrays."""
    rows: Integers
    places: Integers


class _Chains(NamedTuple):
    """The state of some independent samplers, a row each. The last given word is the null word."""

    partners: Integers  # [explained places] a position from 1, or 0 for none
    linked: Integers  # [occurrences] the partner's word
    fertilities: Integers  # [given places]
    totals: Integers  # [given words] of their links
    shares: Reals  # [given words] 1 / (total + the priors of all explained words)
    counts: Reals  # [given words] of their links with the word that is being visited
    jumps: Reals  # [distances] from the longest backwards to the longest forwards
    gains: Reals  # [given words, fertilities] p(fertility + 1) / p(fertility)


class Sampler:
    def __init__(self, given: Ragged, explained: Ragged, seed: list[int], chains: int) -> None:
        self._random = np.random.default_rng(seed)
        places = np.argsort(explained.values, kind="stable")
        rows = np.repeat(np.arange(len(explained), dtype=np.int32), explained.lengths)[places]
        bounds = np.cumsum([0, *np.bincount(explained.values)])
        starts = given.starts, explained.starts
        self._text = _Text(given.values.astype(np.int32, copy=False), *starts, bounds, rows, places)
        words, reach = int(given.values.max(initial=0)) + 2, int(given.lengths.max()) + 1
        self._chains = _Chains(
            partners=np.zeros((chains, len(places)), np.int32),
            linked=np.zeros((chains, len(places)), np.int32),
            fertilities=np.zeros((chains, len(given.values)), np.int32),
            totals=np.zeros((chains, words), np.int32),
            shares=np.ones((chains, words), np.float32),
            counts=np.zeros((chains, words), np.float32),
            jumps=np.ones((chains, 2 * reach + 1), np.float32),
            gains=np.ones((chains, words, _MOST_LINKS + 1), np.float32),
        )
        for chain in range(chains):
            _start(self._text, self._chains, chain, self._draws())

    def sweep(self, stage: int) -> None:
        """Draw every partner again, in each chain."""
        for chain in range(len(self._chains.partners)):
            self._estimate(chain, stage)
            alone = _Chains._make(part[chain : chain + 1] for part in self._chains)
            _sweep(self._text, alone, self._draws(), self._scratch())

    def agreed_partners(self) -> Integers:
        """Give each word the partner that is likeliest over all chains, and return those."""
        for chain in range(len(self._chains.partners)):
            self._estimate(chain, FERTILITIES)
        _sweep(self._text, self._chains, np.empty(0, np.float32), self._scratch())
        return self._chains.partners[0]

    def _draws(self) -> Reals:
        return self._random.random(len(self._text.places), np.float32)

    def _scratch(self) -> Reals:
        return np.empty_like(self._chains.jumps)

    def _estimate(self, chain: int, stage: int) -> None:
        """Fix the distributions of jumps and fertilities for one sweep. At first they are 1."""
        chains = self._chains
        if stage >= JUMPS:
            jumps = np.full(chains.jumps.shape[1], _JUMP_PRIOR)
            fertilities = np.full(chains.gains.shape[1:], _FERTILITY_PRIOR)
            _count(self._text, chains, chain, jumps, fertilities)
            chains.jumps[chain] = jumps / jumps.sum()
        if stage >= FERTILITIES:
            drawn = self._random.standard_gamma(fertilities).clip(min=1e-10)  # as a divisor
            chains.gains[chain, :, :-1] = drawn[:, 1:] / drawn[:, :-1]
            chains.gains[chain, :, -1] = _TOO_MANY


@entry_point
def _start(text: _Text, chains: _Chains, chain: int, draws: Reals) -> None:
    """Choose partners at random."""
    for occurrence in range(len(draws)):
        row, share = text.rows[occurrence], (draws[occurrence] - _NULL_PRIOR) / (1 - _NULL_PRIOR)
        length = text.given_starts[row + 1] - text.given_starts[row]
        _link(text, chains, chain, occurrence, min(max(int(np.ceil(share * length)), 0), length), 1)
    for word in range(chains.counts.shape[1]):
        chains.counts[chain, word] = 0
        _set_share(text, chains, chain, word)


@entry_point
def _count(text: _Text, chains: _Chains, chain: int, jumps: Reals, fertilities: Reals) -> None:
    """A sentence's first jump is from position 0, and its last to the position after the end."""
    middle = len(jumps) // 2
    for row in range(len(text.given_starts) - 1):
        before = 0
        for place in range(text.explained_starts[row], text.explained_starts[row + 1]):
            partner = chains.partners[chain, place]
            if partner:
                jumps[middle + partner - before] += 1
                before = partner
        jumps[middle + text.given_starts[row + 1] - text.given_starts[row] + 1 - before] += 1
    for place in range(len(text.given)):
        fertilities[text.given[place], min(chains.fertilities[chain, place], _MOST_LINKS)] += 1


@entry_point
def _sweep(text: _Text, chains: _Chains, draws: Reals, sums: Reals) -> None:
    """All the chains make the same choice: by the `draws` or, without any, the likeliest."""
    every_chain = range(len(chains.partners))
    for word in range(len(text.bounds) - 1):
        occurrences = range(text.bounds[word], text.bounds[word + 1])
        for chain in every_chain:
            for occurrence in occurrences:
                chains.counts[chain, chains.linked[chain, occurrence]] += 1
        for occurrence in occurrences:
            row, place = text.rows[occurrence], text.places[occurrence]
            length = text.given_starts[row + 1] - text.given_starts[row]
            for chain in every_chain:
                _link(text, chains, chain, occurrence, chains.partners[chain, place], -1)
                _weigh(text, chains, chain, row, place, sums[chain])
            if len(draws):
                chosen = _drawn(sums[0, :length], draws[occurrence] * sums[0, length])
            else:
                chosen = _likeliest(sums, length)
            for chain in every_chain:
                _link(text, chains, chain, occurrence, chosen, 1)
        for chain in every_chain:
            for occurrence in occurrences:
                chains.counts[chain, chains.linked[chain, occurrence]] = 0


@inlined
def _link(
    text: _Text, chains: _Chains, chain: int, occurrence: int, partner: int, change: int
) -> None:
    """Count a link in, or out."""
    word = chains.totals.shape[1] - 1
    if partner:
        place = text.given_starts[text.rows[occurrence]] + partner - 1
        word = text.given[place]
        chains.fertilities[chain, place] += change
    chains.partners[chain, text.places[occurrence]] = partner
    chains.linked[chain, occurrence] = word
    chains.counts[chain, word] += change
    chains.totals[chain, word] += change
    _set_share(text, chains, chain, word)


@inlined
def _set_share(text: _Text, chains: _Chains, chain: int, word: int) -> None:
    priors = _WORD_PRIOR * max(len(text.bounds) - 1, 1)
    chains.shares[chain, word] = 1 / (chains.totals[chain, word] + priors)


@inlined
def _weigh(text: _Text, chains: _Chains, chain: int, row: int, place: int, sums: Reals) -> None:
    """Put into `sums` the running sum of the weights of each partner of the word at `place`."""
    first, end = text.given_starts[row], text.given_starts[row + 1]
    partners, before, after = chains.partners[chain], 0, end - first + 1
    for other in range(place - 1, text.explained_starts[row] - 1, -1):
        if partners[other]:
            before = partners[other]
            break
    for other in range(place + 1, text.explained_starts[row + 1]):
        if partners[other]:
            after = partners[other]
            break
    counts, shares, jumps = chains.counts[chain], chains.shares[chain], chains.jumps[chain]
    middle, prior = len(jumps) // 2, np.float32(_WORD_PRIOR)
    total = np.float32(_NULL_PRIOR * (counts[-1] + prior) * shares[-1])
    sums[0] = total = total * jumps[middle + after - before]
    given, fertilities = text.given[first:end], chains.fertilities[chain, first:end]
    arriving, leaving = jumps[middle + 1 - before :], jumps[middle + after - 1 :: -1]
    gains, further = chains.gains[chain], sums[1:]
    for index in range(len(given)):
        word = np.uint32(given[index])  # without a sign, an index needs no check for one
        gain = gains[word, np.uint32(min(fertilities[index], _MOST_LINKS))]
        total += (counts[word] + prior) * shares[word] * arriving[index] * leaving[index] * gain
        further[index] = total


@inlined
def _drawn(sums: Reals, limit: float) -> int:
    passed = 0
    for index in range(len(sums)):
        passed += sums[index] < limit
    return passed


@inlined
def _likeliest(sums: Reals, length: int) -> int:
    best, most, before = 0, 0.0, 0.0
    for partner in range(length + 1):
        total = 0.0
        for chain in range(len(sums)):
            total += sums[chain, partner] / sums[chain, length]
        if total - before > most:
            best, most = partner, total - before
        before = total
    return best
