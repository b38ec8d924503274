"""The steps that add model scores to n-best lists, tune weights on them, and rerank them."""

from pathlib import Path

from moses_bridge.formats.weights_file import read_weights
from moses_bridge.sharding.placement import Resources
from moses_bridge.tuning.optimiser import Method
from moses_bridge.tuning.tune_lists import tune_lists
from phrase_scorer.experiment.engine.plan import Step
from phrase_scorer.experiment.steps.phrase_based import language_model_of
from phrase_scorer.experiment.steps.stage_files import (
    BEST,
    CHECKED,
    NBEST,
    SOURCE,
    WEIGHTS,
    objective_of,
    references_of,
)
from phrase_scorer.scorers.loader import ScorerOptions, ScorerRequest
from phrase_scorer.scorers.rescore_nbest import rescore_nbest
from phrase_scorer.translators.components import NGRAMS, UNKNOWN_COUNT


class AddScores(Step, frozen=True):
    """Add a feature for each model, and optionally an unknown-word count, n-grams and others."""

    nbest: Path
    source: Path
    models: dict[str, Path]
    unknown_count: bool = False  # count the words that the first model does not know
    system: Path | None = None  # the phrase-based system, for its n-gram model
    features: list[ScorerRequest] | None = None

    def run(self, folder: Path, device: str) -> None:
        requests = [ScorerRequest("model", label, path) for label, path in self.models.items()]
        if self.system and (ngrams := language_model_of(self.system)):
            requests.append(ScorerRequest("lm", NGRAMS, ngrams))
        options = ScorerOptions(Resources(device=device), own_candidates=True)
        scorers = [request.load(options) for request in (*requests, *(self.features or ()))]
        if self.unknown_count:
            scorers.append(scorers[0].unknown_counter(UNKNOWN_COUNT))
        rescore_nbest(self.nbest, self.source, scorers, output=folder / NBEST, options=CHECKED)


class TuneOnList(Step, frozen=True):
    nbest: Path
    start: Path
    frozen: list[str]
    text: Path
    method: Method
    seed: int
    metric: str = "bleu"

    def run(self, folder: Path, device: str) -> None:
        tune_lists(
            self.nbest,
            references_of(self.text),
            metric=objective_of(self.text, self.metric),
            start=self.start,
            output=folder / WEIGHTS,
            method=self.method,
            freeze=self.frozen,
            allow_no_choice=True,
            seed=self.seed,
            options=CHECKED,
        )


class Rerank(Step, frozen=True):
    nbest: Path
    text: Path
    weights: Path
    keep_list: bool = False
    label: str | None = None  # a model to give the weight 1, which is Sutskever's even average

    def run(self, folder: Path, device: str) -> None:
        weights = read_weights(self.weights, CHECKED)
        if self.label:
            weights = weights.updated({self.label: [1]})
        source, best = self.text / SOURCE, folder / BEST
        kept = folder / NBEST if self.keep_list else None
        rescore_nbest(self.nbest, source, output=kept, best=best, weights=weights, options=CHECKED)
