"""The metrics as tuning needs them, as counts that add up, and the best that a list can score."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.features import Vector
from moses_bridge.core.words import Words, unescape
from moses_bridge.evaluation.bleu_stats import Statistics, bleu, bleu_statistics, sentence_bleu
from moses_bridge.evaluation.comparable import present
from moses_bridge.evaluation.exact_metrics import Accuracy, Cer
from moses_bridge.evaluation.metrics import ERROR_RATES, METRIC_NAMES

BY_BLEU, BY_CHRF, BY_RATIO = range(3)
"""The formulas that turn counts into a score, as compiled code is told of them."""
CHRF_BETA = 2

Spelling = Callable[[Words], str]


def _joined(words: Words) -> str:
    return unescape(" ".join(words))


class Objective:
    """A higher `score` is always better, so that of an error rate is its negative.

    `spell` turns tokens into the text that a metric of characters or of whole lines compares.
    """

    key: str
    formula: int

    def __init__(self, spell: Spelling = _joined) -> None:
        self.name, self._spell = METRIC_NAMES[self.key], spell

    def statistics(self, hypotheses: Sequence[Words], references: Sequence[Words]) -> Statistics:
        lines, truth = (
            [unicodedata.normalize("NFC", self._spell(words)) for words in texts]
            for texts in (hypotheses, present(references))
        )
        return np.array(self._count(lines, truth), dtype=np.int64)

    def score(self, statistics: Statistics | Vector) -> Vector:
        """In points, along the last axis."""
        return 100 * statistics[..., 0] / np.maximum(statistics[..., 1], 1)

    def sentence_scores(self, statistics: Statistics) -> Vector:
        return self.score(statistics)

    def value(self, score: float) -> float:
        """The metric as people know it."""
        return abs(score) if self.key in ERROR_RATES else score

    def shown(self, score: float) -> str:
        return f"{self.name} {self.value(score):.2f}"

    def _count(self, lines: Sequence[str], references: Sequence[str]) -> list[Sequence[int]]:
        raise NotImplementedError


class _ForBleu(Objective):
    key, formula = "bleu", BY_BLEU

    def statistics(self, hypotheses: Sequence[Words], references: Sequence[Words]) -> Statistics:
        return bleu_statistics(hypotheses, references)

    def score(self, statistics: Statistics | Vector) -> Vector:
        return bleu(statistics)

    def sentence_scores(self, statistics: Statistics) -> Vector:
        return sentence_bleu(statistics)


class _ForChrf(Objective):
    """sacreBLEU's counts: for each order, the line's n-grams, the reference's, the matches."""

    key, formula = "chrf", BY_CHRF

    def score(self, statistics: Statistics | Vector) -> Vector:
        produced, wanted, matches = (statistics[..., part::3] for part in range(3))
        orders = np.maximum(((produced > 0) & (wanted > 0)).sum(axis=-1), 1)
        precision, recall = (
            (matches / np.maximum(n, 1)).sum(-1) / orders for n in (produced, wanted)
        )
        weighted = np.maximum(CHRF_BETA**2 * precision + recall, 1e-300)
        return 100 * (1 + CHRF_BETA**2) * precision * recall / weighted

    def _count(self, lines: Sequence[str], references: Sequence[str]) -> list[Sequence[int]]:
        ngrams = self._metric._extract_reference_info(references)
        return [self._metric._compute_segment_statistics(line, ngrams) for line in lines]

    @cached_property
    def _metric(self) -> Any:
        from sacrebleu.metrics import CHRF

        return CHRF(beta=CHRF_BETA)


class _ForAccuracy(Objective):
    key, formula = "accuracy", BY_RATIO

    def _count(self, lines: Sequence[str], references: Sequence[str]) -> list[Sequence[int]]:
        return [Accuracy.counts(line, references) for line in lines]


class _ForCer(Objective):
    key, formula = "cer", BY_RATIO

    def _count(self, lines: Sequence[str], references: Sequence[str]) -> list[Sequence[int]]:
        return [(-edits, size) for edits, size in (Cer.counts(line, references) for line in lines)]


_OBJECTIVES = {kind.key: kind for kind in (_ForBleu, _ForChrf, _ForAccuracy, _ForCer)}
FOR_BLEU: Objective = _ForBleu()


def objective_for(metric: str, spell: Spelling | None = None) -> Objective:
    check_choice("metric", metric, _OBJECTIVES)
    return _OBJECTIVES[metric](spell or _joined)


def oracle(
    lists: Iterable[Sequence[Words]],
    references: Iterable[Sequence[Words]],
    objective: Objective = FOR_BLEU,
) -> list[Words]:
    """One hypothesis of each sentence, such that no single change betters the whole text's score.

    The search starts from the best of each sentence. An empty list gives an empty translation.
    """
    groups = [hypotheses or [()] for hypotheses in lists]
    statistics = [objective.statistics(*pair) for pair in zip(groups, references, strict=True)]
    chosen = [int(objective.sentence_scores(rows).argmax()) for rows in statistics]
    total = np.sum([rows[row] for rows, row in zip(statistics, chosen, strict=True)], axis=0)
    has_changed = True
    while has_changed:
        has_changed = False
        for sentence, rows in enumerate(statistics):
            totals = total - rows[chosen[sentence]] + rows
            scores = objective.score(totals)
            if scores.max() > scores[chosen[sentence]] + 1e-9:
                chosen[sentence], has_changed = int(scores.argmax()), True
                total = totals[chosen[sentence]]
    return [group[row] for group, row in zip(groups, chosen, strict=True)]
