"""Adding models to n-best lists, tuning on them, and choosing from them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from moses_bridge.augment.rescore_list import rescore_nbest
from moses_bridge.core.scoring import Scorer
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.lm.ngram_scorer import LanguageModelScorer
from moses_bridge.tuning.optimiser import Method, Optimiser
from moses_bridge.tuning.tune_lists import tune_lists
from phrase_scorer.experiment.steps.phrase_based import first_language_model
from phrase_scorer.experiment.steps.stage_files import BEST, CHECKED, NBEST, SOURCE, TARGET, WEIGHTS
from phrase_scorer.scorers.neural_scorer import load_scorer

UNKNOWN_COUNT = "UnknownCount0"


def add_scores(
    folder: Path,
    nbest: Path,
    source: Path,
    models: Mapping[str, Path],
    device: str,
    unknown_count: bool = False,
    system: Path | None = None,
) -> None:
    """One feature for each labelled model; the first one's unknown words; the system's n-grams."""
    neural = [load_scorer(path, name=label, device=device) for label, path in models.items()]
    scorers: list[Scorer] = list(neural)
    if unknown_count:
        scorers.append(neural[0].unknown_counter(UNKNOWN_COUNT))
    if system and (ngrams := first_language_model(system)):
        scorers.append(LanguageModelScorer(ngrams, "Ngram0"))
    rescore_nbest(nbest, source, scorers, output=folder / NBEST, options=CHECKED)


def tune(
    folder: Path,
    nbest: Path,
    text: Path,
    start: Path,
    frozen: Sequence[str],
    method: Method,
    seed: int,
) -> None:
    tune_lists(
        [nbest],
        [text / TARGET],
        output=folder / WEIGHTS,
        start=start,
        optimiser=Optimiser(method, frozen),
        seed=seed,
        options=CHECKED,
    )


def rerank(folder: Path, nbest: Path, text: Path, weights: Path, keep_list: bool = False) -> None:
    output = folder / NBEST if keep_list else None
    rescore_nbest(
        nbest, text / SOURCE, output=output, best=folder / BEST, weights=weights, options=CHECKED
    )


def average(folder: Path, nbest: Path, text: Path, weights: Path, label: str) -> None:
    """Sutskever's even average: the decoder's weights, and 1 for the model, rank alike."""
    even = read_weights(weights).updated({label: [1.0]})
    rescore_nbest(nbest, text / SOURCE, best=folder / BEST, weights=even, options=CHECKED)
