"""Tuning on fixed n-best lists."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.evaluation.objectives import Objective, objective_for
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_totals import LIST_SCORE
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import check_outputs
from moses_bridge.scoring.rerank import check_weights
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.held_out import supported_weights
from moses_bridge.tuning.optimiser import Method, Optimiser, PoolTuner
from moses_bridge.tuning.pool import HypothesisPool
from moses_bridge.tuning.seeds import Tuned, best_of_runs

log = logging.getLogger(__name__)

_PRINTED_PRECISION = 1e-5  # Moses prints six significant digits


def tune_lists(
    nbest: Paths,
    ref: Paths,
    *,
    output: StrPath | None = None,
    ini: StrPath | None = None,
    weights: StrPath | None = None,
    method: Method = "mira",
    metric: str = "bleu",
    freeze: Sequence[str] = (),
    shrink: bool = True,
    restarts: int = 20,
    runs: int = 1,
    seed: int = 1,
    threads: int = 1,
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> Tuned:
    """Tune weights on n-best lists of one development set, and write them to any `output`.

    The search starts from the file `weights`, else from the ini's weights, else from those that
    the last list's totals reveal. Lists that leave nothing to choose between are refused.
    """
    lists, references = as_list(nbest), as_list(ref)
    if not lists:
        raise InputError("tuning needs at least one n-best list")
    optimiser = Optimiser(method, freeze, restarts, threads, shrink)
    options = ReadOptions(encoding, max_words)
    system = MosesIni.read(ini, options) if ini else None
    check_outputs([output], [*lists, *references, ini, weights, *located_files(system)])
    objective = objective_for(metric)
    tuner = ListTuner(
        lists, References.read(references, options), objective, optimiser, system, options
    )
    start = tuner.read_start(weights, options) if weights else None
    tuner.refuse_no_choice(lists[0])
    tuned = tuner.tune(start, seed, runs)
    if output:
        summary = f"{method}: {objective.name} {tuned.before:.2f} before, {tuned.after:.2f} after"
        write_weights(output, tuned.weights, [summary], options.output_encoding)
    return tuned


class ListTuner:
    """Tunes on the pooled hypotheses of some lists. `ini` is the system that made them, if known.

    `LIST_SCORE` is one more feature if the starting weights name it.
    """

    def __init__(
        self,
        lists: Sequence[StrPath],
        references: References,
        objective: Objective,
        optimiser: Optimiser,
        ini: MosesIni | None = None,
        options: ReadOptions = DEFAULT_READING,
    ) -> None:
        self._optimiser, self._ini = optimiser, ini
        self._pool = pool = HypothesisPool(references, objective)
        for path in lists:
            self._totals = pool.add(path, ini, options.strict()).totals
        self._candidates, self._hidden = pool.candidates()
        self._own_scores = pool.own_scores()
        log.info(f"{len(self._hidden):,} distinct hypotheses, {pool.layout.width:,} weights.")
        optimiser.warn_of_untuned_features(pool.layout, pool.dense_layout.width)

    def tune(self, start: Weights | None, seed: int, runs: int = 1) -> Tuned:
        """Unless weights are frozen, the result is never worse than the lists' own order.

        If the lists leave nothing to choose between, it has the starting weights.
        """
        weights = self._completed(start)
        tuned = best_of_runs(partial(self._run, weights), seed, runs, self._pool.objective)
        if not any(map(any, tuned.weights.values())):
            log.warning("Nothing beats the lists' own order, which these weights of 0 keep.")
        return replace(tuned, weights=Weights(tuned.weights, self._pool.origins))

    def read_start(self, path: StrPath, options: ReadOptions) -> Weights:
        """Read starting weights, and refuse those that are not for the lists' features."""
        weights = read_weights(path, options, layout=self._pool.dense_layout)
        check_weights(weights, self._pool.dense_layout, path, self._pool.layout.names)
        return weights

    def refuse_no_choice(self, path: StrPath) -> None:
        candidates = self._candidates
        scores = np.column_stack([candidates.dense, self._own_scores])
        if not self._pool.has_words:
            cause, cure = "every hypothesis is empty", "Check the decoder's input and its log."
        elif len(candidates.dense) == len(candidates.starts) - 1:
            cause, cure = "no sentence has more than one hypothesis", "Decode with a larger n."
        elif not (candidates.sparse.width or candidates.centred(scores).any()):
            cause, cure = "each sentence's hypotheses have equal scores", "Add a model's scores."
        else:
            return
        raise InputError(f"there is nothing to tune: {cause}", path, cure=cure)

    def _completed(self, start: Weights | None) -> Weights:
        """Take what `start` lacks from the ini, or else from the totals. The rest starts at 0."""
        ini, dense = self._ini, self._pool.dense_layout
        if ini is None and start is None and not self._totals.is_sum:
            log.info(f"The totals are no sum of the features, so they are tuned as {LIST_SCORE}.")
            return Weights({LIST_SCORE: [1]})
        weights = (list_weights(ini, dense) if ini else self._totals.weights).updated(start or {})
        if missing := [name for name in dense.names if name not in weights]:
            log.info(f"No starting weight for {', '.join(missing)}, so it starts at 0.")
        return weights

    def _run(self, start: Weights, seed: int) -> Tuned:
        """Search from `start`, and again from the lists' own order if that is still better."""
        tuned = self._search(start, seed)
        # Where the totals do not follow the order, only weights of 0 keep it.
        own_order = max((Weights({LIST_SCORE: [1]}), Weights()), key=self._quality)
        if LIST_SCORE in own_order and self._features_give_order():
            own_order = self._totals.weights
        if self._optimiser.frozen or tuned.after >= self._quality(own_order):
            return tuned
        log.info("The lists' own order is better than that result, so the search starts from it.")
        return replace(self._search(own_order, seed), before=tuned.before)

    def _features_give_order(self) -> bool:
        """Whether the decoder's weights choose lines whose totals are the best, as printed."""
        candidates, printed = self._candidates, self._own_scores + self._hidden
        sums = candidates.scores(self._totals.weights.vector(self._pool.layout)) + self._hidden
        chosen, best = printed[candidates.best_rows(sums)], printed[candidates.best_rows(printed)]
        return self._totals.is_sum and np.allclose(chosen, best, rtol=_PRINTED_PRECISION, atol=0)

    def _search(self, start: Weights, seed: int) -> Tuned:
        tuner = self._tuner(start)
        initial = start.vector(tuner.layout)
        best = tuner.optimise(initial, np.random.default_rng(seed))
        if self._optimiser.shrink:
            best = max(supported_weights(tuner, initial, best, seed), initial, key=tuner.quality)
        weights = Weights.from_vector(tuner.layout, best)
        return Tuned(weights, tuner.quality(initial), tuner.quality(best))

    def _quality(self, weights: Weights) -> float:
        tuner = self._tuner(weights)
        return tuner.quality(weights.vector(tuner.layout))

    def _tuner(self, weights: Weights) -> PoolTuner:
        candidates, layout = self._candidates, self._pool.layout
        if LIST_SCORE in weights and LIST_SCORE not in layout.columns:
            dense = np.column_stack([self._own_scores, candidates.dense])
            candidates = replace(candidates, dense=dense)
            layout = FeatureLayout(((LIST_SCORE, 1), *layout.features))
        return PoolTuner(self._optimiser, candidates, self._hidden, layout)
