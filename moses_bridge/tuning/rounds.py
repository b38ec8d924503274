"""The tuning loop (Och 2003): decode, merge the n-best lists, optimise the weights, repeat."""

import logging
import tempfile
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.context.context_ini import is_context_ini
from moses_bridge.core.features import FeatureLayout, Vector, Weights
from moses_bridge.core.words import Words
from moses_bridge.decoding.choice import Decoder, DecoderChoice, open_decoder
from moses_bridge.decoding.flags import absorb_model_flags
from moses_bridge.decoding.moses import find_moses
from moses_bridge.distilling.distilled_system import marking_column
from moses_bridge.evaluation.objectives import Objective
from moses_bridge.formats.ini.ini_paths import system_files
from moses_bridge.formats.ini.ini_weights import list_weights, with_list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import format_number, write_nbest
from moses_bridge.io.fingerprint import fingerprint, short_digest
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.held_out import (
    beats_plain_system,
    can_judge,
    new_columns,
    supported_weights,
)
from moses_bridge.tuning.optimiser import Optimiser, PoolTuner
from moses_bridge.tuning.pool import HypothesisPool
from moses_bridge.tuning.seeds import Tuned, best_of_runs

log = logging.getLogger(__name__)

MOST_ROUNDS = 1000
_DECODER_REVISION = "0.1.0"  # change it when a code change alters the built-in decoder's lists
_PATIENCE = 4  # rounds without a new best
_FIRST_STEP = 0.6  # as `PoolTuner.distance` measures it
_BARS_ADDED_PAIRS = 10.0  # as the weight of the column that marks them
_FALL = 0.5  # points below the best round


class _Round(NamedTuple):
    number: int
    weights: Weights
    quality: float
    new: int  # hypotheses that the pool lacked


class TuningLoop:
    """Tunes one system in at most `rounds` rounds, each with lists of `size` translations.

    The decoder is opened when it is first needed, which a rerun with all its lists never does.
    """

    def __init__(
        self,
        ini: MosesIni,
        sentences: Sequence[Words],
        references: References,
        objective: Objective,
        choice: DecoderChoice,
        optimiser: Optimiser,
        rounds: int,
        size: int,
        options: ReadOptions = DEFAULT_READING,
    ) -> None:
        self.ini, flags = absorb_model_flags(ini, choice.flags)
        moses = find_moses(choice.moses) if choice.moses else None
        self.choice = DecoderChoice(moses, flags, choice.threads)
        self.sentences, self.references, self.objective = sentences, references, objective
        self.optimiser, self.rounds, self.size, self.options = optimiser, rounds, size, options

    @cached_property
    def key(self) -> str:
        """A digest of all that decides the lists, apart from the weights and the lists' size."""
        contents = fingerprint([*system_files(self.ini), *filter(None, [self.choice.moses])], None)
        settings = (self.ini.lines, self.choice.flags, self.options.encoding, _DECODER_REVISION)
        return short_digest(settings, self.sentences, contents)

    def tune(self, work: WorkFolder, seed: int, runs: int = 1) -> Tuned:
        """The lists are kept in `work`, so a rerun with the same `key` need not decode them."""
        self._work = work
        return best_of_runs(self._run, seed, runs, self.objective)

    def _run(self, seed: int) -> Tuned:
        """Return the weights of the round of the best quality. Round 1 uses the ini's weights."""
        pool = HypothesisPool(self.references, self.objective)
        first = best = latest = self._round(1, Weights(), pool)
        tuner, step = self._tuner(pool), _FIRST_STEP
        self.optimiser.warn_of_untuned_features(pool.layout, pool.dense_layout.width)
        while latest.number < self.rounds and latest.number - best.number < _PATIENCE:
            if has_fallen := latest.quality < best.quality - _FALL:
                step /= 2
                log.info(f"Going back to the weights of round {best.number}, with half the step.")
            random = np.random.default_rng([seed, latest.number])
            weights, share = _stepped(tuner, (best if has_fallen else latest).weights, step, random)
            if not share:
                break
            latest = self._round(latest.number + 1, weights, pool)
            best, tuner = max(best, latest, key=attrgetter("quality")), self._tuner(pool)
            if not latest.new and share == 1:
                break
            if not latest.new:  # the pool foresaw this round, so it can be trusted further
                step *= 2
        if self.optimiser.shrink and self.rounds > 1:
            start, tuned = first.weights.vector(pool.layout), best.weights.vector(pool.layout)
            supported = supported_weights(tuner, start, tuned, seed)
            if not np.array_equal(supported, tuned):
                weights = _as_weights(supported, first.weights, pool.layout)
                latest = self._round(latest.number + 1, weights, pool)
                best = latest if latest.quality >= first.quality else first
            if plain := self._plain_weights(tuner, start, first.weights):
                latest = self._round(latest.number + 1, plain, pool)
                tuned, without = best.weights.vector(pool.layout), plain.vector(pool.layout)
                if not beats_plain_system(self._tuner(pool), tuned, without, self._addition):
                    first = best = latest
        log.info(f"Keeping the weights of round {best.number}.")
        return Tuned(best.weights, first.quality, best.quality)

    @property
    def _addition(self) -> str:
        """What has added pairs to the table, and a column that marks them, if anything."""
        if is_context_ini(self.ini):
            return "The group of columns in context"
        return "" if marking_column(self.ini) is None else "What the teacher added"

    def _plain_weights(self, tuner: PoolTuner, start: Vector, first: Weights) -> Weights | None:
        """For an untuned `_addition`, the weights that translate like the plain system.

        Zeros do not, because the table also holds pairs that only the network proposed.
        """
        if not (self._addition and can_judge(tuner)):
            return None
        table = next(feature for feature in self.ini.features if feature.is_phrase_table)
        columns, new = tuner.layout.columns.get(table.name), new_columns(tuner, start)
        marker = -1 if is_context_ini(self.ini) else marking_column(self.ini)
        if columns is None or not new[columns][marker:][:1].any():
            return None
        vector = np.where(new, 0.0, start)
        vector[columns][marker] = _BARS_ADDED_PAIRS
        return _as_weights(vector, first, tuner.layout)

    def _round(self, number: int, weights: Weights, pool: HypothesisPool) -> _Round:
        path = self._decoded(weights)
        with tempfile.TemporaryDirectory() as scratch:
            ini = with_list_weights(self.ini, weights, Path(scratch, "sparse"))
            added = pool.add(path, ini, ReadOptions(max_words=self._longest_translation))
        log.info(
            f"Round {number}: {self.objective.shown(added.quality)}, {added.new:,} new hypotheses"
        )
        weights = weights or list_weights(self.ini, pool.dense_layout)
        return _Round(number, weights, added.quality, added.new)

    def _tuner(self, pool: HypothesisPool) -> PoolTuner:
        return PoolTuner(self.optimiser, *pool.candidates(), pool.layout)

    @cached_property
    def _decoder(self) -> Decoder:
        return open_decoder(self.ini, self.sentences, self._work, self.choice, self.options)

    @property
    def _longest_translation(self) -> int:
        return max(1000, 20 * max(map(len, self.sentences)))

    def _decoded(self, weights: Weights) -> Path:
        name = f"nbest-{short_digest(self.size, dict(weights))}.gz"
        if self._work.has(name):
            log.info("Reusing the list of an earlier run with the same system and weights.")
        else:
            lists = self._decoder.decode(self.sentences, weights, self.size)
            with self._work.making(name) as file:
                write_nbest(file, chain.from_iterable(lists))
        return self._work.path / name


def _stepped(
    tuner: PoolTuner, weights: Weights, step: float, random: np.random.Generator
) -> tuple[Weights, float]:
    """Weights at most `step` away, and their share of the way to the pool's best: 0 if it has none.

    The pool holds only translations that earlier weights liked. Far from those, it cannot tell what
    the decoder will find.
    """
    start = weights.vector(tuner.layout)
    tuned = tuner.optimise(start, random)
    if np.array_equal(tuned, start):
        return weights, 0.0
    share = step / max(tuner.distance(start, tuned), step)
    return _as_weights(tuner.between(start, tuned, share), weights, tuner.layout), share


def _as_weights(vector: Vector, earlier: Weights, layout: FeatureLayout) -> Weights:
    # Lists are cached by their weights, so round off noise that would make a rerun miss them.
    rounded = [float(format_number(weight)) for weight in vector]
    kept = np.where(vector == earlier.vector(layout), vector, rounded)
    return earlier.updated(Weights.from_vector(layout, kept))
