"""Tuning the hybrid on the lists of earlier stages, and measuring it as it would be shipped."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from moses_bridge.core.words import SEPARATOR, escape
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.json_files import write_json
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Method
from moses_bridge.tuning.pool import HypothesisPool
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    DATA,
    NBEST,
    PAIRS,
    SOURCE,
    TARGET,
    WEIGHTS,
    lists_of,
    objective_of,
    references_of,
    sentences_of,
)
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.pool_tuning import tune_pool
from phrase_scorer.translators.pooling import Pooling, pooled_beams
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.translator import Translator


class RememberPairs(Step, frozen=True):
    text: Path

    def run(self, folder: Path, device: str) -> None:
        sides = (map(" ".join, sentences_of(self.text / side)) for side in (SOURCE, TARGET))
        lines = (
            (side.replace("|", escape("|")) for side in pair) for pair in zip(*sides, strict=True)
        )
        write_lines(folder / PAIRS, map(f" {SEPARATOR} ".join, lines))


class MergeLists(Step, frozen=True):
    source: Path
    smt: Path
    rescored: Path
    neural: list[Path]
    size: int
    pretrained: list[Path] | None = None
    rescored_score: bool = False

    def run(self, folder: Path, device: str) -> None:
        write_nbest(folder / NBEST, self._merged())

    def _merged(self) -> Iterator[Hypothesis]:
        paths = [self.smt, self.rescored, *self.neural, *(self.pretrained or ())]
        pooling, ours = Pooling(self.size, self.rescored_score), len(self.neural)
        lists = (lists_of(path, self.source) for path in paths)
        for decoded, reranked, *beams in zip(*lists, strict=True):
            yield from pooling.pooled(decoded, reranked, beams[:ours], beams[ours:])


class MergeBeams(Step, frozen=True):
    source: Path
    beams: list[Path]

    def run(self, folder: Path, device: str) -> None:
        searched = zip(*(lists_of(path, self.source) for path in self.beams), strict=True)
        write_nbest(folder / NBEST, chain.from_iterable(map(pooled_beams, searched)))


class TuneHybrid(Step, frozen=True):
    nbest: Path
    text: Path
    method: Method
    seed: int
    metric: str = "bleu"
    pretrained: list[str] | None = None  # the features of pretrained models

    def run(self, folder: Path, device: str) -> None:
        references = References.read(references_of(self.text), CHECKED)
        pool = HypothesisPool(references, objective_of(self.text, self.metric))
        pool.add(self.nbest, None, CHECKED)
        weights, _, chosen, held_out = tune_pool(
            pool, self.method, self.seed, self.pretrained or ()
        )
        write_weights(folder / WEIGHTS, weights)
        values = {name: pool.objective.value(score) for name, score in held_out.items()}
        write_json(folder / DATA, {"chosen": chosen, f"cross_validated_{self.metric}": values})


class RunTranslator(Step, frozen=True):
    spec: SystemSpec
    system: Path  # the folder of the blueprint's ini, which stands for the models that it names
    source: Path

    def run(self, folder: Path, device: str) -> None:
        translator = Translator(self.spec, ComponentLoader(device), CHECKED)
        translator.translate_file(self.source, folder / NBEST, nbest=MOST_TRANSLATIONS, threads=1)
        lists = lists_of(folder / NBEST, self.source)
        write_lines(folder / BEST, (" ".join(found[0].words) if found else "" for found in lists))
