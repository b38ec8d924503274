"""Choosing cheaper settings for a hybrid or a rescored system, where dev shows no loss."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from moses_bridge.core.parallel import chunks, ordered_map
from moses_bridge.core.words import Words, split_words
from moses_bridge.decoding.builtin.switches import DecoderSettings
from moses_bridge.decoding.flags import divide_flags, parse_switches
from moses_bridge.evaluation.bleu_stats import Statistics
from moses_bridge.evaluation.objectives import Objective
from moses_bridge.io.progress import progress
from moses_bridge.sharding.placement import Resources
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.held_out import Gain
from phrase_scorer.compute.threads import one_torch_thread
from phrase_scorer.experiment.steps.stage_files import CHECKED
from phrase_scorer.translators.components import ComponentLoader
from phrase_scorer.translators.requests import Request
from phrase_scorer.translators.system_spec import SystemSpec
from phrase_scorer.translators.translator import Translator

log = logging.getLogger(__name__)

FEWEST_SENTENCES = 1000
"""On fewer, a loss that matters would pass for chance."""
_MOST_LOSS = 0.25  # in points, with one standard error added
_BATCH, _ANY = 64, 1_000_000


class _Effort(NamedTuple):
    """Upper limits, which leave lower settings as they are."""

    search: int = _ANY  # the decoder's pop limit, or its stack
    depth: int = _ANY
    finalists: int = _ANY
    candidates: int = _ANY
    beam: int = _ANY
    beams: int = _ANY


_CHEAPEST_FIRST = (
    _Effort(search=50, depth=12, candidates=3, beam=2, beams=1),
    _Effort(search=100, depth=25, candidates=5, beam=4, beams=1),
    _Effort(search=200, depth=100, finalists=12, beam=4, beams=2),
    _Effort(search=400, finalists=40, beam=4),
    _Effort(beam=4),
    _Effort(),
)


class DevelopmentText(NamedTuple):
    """In the system's tokens."""

    sentences: Sequence[Words]
    references: References
    objective: Objective


def trimmed(
    spec: SystemSpec, dev: DevelopmentText, resources: Resources
) -> tuple[SystemSpec, dict[str, str]]:
    """The cheapest settings that lose nothing, and the facts for the card. The weights stay."""
    if not (spec.decoder and spec.rescoring) or len(dev.sentences) < FEWEST_SENTENCES:
        return spec, {}
    full = _statistics(spec, dev, resources)
    levels = (_limited(spec, effort, fast=resources.device == "cpu") for effort in _CHEAPEST_FIRST)
    for description, cheaper in dict(levels).items():
        gain = Gain.of(_statistics(cheaper, dev, resources), full, dev.objective)
        log.info(f"With {description}: {gain} on dev.")
        if gain.error - gain.points <= _MOST_LOSS:
            return cheaper, {"Chosen for speed": f"{description}. On dev that gives {gain}."}
    return spec, {}


def _limited(spec: SystemSpec, effort: _Effort, fast: bool) -> tuple[str, SystemSpec]:
    decoder = spec.decoder
    assert decoder
    settings = DecoderSettings.of(decoder.read_ini(), parse_switches(decoder.flags))
    switch, size = "stack", settings.stack or effort.search
    if settings.search_algorithm:
        switch, size = "cube-pruning-pop-limit", settings.cube_pruning_pop_limit
    size, depth = min(size, effort.search), min(decoder.depth, effort.depth)
    flags = [*divide_flags(decoder.flags, [switch])[1], f"-{switch}", str(size)]
    cheaper = replace(
        spec,
        decoder=replace(decoder, flags=flags, depth=depth),
        candidates=min(spec.candidates, effort.candidates),
        beam=min(spec.beam, effort.beam),
        beams=spec.beams[: effort.beams],
        fast=fast,
    )
    parts = [*["fast products"] * fast, f"-{switch} {size}", f"lists of {depth}"]
    if spec.pool:
        if effort.finalists < depth:
            cheaper = replace(cheaper, finalists=effort.finalists)
            parts.append(f"rescoring the likeliest {effort.finalists}")
        searches = len(cheaper.beams) + len(cheaper.pretrained)
        parts.append(f"a pool of their best {cheaper.candidates}")
        parts.append(f"{searches} beam(s) of {cheaper.beam}")
    return ", ".join(parts), cheaper


def _statistics(spec: SystemSpec, dev: DevelopmentText, resources: Resources) -> Statistics:
    of_tokens = replace(spec, pipeline=None).without_training_pairs()
    translator = Translator(of_tokens, ComponentLoader(resources.device), CHECKED)
    batches = chunks((Request(" ".join(words)) for words in dev.sentences), _BATCH)
    outputs: list[Words] = []
    with one_torch_thread(), progress("Trying settings", "sentences", len(dev.sentences)) as bar:
        for batch in ordered_map(translator.translate_requests, batches, resources.batch_threads):
            outputs += (split_words(result.text) for result in batch)
            bar.update(len(batch))
    pairs = zip(outputs, dev.references.sentences, strict=True)
    return np.vstack([dev.objective.statistics([output], truth) for output, truth in pairs])
