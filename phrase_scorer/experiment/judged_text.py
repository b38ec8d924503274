"""A dev or test text, and the scores of its translations as the user's own kind of text."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from moses_bridge.core.features import Vector
from moses_bridge.core.words import Words, split_words
from moses_bridge.evaluation.measurement import Measurement, measure
from moses_bridge.evaluation.metrics import MetricOptions
from moses_bridge.evaluation.objectives import oracle
from moses_bridge.formats.languages import short_code
from moses_bridge.text.tokeniser import Prose
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    ORIGINAL,
    REFERENCE,
    SOURCE,
    TARGET,
    lists_of,
    objective_of,
    pipeline_of,
    references_of,
    sentences_of,
)

_TOKENISERS = {"zh": "zh", "ja": "char", "th": "char", "lo": "char", "km": "char", "my": "char"}


class JudgedText:
    """`folder` is a text's stage. Its methods take translations as tokens."""

    def __init__(self, folder: Path, metric: str) -> None:
        self._folder, self.pipeline = folder, pipeline_of(folder)
        self.objective = objective_of(folder, metric)
        is_tokens = self.pipeline.kind == "tokens"
        self.sentences = self.pipeline.read_sources(original_of(folder), CHECKED)
        self.originals = sentences_of(original_of(folder))
        self.references = list(
            map(sentences_of, references_of(folder, TARGET if is_tokens else REFERENCE))
        )
        self.tokens = list(zip(*map(sentences_of, references_of(folder)), strict=True))
        """Each sentence's references."""

    def restored(self, translations: Sequence[Words]) -> list[str]:
        return list(map(self.pipeline.restore, translations, self.sentences))

    def measured(
        self, systems: Iterable[Sequence[Words]], keys: Iterable[str]
    ) -> dict[str, Measurement]:
        texts = (list(map(split_words, self.restored(each))) for each in systems)
        return measure(self.references, texts, keys, MetricOptions(self._tokeniser))

    def value(self, translations: Sequence[Words]) -> float:
        [measurement] = self.measured([translations], [self.objective.key]).values()
        return measurement.scores()[0]

    def sentence_scores(self, translations: Sequence[Words]) -> Vector:
        pairs = zip(translations, self.tokens, strict=True)
        rows = [self.objective.statistics([words], truth) for words, truth in pairs]
        return self.objective.sentence_scores(np.vstack(rows))

    def best_of(self, nbest: Path) -> list[Words]:
        lists = ([each.words for each in found] for found in lists_of(nbest, self._folder / SOURCE))
        return oracle(lists, self.tokens, self.objective)

    @property
    def _tokeniser(self) -> str:
        """sacreBLEU's usual one for the target language."""
        if isinstance(scheme := self.pipeline.target.scheme, Prose):
            return _TOKENISERS.get(short_code(scheme.conventions.language), "13a")
        return "char" if scheme else "none"


def original_of(text: Path) -> Path:
    """A text's source side as the user gave it."""
    return text / ORIGINAL if (text / ORIGINAL).exists() else text / SOURCE
