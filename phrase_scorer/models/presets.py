"""Settings that several architectures share. `paper` is as published; `default` suits a CPU."""

from collections.abc import Mapping

from msgspec.structs import asdict, replace

from moses_bridge.core.errors import InputError
from moses_bridge.text.text_kind import LONGEST_LINE
from phrase_scorer.models.recipes import (
    Needs,
    NetworkConfig,
    Recipe,
    TrainingConfig,
    check_effects,
    parse_settings,
)
from phrase_scorer.text.vocabulary import VocabularyConfig

PRESETS = ("default", "paper")
DEFAULT_COLUMN_WEIGHT = 0.01
"""A new column's weight. It is small, so that a system loses nothing before it is retuned."""

SHORTLIST = VocabularyConfig(source_words=15_000, target_words=15_000)
ADADELTA = TrainingConfig(
    optimiser="adadelta",
    learning_rate=1.0,
    initialisation="gaussian",
    clip=1.0,
    loss_per="pair",
    batch_pairs=64,
    sorted_batches=1,
    max_length=30,
    epochs=20,
)
CPU_TRAINING = TrainingConfig(
    optimiser="soap",
    learning_rate=3e-3,
    weight_decay=0.3,
    schedule="linear",
    clip=1.0,
    label_smoothing=0.1,
    averaging=0.99,
    precision="auto",
    epochs=25,
)
_ADAPTATION = TrainingConfig(
    optimiser="adam",
    learning_rate=1e-4,  # each family has its own
    schedule="linear",
    clip=1.0,
    precision="auto",
    batch_words=600,
    epochs=3,
    patience=2,
)
_FOR_NEW_NETWORKS = {"initialisation", "initial_scale", "sampled_words", "damp_repeats"}
_FOR_NEW_NETWORKS |= {"recurrent_rate_factor", "embedding_rate_factor", "phrase_pairs"}

FOR_CHARACTERS: dict[str, object] = {
    "subwords": 0,
    "max_length": LONGEST_LINE["characters"],
    "damp_repeats": True,
    "embedding": 64,
    "hidden": 128,
    "dropout": 0.03,
    "word_dropout": 0.0,
    "weight_decay": 0.1,
    "label_smoothing": 0.03,
    "learning_rate": 0.006,
    "batch_words": 800,
}
"""Changes to any default recipe. With a few dozen units, the usual dropout stops it learning."""


def for_cpu(model: NetworkConfig) -> Recipe:
    """The default recipe for a network of these sizes."""
    return Recipe(
        replace(model, tied=True, layer_norm=True, dropout=0.15, word_dropout=0.05),
        VocabularyConfig(source_words=50_000, target_words=50_000, subwords=4000),
        CPU_TRAINING,
    )


def adaptation_config(
    settings: Mapping[str, object], of_data: Needs | None = None
) -> TrainingConfig:
    """How to adapt a pretrained model, with some settings changed; strings are parsed."""
    known = [name for name in TrainingConfig.__struct_fields__ if name not in _FOR_NEW_NETWORKS]
    if unknown := settings.keys() - known:
        cause = f"adapting a pretrained model has no setting {min(unknown)!r}"
        raise InputError(cause, cure=f"It has: {', '.join(known)}.")
    config = parse_settings(asdict(_ADAPTATION) | dict(settings), TrainingConfig)
    if config.optimiser == "sparse-soap":
        raise InputError("optimiser=sparse-soap is for new networks", cure="Give soap or adam.")
    check_effects(settings, config.needs() | (of_data or {}))
    return config
