"""The registry of architectures. Their classes are imported on demand, as that loads torch."""

from collections.abc import Mapping
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError
from phrase_scorer.models.phrase_model import (
    FULL_SOFTMAX_RECIPE,
    PHRASE_RECIPES,
    RANDOM_START_RECIPE,
    ChoConfig,
)
from phrase_scorer.models.recipes import Needs, NetworkConfig, Recipe

if TYPE_CHECKING:
    from phrase_scorer.models.network import NetworkModel

ARCHITECTURES = {
    "cho": "phrase_scorer.models.cho:Cho",
    "seq2seq": "phrase_scorer.models.seq2seq:Seq2Seq",
    "rnnsearch": "phrase_scorer.models.rnnsearch:RnnSearch",
    "deep-ed": "phrase_scorer.models.fast_forward:DeepEd",
    "deep-att": "phrase_scorer.models.fast_forward:DeepAtt",
    "transformer": "phrase_scorer.models.transformer:Transformer",
    "cslm": "phrase_scorer.models.cslm:Cslm",
}
ON_A_TABLE: Needs = {
    "patience": ("a dev set", False),
    "phrase_pairs": ("sentences", False),
    "damp_repeats": ("repeated pairs, and a table's count once each", False),
}


def network_class(architecture: str) -> "type[NetworkModel]":
    check_choice("architecture", architecture, ARCHITECTURES)
    return resolve_name(ARCHITECTURES[architecture])


def config_class(architecture: str) -> type[NetworkConfig]:
    """Only that of the phrase model is known without torch."""
    if architecture == "cho":
        return ChoConfig
    return type(network_class(architecture).default_recipe.model)


def attending_architectures() -> str:
    return " or ".join(name for name in ARCHITECTURES if network_class(name).attends)


def sentence_recipe(
    architecture: str, preset: str | Recipe, settings: Mapping[str, object]
) -> Recipe:
    if isinstance(preset, Recipe):
        return preset.updated(settings)
    network = network_class(architecture)
    presets = {"default": network.default_recipe, "paper": network.paper_recipe}
    check_choice("preset", preset, [name for name in presets if presets[name]])
    return (presets[preset] or network.default_recipe).updated(settings)


def phrase_recipes(preset: str, settings: Mapping[str, object]) -> list[Recipe]:
    """The recipe that `phrase-score` trains by, then any other that a stored model may have."""
    check_choice("preset", preset, PHRASE_RECIPES)
    base = FULL_SOFTMAX_RECIPE if preset == "default" else PHRASE_RECIPES[preset]
    full = base.updated(settings)
    if full.vocabulary.posunk:
        raise InputError("PosUnk is for translating sentences; see hybrid-mt train --posunk")
    if preset != "default" or full.model.tied or full.vocabulary.subwords:
        return [full]  # classes and quickly learned embeddings do not suit these
    return [PHRASE_RECIPES[preset].updated(settings), RANDOM_START_RECIPE.updated(settings), full]


def phrase_recipe(preset: str, settings: Mapping[str, object]) -> Recipe:
    return phrase_recipes(preset, settings)[0]
