"""BLEU, chrF and TER, as sacreBLEU computes them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics import BLEU, CHRF, TER

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.features import Vector
from moses_bridge.evaluation.metrics import MetricLimitError, MetricOptions, ReferenceLines

_LONG_LINES = 25  # how many lines at TER's limit a text may have, or more of half that length


class _Sacrebleu:
    """Wraps a sacreBLEU metric. Only its private methods give per-sentence statistics."""

    def __init__(self, name: str, metric: Any) -> None:
        self.name, self.signature, self._metric = name, metric.get_signature().format(), metric

    def statistics(self, lines: Sequence[str]) -> Vector:
        return np.array(self._metric._extract_corpus_statistics(lines, None), dtype=np.float64)

    def score(self, total: Vector) -> float:
        return float(self._metric._compute_score_from_stats(total.tolist()).score)


class Bleu(_Sacrebleu):
    def __init__(self, references: ReferenceLines, options: MetricOptions) -> None:
        check_choice("tokeniser", options.tokenize, BLEU.TOKENIZERS)
        bleu = BLEU(options.lowercase, force=True, tokenize=options.tokenize, references=references)
        super().__init__("BLEU", bleu)


class Chrf(_Sacrebleu):
    def __init__(self, references: ReferenceLines, options: MetricOptions) -> None:
        super().__init__("chrF2", CHRF(lowercase=options.lowercase, references=references))


class Ter(_Sacrebleu):
    def __init__(self, references: ReferenceLines, options: MetricOptions) -> None:
        self._limit = options.max_ter_words
        for lines in references:
            self._check_lengths(lines)
        super().__init__("TER", TER(references=references))

    def statistics(self, lines: Sequence[str]) -> Vector:
        self._check_lengths(lines)
        return super().statistics(lines)

    def _check_lengths(self, lines: Sequence[str | None]) -> None:
        """TER's search for shifts takes milliseconds on a sentence, but seconds on a paragraph."""
        limit, lengths = self._limit, [len((line or "").split()) for line in lines]
        in_long_lines = sum(length for length in lengths if length > limit // 2)
        if (longest := max(lengths)) > limit:
            line = lengths.index(longest) + 1
            cause = f"line {line} has {longest:,} words, over TER's limit of {limit:,}"
        elif in_long_lines > (most := _LONG_LINES * limit):
            cause = f"lines of over {limit // 2:,} words hold {in_long_lines:,} in all"
            cause += f", over TER's limit of {most:,}"
        else:
            return
        raise MetricLimitError(cause, cure="evaluate --max-ter-words raises the limit.")
