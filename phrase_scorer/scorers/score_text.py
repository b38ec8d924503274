"""The job behind `hybrid-mt score`: the log-probabilities and perplexity of parallel text."""

import logging
import math
from dataclasses import dataclass

from moses_bridge.core.arguments import Paths, as_list
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.parallel import chunks, ordered_map
from moses_bridge.core.scoring import refuse_foreign_text, warn_of_unknown_words
from moses_bridge.io.progress import counted
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import check_outputs, write_lines
from moses_bridge.sharding.placement import Resources
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.pretrained.naming import with_languages
from phrase_scorer.scorers.any_model import open_models
from phrase_scorer.scorers.loader import ScorerOptions
from phrase_scorer.scorers.model_loading import files_of_models

log = logging.getLogger(__name__)

_CHUNK_PAIRS = 500


@dataclass(frozen=True)
class TextScores:
    words: list[list[float]]
    """For each line, the natural-log probability of each predicted word, then of the line's end."""

    @property
    def sentences(self) -> list[float]:
        return [math.fsum(scores) for scores in self.words]

    @property
    def perplexity(self) -> float:
        """Per word, counting each sentence's end as one, whatever units the model uses."""
        mean = math.fsum(self.sentences) / sum(map(len, self.words))
        return math.exp(min(-mean, 700))


def score_text(
    model: Paths,
    *,
    source: StrPath | None = None,
    target: StrPath,
    threads: int | None = None,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    output: StrPath | None = None,
    per_word: bool = False,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> TextScores:
    """Score parallel text with one model or an ensemble. An inverse model predicts the source."""
    reading = ReadOptions(encoding, max_words).strict()
    folders = [with_languages(path, (source_lang, target_lang)) for path in as_list(model)]
    check_outputs([output], [source, target, *files_of_models(folders)])
    ensemble = open_models(folders, device)
    if not source and not ensemble.is_language_model:
        raise InputError("a translation model needs --source")
    sources, targets = ensemble.system_pipeline.read_parallel(source, [target], reading)
    scorer = ensemble.scorer("Neural0", ScorerOptions())
    for line, pair in enumerate(zip(sources, targets, strict=True), 1):
        scorer.check_length(pair[0], source or target, line, is_source=True)
        scorer.check_length(pair[1], target, line, is_source=False)
    workers = Resources(threads, device).batch_threads
    with torch_threads(1):
        jobs = chunks(zip(sources, targets, strict=True), _CHUNK_PAIRS)
        lines = (line for part in ordered_map(scorer.word_scores, jobs, workers) for line in part)
        scores = TextScores(list(counted(lines, "Scoring", "lines")))
    refuse_foreign_text([scorer])
    warn_of_unknown_words([scorer])
    if output:
        rows = scores.words if per_word else ([total] for total in scores.sentences)
        write_lines(output, (" ".join(f"{score:.6f}" for score in row) for row in rows))
    log.info(f"Perplexity: {scores.perplexity:.3f} over {sum(map(len, scores.words)):,} words.")
    return scores
