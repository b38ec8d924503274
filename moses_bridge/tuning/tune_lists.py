"""Tuning on fixed n-best lists."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from moses_bridge.core.arguments import Paths, as_list, option_names, overridden
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.evaluation.objectives import Objective, objective_for
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_totals import LIST_SCORE, Totals
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import check_outputs
from moses_bridge.scoring.rerank import check_weights
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.held_out import supported_weights
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool
from moses_bridge.tuning.pool_tuner import PoolTuner
from moses_bridge.tuning.seeds import Tuned, best_of_runs

log = logging.getLogger(__name__)

_PRINTED_PRECISION = 1e-5  # Moses prints six significant digits


@option_names(nbest="lists", ref="references", weights="start")
def tune_lists(
    lists: Paths,
    references: Paths,
    *,
    output: StrPath | None = None,
    ini: StrPath | None = None,
    start: StrPath | None = None,
    optimiser: Optimiser | None = None,
    seed: int = 1,
    runs: int = 1,
    options: ReadOptions = DEFAULT_READING,
    method: Method | None = None,
    freeze: Sequence[str] | None = None,
    restarts: int | None = None,
    threads: int | None = None,
    encoding: str | None = None,
    max_words: int | None = None,
    allow_no_choice: bool = False,
    shrink: bool = True,
    metric: str | Objective = "bleu",
) -> Tuned:
    """Tune weights on n-best lists of one development set, and write them to any `output`.

    The search starts from the weights file `start`, else from the ini's weights, else from those
    that the last list's totals reveal. Features that these lack start at 0. Unless weights are
    frozen, the result is never worse than the lists' own order. Lists that leave nothing to choose
    between are refused; with `allow_no_choice` the starting weights are returned for them.
    """
    if not (lists := as_list(lists)):
        raise InputError("tuning needs at least one n-best list")
    optimiser = overridden(optimiser or Optimiser(), method=method, frozen=freeze)
    optimiser = overridden(optimiser, restarts=restarts, threads=threads)
    options = overridden(options, encoding=encoding, max_words=max_words)
    references = as_list(references)
    system = MosesIni.read(ini, options) if ini else None
    check_outputs([output], [*lists, *references, ini, start, *located_files(system)])
    pool = HypothesisPool(References.read(references, options), objective_for(metric))
    for path in lists:
        totals = pool.add(path, system, options.strict()).totals
    dense = pool.dense_layout
    given = read_weights(start, options, layout=dense) if start else Weights()
    check_weights(given, dense, start, pool.layout.names)
    weights = (list_weights(system, dense) if system else totals.weights).updated(given)
    if not (system or start or totals.is_sum):
        log.info(f"The totals are no sum of the features, so they are tuned as {LIST_SCORE}.")
        weights = Weights({LIST_SCORE: [1]})
    elif missing := [name for name in dense.names if name not in weights]:
        log.info(f"No starting weight for {', '.join(missing)}, so it starts at 0.")
    search = _ListSearch(pool, totals, optimiser, shrink)
    if not allow_no_choice:
        search.refuse_no_choice(lists[0])
    tuned = best_of_runs(lambda seed: search.run(weights, seed), seed, runs, pool.objective)
    tuned = replace(tuned, weights=Weights(tuned.weights, pool.origins))
    if not any(map(any, tuned.weights.values())):
        log.warning("Nothing beats the lists' own order, which these weights of 0 keep.")
    if output:
        scores = f"{tuned.before:.2f} before, {tuned.after:.2f} after"
        summary = f"{optimiser.method}: {pool.objective.name} {scores}"
        write_weights(output, tuned.weights, [summary], options.output_encoding)
    return tuned


class _ListSearch:
    """Tunes on a pool, with `LIST_SCORE` as one more feature if the starting weights name it."""

    def __init__(
        self, pool: HypothesisPool, totals: Totals, optimiser: Optimiser, shrink: bool
    ) -> None:
        self._pool, self._totals, self._optimiser, self._shrink = pool, totals, optimiser, shrink
        self._candidates, self._hidden = pool.candidates()
        self._own_scores = pool.own_scores()
        log.info(f"{len(self._hidden):,} distinct hypotheses, {pool.layout.width:,} weights.")
        optimiser.warn_of_untuned_features(pool.layout, pool.dense_layout.width)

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

    def run(self, start: Weights, seed: int) -> Tuned:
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
        found = tuner.optimise(initial, np.random.default_rng(seed))
        if self._shrink:
            found = max(supported_weights(tuner, initial, found, seed), initial, key=tuner.quality)
        weights = Weights.from_vector(tuner.layout, found)
        return Tuned(weights, tuner.quality(initial), tuner.quality(found))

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
