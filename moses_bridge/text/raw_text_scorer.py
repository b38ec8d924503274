"""Scoring a list of the user's text with a model that reads the tokens of a text pipeline."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.scoring import Scorer, Scores, Tally, tallies_of
from moses_bridge.core.words import Pair, Words
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.nbest.nbest_totals import read_sample
from moses_bridge.io.reading import ReadOptions
from moses_bridge.text.text_pipeline import SourceSentence, TextPipeline

log = logging.getLogger(__name__)

_SAMPLE_LINES = 2000


@dataclass(frozen=True)
class RawTextScorer:
    """`pipeline` has no scheme for a side that is in tokens already."""

    scorer: Scorer
    pipeline: TextPipeline
    max_words: int

    @property
    def names(self) -> tuple[str, ...]:
        return self.scorer.names

    @property
    def fingerprint(self) -> str | None:
        """Tokenising the source first, or leaving that to this scorer, gives the same scores."""
        fingerprint = getattr(self.scorer, "fingerprint", None)
        return fingerprint and f"{fingerprint} with its text pipeline"

    @property
    def word_tallies(self) -> list[Tally]:
        return tallies_of([self.scorer])

    def score(self, pairs: Sequence[Pair]) -> Scores:
        sources = {words: self.pipeline.tokenised(" ".join(words)) for words in dict(pairs)}
        return self.scorer.score(
            [self._tokens(sources[source], target) for source, target in pairs]
        )

    def _tokens(self, source: SourceSentence, target: Words) -> Pair:
        if self.pipeline.target.scheme:
            has_placeholders = self.pipeline.source.scheme is not None
            target = self.pipeline.reference(" ".join(target), source if has_placeholders else None)
        if len(words := max(source.words, target, key=len)) > self.max_words:
            cause = f"{' '.join(words)[:40]!r}... has {len(words):,} tokens, over the limit"
            raise InputError(cause, cure="Split it, or raise --max-words.")
        return source.words, target


def for_list(scorer: Scorer, nbest: StrPath, source: StrPath, options: ReadOptions) -> Scorer:
    """Put a scorer's `pipeline`, if it has one, before those of the two files that need it."""
    pipeline = getattr(scorer, "pipeline", None)
    if not isinstance(pipeline, TextPipeline) or pipeline.kind == "tokens":
        return scorer
    sources = islice(read_sentences(source, options.silent()), _SAMPLE_LINES)
    targets = (line.hypothesis.words for line in read_sample(nbest, options))
    schemes = []
    for side, path, lines in (
        (pipeline.source, source, sources),
        (pipeline.target, nbest, targets),
    ):
        is_raw = side.votes_for_tokens(lines) <= 0
        schemes.append(side.scheme if is_raw else None)
        kind = "raw text" if is_raw else "tokens"
        log.info(f"{scorer.names[0]} reads {display_name(path)} as {kind}.")
    return RawTextScorer(scorer, TextPipeline(*schemes), options.max_words)
