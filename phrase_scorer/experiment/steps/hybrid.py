"""The hybrid: one pool of both systems' translations, and weights for choosing from it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.core.features import FeatureLayout, Vector, Weights
from moses_bridge.core.words import Words
from moses_bridge.evaluation.bleu_stats import bleu
from moses_bridge.evaluation.consensus import ORDER, Consensus
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.json_files import write_json
from moses_bridge.tuning.candidates import Candidates
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.pool import HypothesisPool, References
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    DATA,
    NBEST,
    TARGET,
    WEIGHTS,
    lists_of,
)

_FOUND, _CONSENSUS = "SmtFound0", ("SmtConsensus0", "NeuralConsensus0")
_LAYOUT = FeatureLayout(
    (("WordPenalty0", 1), (_FOUND, 1), ("SmtScore0", 1), *((name, ORDER) for name in _CONSENSUS))
)
_DECISIVE_WEIGHT = 1000.0
_SPLITS, _AVERAGED_RUNS = 3, 5


class _Combination(NamedTuple):
    is_merged: bool
    frozen: tuple[str, ...]


_COMBINATIONS = {
    "phrase-based candidates": _Combination(False, ()),
    "merged candidates": _Combination(True, _CONSENSUS),
    "merged candidates with consensus": _Combination(True, ()),
}


class MergeLists(Step, frozen=True):
    """Pool the first `size` of the rescored list, the decoder's own choice, and every beam."""

    source: Path
    smt: Path
    rescored: Path
    neural: list[Path]
    size: int

    def run(self, folder: Path, device: str) -> None:
        write_nbest(folder / NBEST, self._merged())

    def _merged(self) -> Iterator[Hypothesis]:
        lists = (lists_of(path, self.source) for path in (self.smt, self.rescored, *self.neural))
        for number, (decoded, reranked, *searched) in enumerate(zip(*lists, strict=True)):
            proposed = chain(reranked[: self.size], decoded[:1], *searched)
            texts = list(dict.fromkeys(hypothesis.words for hypothesis in proposed))
            for words, features in zip(texts, _features(texts, decoded, searched), strict=True):
                yield Hypothesis(number, words, _LAYOUT, features, 0.0)


def _features(
    texts: Sequence[Words], decoded: Sequence[Hypothesis], searched: Sequence[Sequence[Hypothesis]]
) -> Iterator[tuple[float, ...]]:
    """Yield each text's features. One that the decoder did not find gets its worst score."""
    best = decoded[0].total if decoded else 0.0
    # A gap of 50 or more means an extra unknown word, whose penalty would swamp other differences.
    gaps = {h.words: h.total - best for h in reversed(decoded) if h.total - best > -50}
    worst = min(gaps.values(), default=0.0)
    smt, neural = Consensus(_by_rank([decoded])), Consensus(_by_rank(searched))
    for words in texts:
        found = (float(words in gaps), gaps.get(words, worst))
        yield (-len(words), *found, *smt.matches(words), *neural.matches(words))


def _by_rank(lists: Sequence[Sequence[Hypothesis]]) -> dict[Words, float]:
    """Weight each text by 1/rank, which unlike a posterior needs no scale for systems' scores."""
    weights: defaultdict[Words, float] = defaultdict(float)
    for found in lists:
        for rank, hypothesis in enumerate(found, 1):
            weights[hypothesis.words] += 1 / rank
    return weights


class TuneHybrid(Step, frozen=True):
    nbest: Path
    text: Path
    method: Method
    seed: int

    def run(self, folder: Path, device: str) -> None:
        pool = HypothesisPool(References.read([self.text / TARGET], CHECKED))
        pool.add(self.nbest, None, CHECKED)
        _tune(pool, self.method, self.seed, folder)


def _tune(pool: HypothesisPool, method: Method, seed: int, folder: Path) -> None:
    """Choose the combination by cross-validation, since more features always fit dev better."""
    candidates, layout = pool.candidates()[0], pool.layout
    # Zero weights keep the pool in its rescored order. They are kept unless tuning beats them.
    start = np.zeros(layout.width)
    is_found = candidates.dense[:, layout.columns[_FOUND].start] > 0

    def fit(combination: _Combination, seen: np.ndarray, seed: int) -> Vector:
        rows = candidates.selected(seen[candidates.sentences] & (is_found | combination.is_merged))
        weights = Optimiser(method, combination.frozen).optimise(
            rows, np.zeros(len(rows.dense)), layout, start, np.random.default_rng(seed)
        )
        if not combination.is_merged:
            weights = weights + Weights({_FOUND: [_DECISIVE_WEIGHT]}).vector(layout)
        return weights

    count = len(candidates.starts) - 1
    random = np.random.default_rng(seed)
    halves = [random.permutation(count) < count // 2 for _ in range(_SPLITS if count > 1 else 0)]
    held_out = {
        name: _held_out_bleu(
            candidates, [(s, fit(combination, s, seed)) for half in halves for s in (half, ~half)]
        )
        for name, combination in _COMBINATIONS.items()
    }
    chosen = max(held_out, key=held_out.__getitem__)
    everything = np.ones(count, dtype=np.bool_)
    runs = [fit(_COMBINATIONS[chosen], everything, seed + run) for run in range(_AVERAGED_RUNS)]
    write_weights(folder / WEIGHTS, Weights.from_vector(layout, np.mean(runs, axis=0)))
    write_json(folder / DATA, {"chosen": chosen, "cross_validated_bleu": held_out})


def _held_out_bleu(candidates: Candidates, folds: Sequence[tuple[np.ndarray, Vector]]) -> float:
    """BLEU of the sentences that each fold's weights have not seen."""
    total = np.zeros(candidates.statistics.shape[1])
    for seen, weights in folds:
        winners = candidates.best_rows(candidates.scores(weights))
        total += candidates.statistics[winners[~seen]].sum(axis=0)
    return float(bleu(total))
