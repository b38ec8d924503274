"""Choosing the pure neural system, and comparing all systems on one text."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words
from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics, sentence_bleu
from moses_bridge.evaluation.measurement import Measurement, measure
from moses_bridge.evaluation.metrics import MetricOptions
from moses_bridge.evaluation.oracle import oracle
from moses_bridge.evaluation.subsets import (
    by_length,
    by_word_frequency,
    known_from,
    without_unknown_words,
    word_counts,
)
from moses_bridge.io.json_files import write_json
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    DATA,
    SOURCE,
    TARGET,
    lists_of,
    read_data,
    sentences_of,
)

_BASELINES = ("smt", "neural")
_COMPARED = (*_BASELINES, "hybrid")
_SAMPLES, _EXAMPLES, _LENGTH_STEP = 1000, 12, 10


class ChooseSystem(Step, frozen=True):
    outputs: dict[str, Path]
    text: Path

    def run(self, folder: Path, device: str) -> None:
        truth = sentences_of(self.text / TARGET)
        scores = {name: _bleu(sentences_of(path), truth) for name, path in self.outputs.items()}
        chosen = max(scores, key=scores.__getitem__)
        write_json(folder / DATA, {"chosen": chosen, "dev_bleu": scores})


class CopyChosen(Step, frozen=True):
    outputs: dict[str, Path]
    choice: Path

    def run(self, folder: Path, device: str) -> None:
        shutil.copyfile(self.outputs[read_data(self.choice)["chosen"]], folder / BEST)


class CompareSystems(Step, frozen=True):
    text: Path
    train: Path
    systems: dict[str, Path]
    runs: dict[str, list[Path]]  # a system's output for each tuning seed
    lists: dict[str, Path]  # the n-best lists whose oracle BLEU is reported
    seed: int
    metrics: list[str] | None = None  # besides BLEU and chrF

    def run(self, folder: Path, device: str) -> None:
        sources, truth = (sentences_of(self.text / side) for side in (SOURCE, TARGET))
        outputs = {name: sentences_of(path) for name, path in self.systems.items()}
        keys = ("bleu", "chrf", *(self.metrics or ()))
        measured = measure([truth], outputs.values(), keys, MetricOptions())
        scores = {key: self._scores(each) for key, each in measured.items()}
        result = {
            "sentences": len(truth),
            "signatures": {key: each.metric.signature for key, each in measured.items()},
            "systems": {name: {key: scores[key][name] for key in scores} for name in outputs},
            "tuning_runs": {
                name: [_bleu(sentences_of(path), truth) for path in paths]
                for name, paths in self.runs.items()
            },
            "oracles": {
                n: _oracle(path, self.text / SOURCE, truth) for n, path in self.lists.items()
            },
            **self._breakdowns(sources, truth, measured["bleu"]),
            "differences": _differences(sources, truth, outputs),
        }
        write_json(folder / DATA, result)

    def _scores(self, measurement: Measurement) -> dict[str, dict[str, Any]]:
        baselines = list(map(list(self.systems).index, _BASELINES))
        tests = zip(*measurement.tested(baselines, _SAMPLES, self.seed), strict=True)
        scores = {}
        for name, own in zip(self.systems, tests, strict=True):
            p_values = {
                b: test.p_value for b, test in zip(_BASELINES, own, strict=True) if b != name
            }
            scores[name] = {"score": own[0].score, "margin": own[0].margin, "p_value": p_values}
        return scores

    def _breakdowns(
        self, sources: list[Words], truth: list[Words], bleu: Measurement
    ) -> dict[str, Any]:
        seen = [word_counts(sentences_of(self.train / side)) for side in (SOURCE, TARGET)]
        kinds = {
            "by_length": by_length(sources, _LENGTH_STEP),
            "by_frequency": by_word_frequency(sources, seen[0]),
            "known_words": without_unknown_words(sources, truth, known_from(seen)),
        }

        def scored(mask: Mask) -> dict[str, Any]:
            scores = dict(zip(self.systems, bleu.scores(mask), strict=True))
            return {"sentences": int(mask.sum()), "bleu": scores}

        return {kind: {n: scored(m) for n, m in subsets.items()} for kind, subsets in kinds.items()}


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
    """The sentences on which the neural system most beats the phrase-based one, and the reverse."""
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
