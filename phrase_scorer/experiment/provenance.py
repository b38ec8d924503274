"""What a reader needs to trust an experiment: its data, its seeds and the software's versions."""

import logging
import platform
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np

from moses_bridge.io.reading import read_lines
from moses_bridge.text.parallel_corpus import unfit_pairs
from moses_bridge.text.splitting import overlap
from moses_bridge.text.text_kind import LONGEST_LINE
from phrase_scorer.experiment.engine.plan import Plan
from phrase_scorer.experiment.judged_text import original_of
from phrase_scorer.experiment.settings import Experiment
from phrase_scorer.experiment.steps.stage_files import (
    CHECKED,
    DATA,
    MODEL,
    corpus_of,
    read_data,
    references_of,
)
from phrase_scorer.experiment.steps.training import AdaptPretrained, TrainOnTable, TrainOnText
from phrase_scorer.experiment.system_specs import CORPUS
from phrase_scorer.experiment.texts import DEV, TRAIN, name_of
from phrase_scorer.pretrained.copies import read_pretrained_manifest
from phrase_scorer.pretrained.naming import PREFIX

log = logging.getLogger(__name__)

_LIBRARIES = ("phrase-scorer", "torch", "numpy", "sacrebleu", "sentencepiece")


def describe_sets(plan: Plan, settings: Experiment, keys: Iterable[str]) -> list[dict[str, Any]]:
    """The sizes of the training set and the sets `keys`. Warns of those that overlap with it."""
    dropped = read_data(plan.output(CORPUS, DATA))["dropped"] if CORPUS in plan.stages else {}
    described, training = [], []
    for key in (TRAIN, *keys):
        text = plan.output(f"text.{key}")
        pairs = corpus_of(text).pairs
        lengths, unfit = (pairs.sources.lengths, pairs.targets.lengths), {}
        originals = [line for _, line in read_lines(original_of(text), CHECKED)]
        if key == TRAIN:
            training = originals
        if key == TRAIN and CORPUS not in plan.stages:  # as the stage that builds the system does
            is_aligned = settings.phrase_based.alignment or settings.phrase_based.ini
            unfit = unfit_pairs(*lengths, None if is_aligned else LONGEST_LINE["tokens"])
        seen = 0 if key == TRAIN else overlap(originals, training, settings.kind)
        if seen:
            log.warning(
                f"{seen:,} of the {len(originals):,} sources of the {name_of(key)} set are also "
                "in the training text. Its scores say less about new text."
            )
        described.append(
            {
                "name": name_of(key),
                "role": key if key in (TRAIN, DEV) else "test",
                "pairs": len(pairs) - len(unfit),
                "tokens": [int(np.delete(side, list(unfit)).sum()) for side in lengths],
                "references": len(references_of(text)),
                "split_off": bool(dropped) and key not in dropped,
                "dropped": dropped.get(key, dict(Counter(unfit.values()))),
                "in_training": seen,
            }
        )
    return described


def seeds(plan: Plan, settings: Experiment) -> dict[str, list[int]]:
    models = {
        name: [step.seed]
        for name, step, _ in plan.stages.values()
        if isinstance(step, TrainOnText | TrainOnTable | AdaptPretrained)
    }
    tuning = list(range(settings.seed, settings.seed + settings.tuning.runs))
    return {"splitting, aligning and testing": [settings.seed], "tuning": tuning, **models}


def versions(plan: Plan, settings: Experiment) -> dict[str, str]:
    numbers = {"Python": platform.python_version()}
    for name in (*_LIBRARIES, *(["transformers"] if settings.pretrained else [])):
        with suppress(PackageNotFoundError):
            numbers[name] = version(name)
    for name in settings.pretrained:
        copy = read_pretrained_manifest(plan.output(f"model.{name}", MODEL))
        numbers[PREFIX + copy.name] = copy.revision or "from a folder"
    return numbers
