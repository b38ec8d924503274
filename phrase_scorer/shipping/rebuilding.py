"""Building an experiment's phrase-based system again, with the pairs that it held out."""

import logging
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.core.words import Pair
from moses_bridge.io.writing import write_lines
from phrase_scorer.experiment.steps.stage_files import (
    INI,
    SOURCE,
    TARGET,
    references_of,
    sentences_of,
)
from phrase_scorer.experiment.steps.teaching import Distill
from phrase_scorer.experiment.steps.training import building_step
from phrase_scorer.experiment.system_specs import DISTILLING, TEACHING
from phrase_scorer.experiment.texts import TRAIN, split_off_keys
from phrase_scorer.shipping.finished_experiment import FinishedExperiment

log = logging.getLogger(__name__)


def rebuild_system(experiment: FinishedExperiment, folder: Path) -> int:
    """Build the system in the new `folder`, and return the number of pairs that it has gained.

    Nothing is built if the user gave the system, or gave the dev and test sets apart.
    """
    settings, output = experiment.settings, experiment.stages.joinpath
    if settings.phrase_based.ini or not (keys := split_off_keys(settings)):
        return 0
    train, *held_out = texts = [output(f"text.{key}") for key in (TRAIN, *keys)]
    experiment.check_undamaged(texts)
    added = [pair for text in held_out for pair in _pairs_of(text)]
    log.info(f"Building the phrase-based part again, with the {len(added):,} held-out pairs.")
    (text := folder / "text").mkdir(parents=True)
    sides = zip(*_pairs_of(train), *added, strict=True)
    for name, sentences in zip((SOURCE, TARGET), sides, strict=True):
        write_lines(text / name, map(" ".join, sentences))
    replace(building_step(settings, output, is_clean=True), text=text).run(folder, "cpu")
    return len(added)


def distill_again(experiment: FinishedExperiment, ini: Path, scratch: Path) -> Path:
    """Teach a rebuilt system what the experiment's teacher translated. Returns the new ini."""
    taught, folder = experiment.stages / TEACHING, scratch / DISTILLING
    experiment.check_undamaged([taught])
    folder.mkdir()
    Distill(ini.parent, None, taught, experiment.settings.seed).run(folder, "cpu")
    return folder / INI


def _pairs_of(text: Path) -> Iterator[Pair]:
    """Each source with each of its references."""
    sources = sentences_of(text / SOURCE)
    for file in references_of(text):
        yield from filter(all, zip(sources, sentences_of(file), strict=True))
