"""The job behind `rescore-nbest`: adding features to an n-best list, and reranking it."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from moses_bridge.core.arguments import Paths
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.core.features import TUNEABLE_LABEL, Weights
from moses_bridge.core.scoring import (
    Scorer,
    feature_names,
    warn_of_unknown_words,
)
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_groups import read_unparsed_groups
from moses_bridge.formats.nbest.nbest_lines import (
    LineParser,
    NbestLine,
    first_scored,
    read_unparsed,
)
from moses_bridge.formats.nbest.nbest_totals import LIST_SCORE
from moses_bridge.io.progress import progress
from moses_bridge.io.reading import ReadOptions, rereadable
from moses_bridge.io.work_folder import visible_files
from moses_bridge.io.writing import check_outputs
from moses_bridge.scoring.list_work import ListWork, list_shards
from moses_bridge.scoring.rerank import choose_reranker
from moses_bridge.sharding.placement import DaskCluster, Resources
from moses_bridge.sharding.shard_writer import open_shard_writer
from moses_bridge.sharding.shards import run_shards
from moses_bridge.text.raw_text_scorer import for_list
from phrase_scorer.scorers.loader import ScorerOptions, parse_requests

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rescored:
    """What a run processed. `changed` counts the sentences whose best hypothesis changed."""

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
    average: bool | Sequence[str] = (),
    threads: int | None = 1,
    workers: int | None = None,
    scheduler: "DaskCluster | None" = None,
    model: Paths = (),
    lm: Paths = (),
    feature: Paths = (),
    unknown_count: bool = False,
    normalize: bool = False,
    fast: bool = False,
    device: str = "cpu",
    encoding: str = "utf-8",
    max_words: int = 1000,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> Rescored:
    """Append features to a list, writing it to `output` and its best translations to `best`.

    `scorers` come before the features that `model`, `lm` and `feature` name. `weights` and `ini`
    give new totals and a new order. So does `average`: True, or the names of the added features
    whose mean is to count as much as the decoder's score. See docs/rescoring.md.
    """
    options = ReadOptions(encoding, max_words)
    requests = parse_requests(model, lm, feature, languages=(source_lang, target_lang))
    resources = Resources(threads, device, workers, scheduler)
    is_neural = any(request.kind == "model" for request in requests)
    if (unknown_count or fast) and not is_neural:
        raise InputError(f"{'--fast' if fast else '--unknown-count'} needs --model")
    system = MosesIni.read(ini, options) if ini else None
    inputs = [nbest, source, ini, None if isinstance(weights, Weights) else weights]
    for request in requests:
        inputs += visible_files(Path(request.path)) if request.path else []
    check_outputs([output, best], [*inputs, *located_files(system)])
    scoring = ScorerOptions(resources, options, normalize, fast)
    loaded = [request.load(scoring) for request in requests]
    scorers = [*scorers, *loaded]
    if average is True and not scorers:
        raise InputError("--average needs --model or --lm")
    averaged = feature_names(scorers) if average is True else list(average or ())
    if unknown_count:
        neural = (scorer for scorer in loaded if hasattr(scorer, "unknown_counter"))
        scorers += (scorer.unknown_counter(f"{scorer.names[0]}Unknown") for scorer in neural)
    names = feature_names(scorers)
    with ExitStack() as stack:
        if is_neural:
            from phrase_scorer.compute.devices import torch_threads

            stack.enter_context(torch_threads(1))
            options = options.strict()
        nbest, source = (stack.enter_context(rereadable(path)) for path in (nbest, source))
        count = sum(1 for _ in read_sentences(source, options))
        first = first_scored(read_unparsed(nbest, options.silent()))
        _check_names(names, averaged, LineParser(nbest, options).parse(*first), nbest)
        scorers = [for_list(scorer, nbest, source, options) for scorer in scorers]
        reranker = choose_reranker(nbest, scorers, system, weights, averaged, options, normalize)
        work = ListWork(str(nbest), first, options, scorers, reranker, output, best)
        outputs = [path for path in (output, best) if path]
        writer = stack.enter_context(open_shard_writer(outputs, work.fingerprint([nbest, source])))
        groups = read_unparsed_groups(nbest, source, count, options)
        sentences = zip(read_sentences(source, options.silent()), groups, strict=True)
        with progress("Rescoring", "sentences", count, writer.done) as bar:
            shards = list_shards(sentences, writer.done)
            run_shards(work, shards, resources.executor(), writer, bar.update)
    warn_of_unknown_words(loaded)
    result = Rescored(count, writer.counts["hypotheses"], writer.counts["changed"])
    log.info(
        f"{result.hypotheses:,} hypotheses of {count:,} sentences"
        + (f"; added {', '.join(names)}" if names else "")
        + (f"; reranking changed {result.changed:,} translations." if reranker else ".")
    )
    return result


def _check_names(
    names: Sequence[str], average: Sequence[str], first: NbestLine, path: StrPath
) -> None:
    layout = first.hypothesis.layout
    for position, name in enumerate(names):
        if not TUNEABLE_LABEL.fullmatch(name):
            cure = "Use a letter, then letters or digits: Moses takes a name with '_' for sparse."
            raise InputError(f"{name!r} cannot name a feature", cure=cure)
        if name == LIST_SCORE:
            raise InputError(f"{name} stands for the list's totals", cure="Give another NAME=.")
        if name in names[:position]:
            raise InputError(f"two features are named {name}", cure="Give each its own NAME=.")
        if name in layout.columns:
            cure = "Give the new one another NAME=."
            raise InputError(f"the list already has a feature {name}", path, first.line, cure)
    if absent := sorted(set(average) - set(names)):
        raise InputError(f"cannot average {', '.join(absent)}: no scorer adds it")
