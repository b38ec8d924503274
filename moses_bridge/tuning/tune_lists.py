"""Tuning on fixed n-best lists."""

import logging
from collections.abc import Sequence

import numpy as np

from moses_bridge.augment.rerank import check_weights
from moses_bridge.core.arguments import Paths, as_list, option_names, overridden
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import Weights
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.weights_file import read_weights, write_weights
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions
from moses_bridge.io.writing import check_outputs
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool, References
from moses_bridge.tuning.seeds import Tuned, best_of_runs

log = logging.getLogger(__name__)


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
) -> Tuned:
    """Tune weights on n-best lists of one development set, and write them to any `output`.

    The search starts from the weights file `start`, else from the ini's weights, else from those
    that the last list's totals reveal. Features that these lack start at 0.
    """
    if not (lists := as_list(lists)):
        raise InputError("tuning needs at least one n-best list")
    optimiser = overridden(optimiser or Optimiser(), method=method, frozen=freeze)
    optimiser = overridden(optimiser, restarts=restarts, threads=threads)
    options = overridden(options, encoding=encoding, max_words=max_words)
    references = as_list(references)
    system = MosesIni.read(ini, options) if ini else None
    check_outputs([output], [*lists, *references, ini, start, *located_files(system)])
    given = read_weights(start, options) if start else Weights()
    pool = HypothesisPool(References.read(references, options))
    for path in lists:
        weights = pool.add(path, system, options).weights
    check_weights(given, pool.dense_layout, start)
    weights = (list_weights(system, pool.dense_layout) if system else weights).updated(given)
    if missing := [name for name in pool.dense_layout.names if name not in weights]:
        log.info(f"No starting weight for {', '.join(missing)}, so it starts at 0.")
    layout = pool.layout
    candidates, hidden = pool.candidates()
    log.info(f"{len(hidden):,} distinct hypotheses, {layout.width:,} weights.")
    initial = weights.vector(layout)
    before = candidates.bleu(candidates.scores(initial) + hidden)

    def run(seed: int) -> Tuned:
        found = optimiser.optimise(candidates, hidden, layout, initial, np.random.default_rng(seed))
        after = candidates.bleu(candidates.scores(found) + hidden)
        return Tuned(Weights.from_vector(layout, found), before, after)

    tuned = best_of_runs(run, seed, runs)
    if output:
        summary = f"{optimiser.method}: BLEU {tuned.before:.2f} before, {tuned.after:.2f} after"
        write_weights(output, tuned.weights, [summary], options.output_encoding)
    return tuned
