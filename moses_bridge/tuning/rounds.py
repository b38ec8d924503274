"""The tuning loop (Och 2003): decode, merge the n-best lists, optimise the weights, repeat."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from moses_bridge.core.features import Weights
from moses_bridge.core.words import Words
from moses_bridge.decoding.choice import Decoder
from moses_bridge.formats.ini.ini_weights import list_weights, with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import format_number, write_nbest
from moses_bridge.io.fingerprint import short_digest
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.tuning.optimiser import Optimiser
from moses_bridge.tuning.pool import HypothesisPool, References
from moses_bridge.tuning.seeds import Tuned

log = logging.getLogger(__name__)

_PATIENCE = 4  # rounds without a new best


@dataclass
class TuningLoop:
    """Tunes one system. N-best lists are kept in `work`, so a rerun need not decode them again.

    The decoder is made when it is first needed.
    """

    ini: MosesIni
    make_decoder: Callable[[], Decoder]
    sentences: Sequence[Words]
    references: References
    work: WorkFolder
    optimiser: Optimiser
    rounds: int
    size: int

    def run(self, seed: int) -> Tuned:
        """Return the weights of the round with the best BLEU. Round 1 uses the ini's weights."""
        pool = HypothesisPool(self.references)
        weights = Weights()
        history: list[tuple[float, Weights]] = []
        for number in range(1, self.rounds + 1):
            path = self._decoded(weights)
            ini = with_list_weights(self.ini, weights, self.work.path / "sparse-weights")
            added = pool.add(path, ini, ReadOptions(max_words=self._longest_translation))
            weights = weights or list_weights(self.ini, pool.dense_layout)
            history.append((added.bleu, weights))
            log.info(f"Round {number}: BLEU {added.bleu:.2f}, {added.new:,} new hypotheses")
            best = max(range(number), key=lambda index: history[index][0])
            if number == self.rounds or not added.new or number - best > _PATIENCE:
                break
            following = self._optimised(pool, weights, np.random.default_rng([seed, number]))
            if following is None:
                break
            weights = following
        log.info(f"Keeping the weights of round {best + 1}.")
        return Tuned(history[best][1], history[0][0], history[best][0])

    @cached_property
    def _decoder(self) -> Decoder:
        return self.make_decoder()

    @property
    def _longest_translation(self) -> int:
        return max(1000, 20 * max(map(len, self.sentences)))

    def _decoded(self, weights: Weights) -> Path:
        name = f"nbest-{short_digest(self.size, dict(weights))}.gz"
        if self.work.has(name):
            log.info("Reusing the list of an earlier run with the same system and weights.")
        else:
            lists = self._decoder.decode(self.sentences, weights, self.size)
            with self.work.making(name) as file:
                write_nbest(file, chain.from_iterable(lists))
        return self.work.path / name

    def _optimised(
        self, pool: HypothesisPool, weights: Weights, random: np.random.Generator
    ) -> Weights | None:
        """The next round's weights, or None if the pool offers nothing better."""
        layout = pool.layout
        start = weights.vector(layout)
        found = self.optimiser.optimise(*pool.candidates(), layout, start, random)
        if np.array_equal(found, start):
            return None
        # Lists are cached by their weights, so round off noise that would make a rerun miss them.
        rounded = np.where(found == start, start, [float(format_number(w)) for w in found])
        return weights.updated(Weights.from_vector(layout, rounded))
