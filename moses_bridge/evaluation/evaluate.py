"""Scoring translations: metrics, significance, a list's oracle, and subsets."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.features import Vector
from moses_bridge.core.words import Pair, Words
from moses_bridge.evaluation.comparable import comparable
from moses_bridge.evaluation.metrics import Metric, bootstrap_counts, paired_bootstrap
from moses_bridge.evaluation.oracle import oracle
from moses_bridge.evaluation.score_sheet import Evaluation, Score, SystemScores
from moses_bridge.evaluation.subsets import Subsets, by_length, without_unknown_words
from moses_bridge.formats.corpus import read_parallel
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions

log = logging.getLogger(__name__)

_Named = list[tuple[str, list[Words]]]


def evaluate(
    translations: Sequence[StrPath],
    references: Sequence[StrPath],
    *,
    baseline: StrPath | None = None,
    nbest: StrPath | None = None,
    source: StrPath | None = None,
    is_known: Callable[[Pair], bool] | None = None,
    metrics: Sequence[str] = ("bleu", "chrf", "ter"),
    tokenize: str = "none",
    lowercase: bool = False,
    length_step: int = 10,
    samples: int = 1000,
    seed: int = 1,
    options: ReadOptions = DEFAULT_READING,
) -> Evaluation:
    """Score each file of translations, and the first lines and the oracle of the list `nbest`.

    `baseline` adds a paired bootstrap test. `source` adds BLEU by length and, given a test of
    whether a (source, reference) pair has only known words, BLEU on the sentences that pass it.
    """
    if not references or not (translations or nbest):
        raise InputError("give a reference, and translations or an n-best list to evaluate")
    if is_known and not source:
        raise InputError("sentences without unknown words can only be found with the source text")
    outputs = [*([baseline] if baseline else []), *translations]
    texts = read_parallel([*references, *outputs, *([source] if source else [])], options)
    truth = texts[: len(references)]
    systems = list(zip(map(display_name, outputs), texts[len(references) :], strict=False))
    if nbest:
        systems += _from_list(nbest, references[0], truth, options)
    subsets = _subsets(texts[-1], truth[0], length_step, is_known) if source else {}

    lines = comparable([*truth, *(text for _, text in systems)], tokenize == "none")
    counts = bootstrap_counts(len(truth[0]), samples, seed) if baseline else None
    results = [SystemScores(name, {}, {}) for name, _ in systems]
    signatures = {}
    for key in dict.fromkeys([*(["bleu"] if subsets else []), *metrics]):
        metric = Metric(key, lines[: len(truth)], tokenize, lowercase)
        statistics = [metric.statistics(text) for text in lines[len(truth) :]]
        signatures[metric.name] = metric.signature + (f"|bs:{samples}|seed:{seed}" * bool(baseline))
        scores = _scores(metric, statistics, counts)
        for result, rows, score in zip(results, statistics, scores, strict=True):
            result.scores[metric.name] = score
            for name, mask in subsets.items() if key == "bleu" else ():
                result.subsets[name] = metric.score(rows[mask].sum(axis=0))
    sizes = {name: int(mask.sum()) for name, mask in subsets.items()}
    return Evaluation(len(truth[0]), results, signatures, sizes)


def _from_list(
    nbest: StrPath, reference: StrPath, truth: Sequence[list[Words]], options: ReadOptions
) -> _Named:
    groups = read_groups(nbest, reference, len(truth[0]), options)
    lists = [[line.hypothesis.words for line in lines] for lines in groups]
    return [
        (f"{display_name(nbest)} (first)", [texts[0] if texts else () for texts in lists]),
        (f"{display_name(nbest)} (oracle)", oracle(lists, zip(*truth, strict=True))),
    ]


def _subsets(
    sources: list[Words], reference: list[Words], step: int, is_known: Callable[[Pair], bool] | None
) -> Subsets:
    subsets = by_length(sources, step)
    if is_known:
        known = without_unknown_words(list(zip(sources, reference, strict=True)), is_known)
        if not known:
            log.warning("Every sentence has an unknown word. Is the model one of this text?")
        subsets |= known
    return subsets


def _scores(
    metric: Metric, statistics: Sequence[Vector], counts: NDArray[np.int64] | None
) -> list[Score]:
    """Each system's score. With bootstrap `counts`, the first system is the baseline."""
    scores = [metric.score(rows.sum(axis=0)) for rows in statistics]
    if counts is None:
        return [Score(score) for score in scores]
    sampled = [metric.resampled(rows, counts) for rows in statistics]
    tests = [
        paired_bootstrap(own, sampled[0], score - scores[0])
        for own, score in zip(sampled, scores, strict=True)
    ]
    return [
        Score(score, test.margin, test.p_value if position else None)
        for position, (score, test) in enumerate(zip(scores, tests, strict=True))
    ]
