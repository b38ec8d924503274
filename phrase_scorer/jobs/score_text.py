"""The job behind `hybrid-mt score`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks, ordered_map
from moses_bridge.core.words import Words
from moses_bridge.formats.corpus import check_parallel
from moses_bridge.io.progress import counted
from moses_bridge.io.reading import ReadOptions
from phrase_scorer.compute.devices import worker_threads
from phrase_scorer.jobs.arguments import as_paths
from phrase_scorer.jobs.text import TextFormat
from phrase_scorer.models.storage import load_ensemble
from phrase_scorer.scorers.neural_scorer import NeuralScorer

_CHUNK_PAIRS = 500


@dataclass(frozen=True)
class TextScores:
    words: list[list[float]]
    """For each line, the natural-log probability of each predicted word and last of the end."""

    @property
    def sentences(self) -> list[float]:
        return [math.fsum(scores) for scores in self.words]

    @property
    def perplexity(self) -> float:
        """Per word, counting each sentence's end as one, whatever units the model uses."""
        mean = math.fsum(self.sentences) / sum(map(len, self.words))
        return math.exp(min(-mean, 700))


def score_text(
    models: StrPath | Sequence[StrPath],
    *,
    source: StrPath | None = None,
    target: StrPath,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
) -> TextScores:
    """Score parallel text with one model or an ensemble. An inverse model predicts the source."""
    reading, folders = ReadOptions(encoding, max_words), as_paths(models)
    model = load_ensemble(folders, device)
    if not source and not model.manifest.is_language_model:
        raise InputError("a translation model needs --source")
    source_side, target_side = (model.source, model.target)[:: -1 if model.manifest.inverse else 1]
    targets = list(TextFormat(target_side.casing).read(target, reading))
    sources: list[Words] = [()] * len(targets)
    if source:
        sources = list(TextFormat(source_side.casing).read(source, reading))
        check_parallel([source, target], [sources, targets])
    scorer = NeuralScorer(model, "Neural0", origin=folders[0])
    with worker_threads(threads, device) as workers:
        jobs = chunks(zip(sources, targets, strict=True), _CHUNK_PAIRS)
        lines = (line for part in ordered_map(scorer.word_scores, jobs, workers) for line in part)
        scores = list(counted(lines, "Scoring", "lines"))
    scorer.warn_of_unknown_words()
    return TextScores(scores)
