"""Scoring, reranking and rewriting one shard of an n-best list."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, starmap
from pathlib import Path

from moses_bridge.core.errors import StrPath
from moses_bridge.core.scoring import Scorer, feature_names, feature_origins
from moses_bridge.core.words import Words
from moses_bridge.formats.nbest.nbest_lines import LineParser
from moses_bridge.io.blocks import NumberedLine
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import as_member
from moses_bridge.scoring.rerank import Reranker, score_translations
from moses_bridge.sharding.shard_writer import ShardResult
from moses_bridge.sharding.shards import Shard

SHARD_LINES = 4000

SourceLines = tuple[Words, list[NumberedLine]]
"""A source sentence and its lines in the n-best list."""


@dataclass(frozen=True)
class ListWork:
    """Turns a shard into its part of the new list (`output`) and of the 1-best text (`best`)."""

    nbest: str
    first: NumberedLine
    options: ReadOptions
    scorers: Sequence[Scorer]
    reranker: Reranker | None
    output: StrPath | None
    best: StrPath | None

    def __call__(self, content: Sequence[SourceLines]) -> ShardResult:
        parser = LineParser(self.nbest, self.options)
        parser.parse(*self.first)  # it sets the features that every line must have
        groups = [list(starmap(parser.parse, lines)) for _, lines in content]
        texts = [[line.hypothesis.words for line in lines] for lines in groups]
        scores = score_translations(self.scorers, [source for source, _ in content], texts)
        names, origins = feature_names(self.scorers), feature_origins(self.scorers)
        new_list: list[str] = []
        winners, changed = [], 0
        for lines, added in zip(groups, scores, strict=True):
            group = [line.hypothesis for line in lines]
            totals = [hypothesis.total for hypothesis in group]
            order: Sequence[int] = range(len(group))
            if self.reranker and group:
                totals = self.reranker.new_totals(group, added).tolist()
                order = sorted(order, key=totals.__getitem__, reverse=True)
                changed += group[order[0]].words != group[0].words
            if self.output:
                features = [zip(names, row, strict=True) for row in added.tolist()]
                new_list += (
                    lines[row].edited(
                        features[row], totals[row] if self.reranker else None, origins
                    )
                    for row in order
                )
            winner = group[order[0]].words if group else ()
            winners.append(" ".join(winner))
        parts = [
            as_member("".join(f"{line}\n" for line in text), name, self.options.output_encoding)
            for name, text in ((self.output, new_list), (self.best, winners))
            if name
        ]
        return ShardResult(parts, {"hypotheses": sum(map(len, groups)), "changed": changed})

    def fingerprint(self, inputs: Sequence[StrPath]) -> str | None:
        """A digest of the inputs and settings, or None if some scorer has no fingerprint."""
        scorers = [(scorer.names, getattr(scorer, "fingerprint", None)) for scorer in self.scorers]
        if not all(isinstance(identity, str) for _, identity in scorers):
            return None
        suffixes = [path and Path(path).suffix for path in (self.output, self.best)]
        reranking = self.reranker and self.reranker.settings
        return fingerprint(inputs, [scorers, reranking, suffixes, self.options.encoding])


def list_shards(sentences: Iterable[SourceLines], done: int) -> Iterator[Shard]:
    """Shard the sentences after the first `done`, keeping a sentence's hypotheses together."""
    batch: list[SourceLines] = []
    start, size = done + 1, 0
    for sentence in islice(sentences, done, None):
        batch.append(sentence)
        size += len(sentence[1]) + 1
        if size >= SHARD_LINES:
            yield Shard((start, start + len(batch)), batch)
            start, batch, size = start + len(batch), [], 0
    if batch:
        yield Shard((start, start + len(batch)), batch)
