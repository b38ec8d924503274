"""Choosing the pure neural system, and comparing all systems on one text."""

import shutil
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from moses_bridge.core.ragged import Mask
from moses_bridge.core.words import Words, split_words
from moses_bridge.evaluation.measurement import Measurement
from moses_bridge.evaluation.metrics import ERROR_RATES
from moses_bridge.evaluation.subsets import (
    by_length,
    by_word_frequency,
    known_from,
    without_unknown_words,
    word_counts,
)
from moses_bridge.io.json_files import write_json
from moses_bridge.io.writing import write_lines
from moses_bridge.text.tokeniser import from_characters
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.judged_text import JudgedText
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    DATA,
    SOURCE,
    TARGET,
    read_data,
    sentences_of,
)

_BASELINES = ("smt", "neural")
_COMPARED = (*_BASELINES, "hybrid")
_SAMPLES, _EXAMPLES = 1000, 12
_LENGTH_STEPS = {"words": 10, "characters": 5}


class ChooseSystem(Step, frozen=True):
    outputs: dict[str, Path]
    text: Path
    metric: str

    def run(self, folder: Path, device: str) -> None:
        text = JudgedText(self.text, self.metric)
        scores = {name: text.value(sentences_of(path)) for name, path in self.outputs.items()}
        chosen = (min if self.metric in ERROR_RATES else max)(scores, key=scores.__getitem__)
        write_json(folder / DATA, {"chosen": chosen, f"dev_{self.metric}": scores})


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
    lists: dict[str, Path]  # the n-best lists whose oracle score is reported
    seed: int
    metrics: list[str]  # besides the usual ones for this kind of text
    metric: str  # the one that was tuned for

    def run(self, folder: Path, device: str) -> None:
        text = JudgedText(self.text, self.metric)
        outputs = {name: sentences_of(path) for name, path in self.systems.items()}
        by_characters = text.pipeline.kind == "characters"
        both = ("accuracy", "cer") if by_characters else ("bleu", "chrf")
        keys = (self.metric, *both, *self.metrics)
        measured = text.measured(outputs.values(), keys)
        scores = {key: self._scores(measurement) for key, measurement in measured.items()}
        result = {
            "sentences": len(text.sentences),
            "signatures": {key: measured[key].metric.signature for key in measured},
            "systems": {name: {key: scores[key][name] for key in scores} for name in outputs},
            "tuning_runs": {
                name: [text.value(sentences_of(path)) for path in paths]
                for name, paths in self.runs.items()
            },
            "oracles": {name: text.value(text.best_of(path)) for name, path in self.lists.items()},
            **self._breakdowns(text, measured[self.metric]),
            "differences": _differences(text, outputs),
        }
        if by_characters:
            sources, usual = [sentence.words for sentence in text.sentences], self._usual_targets()
            baselines = text.measured([sources, [usual.get(line, line) for line in sources]], keys)
            for number, name in enumerate(("copying", "lookup")):
                result[name] = {key: baselines[key].scores()[number] for key in baselines}
        if text.pipeline.kind != "tokens":
            for name, translations in outputs.items():
                write_lines(folder / restored_name(name), text.restored(translations))
        write_json(folder / DATA, result)

    def _usual_targets(self) -> dict[Words, Words]:
        """The most frequent translation of each line of the training text."""
        sides = (sentences_of(self.train / side) for side in (SOURCE, TARGET))
        return dict(pair for pair, _ in reversed(Counter(zip(*sides, strict=True)).most_common()))

    def _scores(self, measurement: Measurement) -> dict[str, dict[str, Any]]:
        baselines = list(map(list(self.systems).index, _BASELINES))
        tests = zip(*measurement.tested(baselines, _SAMPLES, self.seed), strict=True)
        scores = {}
        for name, results in zip(self.systems, tests, strict=True):
            p_values = {
                b: test.p_value for b, test in zip(_BASELINES, results, strict=True) if b != name
            }
            scores[name] = {
                "score": results[0].score,
                "margin": results[0].margin,
                "p_value": p_values,
            }
        return scores

    def _breakdowns(self, text: JudgedText, measurement: Measurement) -> dict[str, Any]:
        training = [sentences_of(self.train / side) for side in (SOURCE, TARGET)]
        sources, truth = (
            [sentence.words for sentence in text.sentences],
            [references[0] for references in text.tokens],
        )
        units, lengths = "words", sources
        if text.pipeline.kind == "characters":  # what is rare or unknown is still a word
            units, lengths = "characters", [words[1:-1] for words in sources]
            training = [[split_words(from_characters(line)) for line in side] for side in training]
            sources, truth = text.originals, text.references[0]
        seen = list(map(word_counts, training))
        kinds = {
            "by_length": by_length(lengths, _LENGTH_STEPS[units], units),
            "by_frequency": by_word_frequency(sources, seen[0]),
            "known_words": without_unknown_words(sources, truth, known_from(seen)),
        }

        def scored(mask: Mask) -> dict[str, Any]:
            scores = dict(zip(self.systems, measurement.scores(mask), strict=True))
            return {"sentences": int(mask.sum()), self.metric: scores}

        return {kind: {n: scored(m) for n, m in subsets.items()} for kind, subsets in kinds.items()}


def restored_name(system: str) -> str:
    return f"{system}.txt"


def _differences(text: JudgedText, outputs: Mapping[str, list[Words]]) -> list[dict[str, Any]]:
    """The sentences on which the neural system most beats the phrase-based one, and the reverse."""
    scores = {name: text.sentence_scores(outputs[name]) for name in _COMPARED}
    lead = scores["neural"] - scores["smt"]
    order = np.argsort(-lead, kind="stable").tolist()
    lines = dict.fromkeys([*order[: _EXAMPLES // 2], *order[: -_EXAMPLES // 2 - 1 : -1]])
    return [
        {
            "line": line + 1,
            "source": " ".join(text.originals[line]),
            "reference": " ".join(text.references[0][line]),
            "systems": {
                name: {
                    "text": text.pipeline.restore(outputs[name][line], text.sentences[line]),
                    text.objective.key: text.objective.value(float(scores[name][line])),
                }
                for name in _COMPARED
            },
        }
        for line in lines
        if lead[line]
    ]
