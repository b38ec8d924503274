"""Tuning the hybrid on the lists of earlier stages, and measuring it as it would be shipped."""

from collections.abc import Iterator
from pathlib import Path

from moses_bridge.formats.nbest.nbest_lines import Hypothesis, write_nbest
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.json_files import write_json
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.optimiser import Method
from moses_bridge.tuning.pool import HypothesisPool, References
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    DATA,
    NBEST,
    TARGET,
    WEIGHTS,
    lists_of,
)
from phrase_scorer.translators.blueprint import Blueprint
from phrase_scorer.translators.parts import Workshop
from phrase_scorer.translators.pool_tuning import tune_pool
from phrase_scorer.translators.pooling import pooled
from phrase_scorer.translators.translator import Translator

_WHOLE_POOL = 100_000


class MergeLists(Step, frozen=True):
    source: Path
    smt: Path
    rescored: Path
    neural: list[Path]
    size: int

    def run(self, folder: Path, device: str) -> None:
        write_nbest(folder / NBEST, self._merged())

    def _merged(self) -> Iterator[Hypothesis]:
        lists = (lists_of(path, self.source) for path in (self.smt, self.rescored, *self.neural))
        for decoded, reranked, *searched in zip(*lists, strict=True):
            yield from pooled(decoded, reranked[: self.size], searched)


class TuneHybrid(Step, frozen=True):
    nbest: Path
    text: Path
    method: Method
    seed: int

    def run(self, folder: Path, device: str) -> None:
        pool = HypothesisPool(References.read([self.text / TARGET], CHECKED))
        pool.add(self.nbest, None, CHECKED)
        weights, _, chosen, held_out = tune_pool(pool, self.method, self.seed)
        write_weights(folder / WEIGHTS, weights)
        write_json(folder / DATA, {"chosen": chosen, "cross_validated_bleu": held_out})


class RunTranslator(Step, frozen=True):
    blueprint: Blueprint
    system: Path  # the folder of the blueprint's ini, which stands for the models that it names
    source: Path

    def run(self, folder: Path, device: str) -> None:
        translator = Translator(self.blueprint, Workshop(device), CHECKED)
        translator.translate_file(self.source, folder / NBEST, nbest=_WHOLE_POOL, threads=1)
        lists = lists_of(folder / NBEST, self.source)
        write_lines(folder / BEST, (" ".join(found[0].words) if found else "" for found in lists))
