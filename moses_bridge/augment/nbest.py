"""Adding features to an n-best list and reranking it, as a stream."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from moses_bridge.augment.rerank import Reranker, reranking_weights
from moses_bridge.errors import InputError, RunError, StrPath
from moses_bridge.features import TUNEABLE_LABEL, FeatureLayout, Weights
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini_paths import located_files
from moses_bridge.formats.moses_ini import MosesIni
from moses_bridge.formats.nbest import NbestLine, read_nbest
from moses_bridge.formats.nbest_groups import read_groups
from moses_bridge.formats.nbest_totals import SAMPLE_LINES, Totals
from moses_bridge.formats.weights import read_weights
from moses_bridge.parallel import ordered_map
from moses_bridge.progress import progress
from moses_bridge.reading import DEFAULT_READING, ReadOptions, rereadable
from moses_bridge.scoring import Scorer, Scores, score_all
from moses_bridge.text import Pair, Words
from moses_bridge.writing import atomic_text, check_outputs

log = logging.getLogger(__name__)

_BATCH_LINES = 4000
_UNKNOWN_MARK = "UNK"


@dataclass(frozen=True)
class Rescored:
    """Counts of a run. `changed` is the sentences whose first hypothesis is now another."""

    sentences: int
    hypotheses: int
    changed: int


class _Sentence(NamedTuple):
    source: Words
    lines: list[NbestLine]


def rescore_nbest(
    nbest: StrPath,
    source: StrPath,
    scorers: Sequence[Scorer] = (),
    *,
    output: StrPath | None = None,
    best: StrPath | None = None,
    ini: StrPath | None = None,
    weights: StrPath | Weights | None = None,
    average: Sequence[str] = (),
    threads: int = 1,
    options: ReadOptions = DEFAULT_READING,
) -> Rescored:
    """Append the scorers' features to a list, writing it to `output` and its winners to `best`.

    `weights`, completed by those of `ini`, give new totals and a new order. So does `average`,
    which names added features whose mean counts as much as the decoder's score.
    """
    weights_path = None if isinstance(weights, Weights) else weights
    system = MosesIni.read(ini, options) if ini else None
    check_outputs([output, best], [nbest, source, ini, weights_path, *located_files(system)])
    names = [name for scorer in scorers for name in scorer.names]
    with ExitStack() as stack:
        nbest, source = (stack.enter_context(rereadable(path)) for path in (nbest, source))
        count = sum(1 for _ in read_sentences(source, options))
        _check_names(names, average, next(read_nbest(nbest, options.silent())), nbest)
        reranker = _reranker(nbest, names, system, weights, average, options)
        groups = read_groups(nbest, source, count, options)
        sentences = (
            _Sentence(words, lines)
            for lines, words in zip(groups, read_sentences(source, options.silent()), strict=True)
        )
        scored = ordered_map(partial(_score, scorers), _batches(sentences), threads)
        writer = _Writer(stack, output, best, names, reranker, options.output_encoding)
        with progress("Rescoring", "sentences", count) as bar:
            for sentence, scores in chain.from_iterable(scored):
                writer.write(sentence.lines, scores)
                bar.update()
    log.info(
        f"{writer.hypotheses:,} hypotheses of {count:,} sentences"
        + (f"; added {', '.join(names)}" if names else "")
        + (f"; reranking changed {writer.changed:,} translations." if reranker else ".")
    )
    return Rescored(count, writer.hypotheses, writer.changed)


def _check_names(
    names: Sequence[str], average: Sequence[str], first: NbestLine, path: StrPath
) -> None:
    layout: FeatureLayout = first.hypothesis.layout
    for position, name in enumerate(names):
        if not TUNEABLE_LABEL.fullmatch(name):
            cure = "Use a letter, then letters or digits: Moses takes a name with '_' for sparse."
            raise InputError(f"{name!r} cannot name a feature", cure=cure)
        if name in names[:position]:
            raise InputError(f"two features are named {name}", cure="Give each its own NAME=.")
        if name in layout.columns:
            cure = "Give the new one another NAME=."
            raise InputError(f"the list already has a feature {name}", path, first.line, cure)
    if strangers := sorted(set(average) - set(names)):
        raise InputError(f"cannot average {', '.join(strangers)}: no scorer adds it")


def _reranker(
    nbest: StrPath,
    names: Sequence[str],
    ini: MosesIni | None,
    weights: StrPath | Weights | None,
    average: Sequence[str],
    options: ReadOptions,
) -> Reranker | None:
    if average and weights is not None:
        raise InputError("give either weights or the even average, not both")
    if not (ini or average) and weights is None:
        return None
    sample = [line.hypothesis for line in islice(read_nbest(nbest, options.silent()), SAMPLE_LINES)]
    totals = Totals.explain(sample, ini, nbest)
    if average:
        return Reranker.averaging(totals, names, average)
    if weights is None or isinstance(weights, Weights):
        tuned, path = weights, None
    else:
        tuned, path = read_weights(weights, options), weights
    return Reranker.weighing(
        totals, names, reranking_weights(sample[0].layout, names, ini, tuned, path)
    )


def _batches(sentences: Iterable[_Sentence]) -> Iterator[list[_Sentence]]:
    """Runs of whole sentences, so that a scorer sees all that share a source at once."""
    batch: list[_Sentence] = []
    size = 0
    for sentence in sentences:
        batch.append(sentence)
        size += len(sentence.lines) + 1
        if size >= _BATCH_LINES:
            yield batch
            batch, size = [], 0
    yield batch


def _score(scorers: Sequence[Scorer], batch: list[_Sentence]) -> list[tuple[_Sentence, Scores]]:
    """Each sentence with its `[lines, features]` scores. Equal pairs are scored once."""
    distinct: dict[Pair, int] = {}
    rows = [
        [
            distinct.setdefault((source, _unmarked(line.hypothesis.words, source)), len(distinct))
            for line in lines
        ]
        for source, lines in batch
    ]
    scores = score_all(scorers if distinct else (), list(distinct))
    if not np.isfinite(scores).all():
        raise RunError("a model gave a score that is not finite; its weights may be damaged")
    return [(sentence, scores[own]) for sentence, own in zip(batch, rows, strict=True)]


def _unmarked(words: Words, source: Words) -> Words:
    """Without the prefix that `-mark-unknown` puts on copied source words."""
    if _UNKNOWN_MARK not in "".join(words):
        return words
    copies = {_UNKNOWN_MARK + word: word for word in source}
    return tuple(word if word in source else copies.get(word, word) for word in words)


class _Writer:
    """Writes each sentence's lines and its best translation, and counts them."""

    def __init__(
        self,
        stack: ExitStack,
        output: StrPath | None,
        best: StrPath | None,
        names: Sequence[str],
        reranker: Reranker | None,
        encoding: str,
    ) -> None:
        self._list = stack.enter_context(atomic_text(output, encoding)) if output else None
        self._best = stack.enter_context(atomic_text(best, encoding)) if best else None
        self._names = names
        self._reranker = reranker
        self.hypotheses = self.changed = 0

    def write(self, lines: Sequence[NbestLine], scores: Scores) -> None:
        group = [line.hypothesis for line in lines]
        totals = [hypothesis.total for hypothesis in group]
        order: Sequence[int] = range(len(group))
        if self._reranker and group:
            totals = self._reranker.new_totals(group, scores).tolist()
            order = sorted(order, key=lambda row: -totals[row])
            self.changed += group[order[0]].words != group[0].words
        self.hypotheses += len(group)
        if self._list:
            added = [zip(self._names, row, strict=True) for row in scores.tolist()]
            edited = (
                lines[r].edited(added[r], totals[r] if self._reranker else None) for r in order
            )
            self._list.write("".join(f"{line}\n" for line in edited))
        if self._best:
            words = group[max(order, key=totals.__getitem__)].words if group else ()
            self._best.write(" ".join(words) + "\n")
