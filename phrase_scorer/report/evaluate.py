"""The job behind `hybrid-mt evaluate`: score translations against references."""

import logging
import math
from collections.abc import Callable, Sequence

from moses_bridge.core.arguments import Paths, as_list, check_choice, check_range
from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.core.words import Pair, Words
from moses_bridge.evaluation.comparable import check_references, present, usual_tokeniser
from moses_bridge.evaluation.measurement import Evaluation, Score, SystemScores, measure
from moses_bridge.evaluation.metrics import DEFAULT_METRICS, MAX_TER_WORDS, METRICS, MetricOptions
from moses_bridge.evaluation.objectives import oracle
from moses_bridge.evaluation.subsets import (
    Subsets,
    by_length,
    known_from,
    without_unknown_words,
    word_counts,
)
from moses_bridge.formats.corpus import read_parallel, read_sentences
from moses_bridge.formats.nbest.nbest_groups import read_groups
from moses_bridge.io.reading import ReadOptions

log = logging.getLogger(__name__)


def evaluate(
    translations: Paths,
    ref: Paths,
    *,
    baseline: StrPath | None = None,
    nbest: StrPath | None = None,
    source: StrPath | None = None,
    metric: str | Sequence[str] = DEFAULT_METRICS,
    tokenize: str = "auto",
    lowercase: bool = False,
    length_step: int = 10,
    samples: int = 1000,
    seed: int = 1,
    model: StrPath | None = None,
    train_source: StrPath | None = None,
    encoding: str = "utf-8",
    max_words: int = 1000,
    max_ter_words: int = MAX_TER_WORDS,
) -> Evaluation:
    """Score each file of translations, and the 1-best and the oracle of the list `nbest`.

    `baseline` adds a paired bootstrap test, and `source` BLEU by length. `model` or `train_source`
    adds BLEU on sentences without unknown words.
    """
    options = ReadOptions(encoding, max_words).strict()
    references, metrics = as_list(ref), as_list(metric)
    if not references or not (translations or nbest):
        raise InputError("give a reference, and translations or an n-best list to evaluate")
    _check_settings(metrics, samples, seed, length_step, max_ter_words)
    if model and train_source:
        raise InputError("give --model or --train-source, not both")
    if (model or train_source) and not source:
        raise InputError("--model and --train-source need --source")
    is_known = None
    if model:
        is_known = _known_to_model(model)
    elif train_source:
        is_known = known_from([word_counts(read_sentences(train_source, options))])
    outputs = [*([baseline] if baseline else []), *as_list(translations)]
    texts = read_parallel([*references, *outputs, *([source] if source else [])], options)
    reference_texts = texts[: len(references)]
    check_references(references, reference_texts, options)
    systems = list(zip(map(display_name, outputs), texts[len(references) :], strict=False))
    if nbest:
        systems += _from_list(nbest, references[0], reference_texts, options)
    subsets = _subsets(texts[-1], reference_texts, length_step, is_known) if source else {}

    keys = [*(["bleu"] if subsets else []), *metrics]
    if tokenize == "auto":
        tokenize = usual_tokeniser(reference_texts, [text for _, text in systems])
    metric_options = MetricOptions(tokenize, lowercase, max_ter_words)
    measured = measure(reference_texts, (text for _, text in systems), keys, metric_options)
    scores = {
        result.metric.name: result.tested([0], samples, seed)[0]
        if baseline
        else list(map(Score, result.scores()))
        for result in measured.values()
    }
    parts = {name: measured["bleu"].scores(mask) for name, mask in subsets.items()}
    results = [
        SystemScores(
            name, {k: v[row] for k, v in scores.items()}, {k: v[row] for k, v in parts.items()}
        )
        for row, (name, _) in enumerate(systems)
    ]
    test = f"|bs:{samples}|seed:{seed}" if baseline else ""
    signatures = {
        result.metric.name: result.metric.signature + test for result in measured.values()
    }
    sizes = {name: int(mask.sum()) for name, mask in subsets.items()}
    return Evaluation(len(reference_texts[0]), results, signatures, sizes)


def _check_settings(
    metrics: Sequence[str], samples: int, seed: int, length_step: int, max_ter_words: int
) -> None:
    for key in metrics:
        check_choice("metric", key, METRICS)
    check_range("samples", samples, 1, 100_000)
    check_range("seed", seed, 0, math.inf)
    check_range("length_step", length_step, 1, 1_000_000)
    check_range("max_ter_words", max_ter_words, 1, 1_000_000)


def _from_list(
    nbest: StrPath, reference: StrPath, reference_texts: Sequence[list[Words]], options: ReadOptions
) -> list[tuple[str, list[Words]]]:
    groups = read_groups(nbest, reference, len(reference_texts[0]), options)
    lists = [[hypothesis.words for hypothesis in group] for group in groups]
    return [
        (f"{display_name(nbest)} (first)", [texts[0] if texts else () for texts in lists]),
        (f"{display_name(nbest)} (oracle)", oracle(lists, zip(*reference_texts, strict=True))),
    ]


def _subsets(
    sources: list[Words],
    reference_texts: Sequence[list[Words]],
    step: int,
    is_known: Callable[[Pair], bool] | None,
) -> Subsets:
    subsets = by_length(sources, step)
    if is_known:
        reference = [present(choices)[0] for choices in zip(*reference_texts, strict=True)]
        known = without_unknown_words(sources, reference, is_known)
        if not known:
            log.warning("Every sentence has an unknown word. Is the model one of this text?")
        subsets |= known
    return subsets


def _known_to_model(folder: StrPath) -> Callable[[Pair], bool]:
    from phrase_scorer.models.storage import load_model

    model = load_model(folder)
    pipeline, vocabularies = model.pipeline, (model.source.vocabulary, model.target.vocabulary)

    def is_known(pair: Pair) -> bool:
        source, target = map(" ".join, model.orient(pair))
        sides = zip(vocabularies, pipeline.training_pair((source, target)), strict=True)
        return all(all(map(vocabulary.knows, words)) for vocabulary, words in sides)

    return is_known
