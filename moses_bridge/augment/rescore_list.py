"""Adding features to an n-best list and reranking it, as a stream."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from moses_bridge.augment.list_work import ListWork, SourceLines
from moses_bridge.augment.rerank import Reranker, reranking_weights
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import TUNEABLE_LABEL, FeatureLayout, Weights
from moses_bridge.core.scoring import Scorer
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_groups import read_unparsed_groups
from moses_bridge.formats.nbest.nbest_lines import NbestLine, read_nbest, read_unparsed
from moses_bridge.formats.nbest.nbest_totals import SAMPLE_LINES, Totals
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.fingerprint import fingerprint
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import DEFAULT_READING, ReadOptions, rereadable
from moses_bridge.io.writing import check_outputs, is_stream
from moses_bridge.sharding.ledger import open_ledger
from moses_bridge.sharding.placement import choose_place
from moses_bridge.sharding.shards import Shard, run_shards

log = logging.getLogger(__name__)

_BATCH_LINES = 4000


@dataclass(frozen=True)
class Rescored:
    """Counts of a run. `changed` is the sentences whose first hypothesis is now another."""

    sentences: int
    hypotheses: int
    changed: int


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
    workers: int | None = None,
    scheduler: str | None = None,
    options: ReadOptions = DEFAULT_READING,
) -> Rescored:
    """Append the scorers' features to a list, writing it to `output` and its winners to `best`.

    `weights`, completed by those of `ini`, give new totals and a new order. So does `average`,
    which names added features whose mean counts as much as the decoder's score. With `workers`
    or `scheduler`, the scorers are pickled and run on Dask.
    """
    place = choose_place(threads, workers, scheduler)
    weights_path = None if isinstance(weights, Weights) else weights
    system = MosesIni.read(ini, options) if ini else None
    check_outputs([output, best], [nbest, source, ini, weights_path, *located_files(system)])
    names = [name for scorer in scorers for name in scorer.names]
    with ExitStack() as stack:
        nbest, source = (stack.enter_context(rereadable(path)) for path in (nbest, source))
        count = sum(1 for _ in read_sentences(source, options))
        _check_names(names, average, next(read_nbest(nbest, options.silent())), nbest)
        reranker = _reranker(nbest, names, system, weights, average, options)
        first = next(read_unparsed(nbest, options.silent()))
        work = ListWork(str(nbest), first, options, scorers, reranker, output, best)
        outputs = [path for path in (output, best) if path]
        ledger = stack.enter_context(open_ledger(outputs, _identity([nbest, source], work)))
        groups = read_unparsed_groups(nbest, source, count, options)
        sentences = zip(read_sentences(source, options.silent()), groups, strict=True)
        with progress("Rescoring", "sentences", count, ledger.done) as bar:
            run_shards(work, _shards(sentences, ledger.done), place, ledger, bar.update)
    result = Rescored(count, ledger.counts["hypotheses"], ledger.counts["changed"])
    log.info(
        f"{result.hypotheses:,} hypotheses of {count:,} sentences"
        + (f"; added {', '.join(names)}" if names else "")
        + (f"; reranking changed {result.changed:,} translations." if reranker else ".")
    )
    return result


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


def _shards(sentences: Iterable[SourceLines], done: int) -> Iterator[Shard]:
    """Runs of whole sentences, so that a scorer sees all that share a source at once."""
    batch: list[SourceLines] = []
    start, size = done + 1, 0
    for sentence in islice(sentences, done, None):
        batch.append(sentence)
        size += len(sentence[1]) + 1
        if size >= _BATCH_LINES:
            yield Shard((start, start + len(batch)), batch)
            start, batch, size = start + len(batch), [], 0
    if batch:
        yield Shard((start, start + len(batch)), batch)


def _identity(inputs: Sequence[StrPath], work: ListWork) -> str | None:
    """What an interrupted run must share to be continued, if every scorer can say what it is."""
    outputs = (work.output, work.best)
    if any(is_stream(path) for path in outputs if path):
        return None
    scorers = [(each.names, getattr(each, "fingerprint", None)) for each in work.scorers]
    if not all(isinstance(identity, str) for _, identity in scorers):
        return None
    suffixes = [path and Path(path).suffix for path in outputs]
    reranking = work.reranker and work.reranker.settings
    return fingerprint(inputs, [scorers, reranking, suffixes, work.options.encoding])
