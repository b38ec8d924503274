"""Choosing the pure neural system, and comparing all systems on one text."""

import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from moses_bridge.core.words import Words, canonical
from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics, sentence_bleu
from moses_bridge.evaluation.comparable import comparable
from moses_bridge.evaluation.metrics import Metric, bootstrap_counts, paired_bootstrap
from moses_bridge.evaluation.oracle import oracle
from moses_bridge.evaluation.subsets import by_length, by_word_frequency, without_unknown_words
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    DATA,
    SOURCE,
    TARGET,
    lists_of,
    read_data,
    sentences_of,
)
from phrase_scorer.models.storage import write_json

_BASELINES = ("smt", "neural")
_COMPARED = (*_BASELINES, "hybrid")
_SAMPLES, _EXAMPLES, _LENGTH_STEP = 1000, 12, 10


def choose(folder: Path, outputs: Mapping[str, Path], text: Path) -> None:
    references = sentences_of(text / TARGET)
    scores = {name: _bleu(sentences_of(path), references) for name, path in outputs.items()}
    write_json(folder / DATA, {"chosen": max(scores, key=scores.__getitem__), "dev_bleu": scores})


def copy_chosen(folder: Path, outputs: Mapping[str, Path], choice: Path) -> None:
    shutil.copyfile(outputs[read_data(choice)["chosen"]], folder / BEST)


def compare(
    folder: Path,
    text: Path,
    train: Path,
    systems: Mapping[str, Path],
    runs: Mapping[str, Sequence[Path]],
    lists: Mapping[str, Path],
    seed: int,
) -> None:
    sources, references = (sentences_of(text / side) for side in (SOURCE, TARGET))
    outputs = {name: sentences_of(path) for name, path in systems.items()}
    truth, *lines = comparable([references, *outputs.values()], is_tokenised=True)
    counts = bootstrap_counts(len(truth), _SAMPLES, seed)
    metrics = {key: Metric(key, [truth], "none", lowercase=False) for key in ("bleu", "chrf")}
    statistics = {
        key: dict(zip(outputs, map(metric.statistics, lines), strict=True))
        for key, metric in metrics.items()
    }
    scores = {key: _scores(metric, statistics[key], counts) for key, metric in metrics.items()}
    breakdowns = {
        kind: {
            label: {"sentences": int(mask.sum())}
            | {"bleu": _subset_scores(metrics["bleu"], statistics["bleu"], mask)}
            for label, mask in subsets.items()
        }
        for kind, subsets in _subsets(sources, references, train).items()
    }
    result = {
        "sentences": len(truth),
        "signatures": {key: metric.signature for key, metric in metrics.items()},
        "systems": {name: {key: scores[key][name] for key in metrics} for name in outputs},
        "tuning_runs": {
            name: [_bleu(sentences_of(path), references) for path in paths]
            for name, paths in runs.items()
        },
        "oracles": {name: _oracle(path, text / SOURCE, references) for name, path in lists.items()},
        **breakdowns,
        "differences": _differences(sources, references, outputs),
    }
    write_json(folder / DATA, result)


def _scores(
    metric: Metric, statistics: Mapping[str, np.ndarray], counts: np.ndarray
) -> dict[str, dict[str, Any]]:
    scores = {name: metric.score(rows.sum(axis=0)) for name, rows in statistics.items()}
    sampled = {name: metric.resampled(rows, counts) for name, rows in statistics.items()}
    result = {}
    for name, score in scores.items():
        tests = {
            base: paired_bootstrap(sampled[name], sampled[base], score - scores[base])
            for base in _BASELINES
        }
        p_values = {base: test.p_value for base, test in tests.items() if base != name}
        result[name] = {"score": score, "margin": tests["smt"].margin, "p_value": p_values}
    return result


def _subset_scores(
    metric: Metric, statistics: Mapping[str, np.ndarray], mask: np.ndarray
) -> dict[str, float]:
    return {name: metric.score(rows[mask].sum(axis=0)) for name, rows in statistics.items()}


def _subsets(
    sources: list[Words], references: list[Words], train: Path
) -> dict[str, dict[str, np.ndarray]]:
    seen = [
        Counter(map(canonical, chain.from_iterable(sentences_of(train / side))))
        for side in (SOURCE, TARGET)
    ]

    def is_known(pair: tuple[Words, Words]) -> bool:
        sides = zip(pair, seen, strict=True)
        return all(canonical(word) in known for words, known in sides for word in words)

    pairs = list(zip(sources, references, strict=True))
    return {
        "by_length": by_length(sources, _LENGTH_STEP),
        "by_frequency": by_word_frequency(sources, seen[0]),
        "known_words": without_unknown_words(pairs, is_known),
    }


def _rows(translations: Sequence[Words], references: Sequence[Words]) -> np.ndarray:
    pairs = zip(translations, references, strict=True)
    return np.vstack([bleu_statistics([words], [truth]) for words, truth in pairs])


def _bleu(translations: Sequence[Words], references: Sequence[Words]) -> float:
    return float(bleu(_rows(translations, references).sum(axis=0)))


def _oracle(nbest: Path, source: Path, references: Sequence[Words]) -> float:
    lists = ([hypothesis.words for hypothesis in found] for found in lists_of(nbest, source))
    return _bleu(oracle(lists, zip(references, strict=True)), references)


def _differences(
    sources: list[Words], references: list[Words], outputs: Mapping[str, list[Words]]
) -> list[dict[str, Any]]:
    """The sentences whose BLEU varies most between the systems, half won by each baseline."""
    scores = {name: sentence_bleu(_rows(outputs[name], references)) for name in _COMPARED}
    lead = scores["neural"] - scores["smt"]
    order = np.argsort(-lead, kind="stable").tolist()
    lines = dict.fromkeys([*order[: _EXAMPLES // 2], *order[: -_EXAMPLES // 2 - 1 : -1]])
    return [
        {
            "line": line + 1,
            "source": " ".join(sources[line]),
            "reference": " ".join(references[line]),
            "systems": {
                name: {"text": " ".join(outputs[name][line]), "bleu": float(scores[name][line])}
                for name in _COMPARED
            },
        }
        for line in lines
        if lead[line]
    ]
