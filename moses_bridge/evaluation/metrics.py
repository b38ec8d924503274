"""sacreBLEU's metrics, with each sentence's statistics kept for subsets and resampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF, TER

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Vector


class Significance(NamedTuple):
    """Half the width of the 95% interval, and the p-value of the difference from a baseline."""

    margin: float
    p_value: float


class Metric:
    """`bleu`, `chrf` or `ter` against fixed references, given as one list of lines per file."""

    def __init__(
        self, key: str, references: Sequence[Sequence[str]], tokenize: str, lowercase: bool
    ) -> None:
        if key == "bleu":
            self.name = "BLEU"
            self._metric = BLEU(lowercase, force=True, tokenize=tokenize, references=references)
        elif key == "chrf":
            self.name = "chrF2"
            self._metric = CHRF(lowercase=lowercase, references=references)
        elif key == "ter":
            self.name = "TER"
            self._metric = TER(references=references)
        else:
            raise InputError(f"unknown metric {key!r}", cure="Choose bleu, chrf or ter.")

    @property
    def signature(self) -> str:
        return self._metric.get_signature().format()

    # sacreBLEU has no public way to sentence statistics; its own significance tests use these two.
    def statistics(self, lines: Sequence[str]) -> Vector:
        """`[sentences, statistics]`, which add up."""
        return np.array(self._metric._extract_corpus_statistics(lines, None), dtype=np.float64)

    def score(self, total: Vector) -> float:
        return float(self._metric._compute_score_from_stats(total.tolist()).score)

    def resampled(self, statistics: Vector, counts: NDArray[np.int64]) -> Vector:
        """The score of each bootstrap sample; `counts` is `[samples, sentences]`."""
        return np.array([self.score(statistics.T @ sample) for sample in counts])


def bootstrap_counts(sentences: int, samples: int, seed: int) -> NDArray[np.int64]:
    """How often each sample draws each sentence. The draws are sacreBLEU's for the same seed."""
    draws = np.random.default_rng(seed).choice(sentences, size=(samples, sentences))
    return np.array([np.bincount(sample, minlength=sentences) for sample in draws])


def paired_bootstrap(system: Vector, baseline: Vector, difference: float) -> Significance:
    """Koehn's (2004) test from the scores of shared samples, two-sided as in Moses and sacreBLEU.

    Unlike sacreBLEU it counts ties, so a system is never significantly different from itself.
    """
    ordered, tail = np.sort(system), len(system) // 40
    gaps = np.abs(system - baseline)
    as_large = np.count_nonzero(gaps - gaps.mean() >= abs(difference))
    return Significance(
        float(ordered[-tail - 1] - ordered[tail]) / 2, (int(as_large) + 1) / (len(system) + 1)
    )
