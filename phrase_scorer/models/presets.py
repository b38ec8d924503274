"""Settings that several architectures share. `paper` is as published; `default` suits a CPU."""

from msgspec.structs import replace

from moses_bridge.text.text_kind import LONGEST_LINE
from phrase_scorer.models.recipes import NetworkConfig, Recipe, TrainingConfig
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
