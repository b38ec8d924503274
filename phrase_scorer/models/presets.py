"""Named recipes: `paper` follows each publication, and `default` is made for a CPU."""

from collections.abc import Mapping

from msgspec.structs import replace

from moses_bridge.core.errors import InputError
from phrase_scorer.models.recipes import (
    ChoConfig,
    CslmConfig,
    DeepAttConfig,
    DeepEdConfig,
    ModelConfig,
    Recipe,
    RnnSearchConfig,
    Seq2SeqConfig,
    TrainingConfig,
    VocabularyConfig,
)

DEFAULT_COLUMN_WEIGHT = 0.01
"""Small beside tuned weights, so that a system loses nothing before it is tuned again."""

_SHORTLIST = VocabularyConfig(source_words=15_000, target_words=15_000)
_ADADELTA = TrainingConfig(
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
_ZHOU_WORDS = VocabularyConfig(source_words=200_000, target_words=80_000)
_ZHOU_TRAINING = TrainingConfig(
    optimiser="adam",
    learning_rate=4e-5,
    recurrent_rate_factor=12.5,
    weight_decay=2.0,
    initialisation="zero-recurrent",
    initial_scale=0.07,
    loss_per="pair",
    batch_pairs=500,
    epochs=20,
)

_PAPER = [
    Recipe(ChoConfig(embedding=100, hidden=1000, maxout=500), _SHORTLIST, _ADADELTA),
    Recipe(
        Seq2SeqConfig(embedding=1000, hidden=1000, layers=4),
        VocabularyConfig(source_words=160_000, target_words=80_000),
        TrainingConfig(
            optimiser="sgd",
            learning_rate=0.7,
            schedule="halving",
            initialisation="uniform",
            initial_scale=0.08,
            clip=5.0,
            loss_per="pair",
            batch_pairs=128,
            epochs=7.5,
        ),
    ),
    Recipe(
        RnnSearchConfig(
            embedding=620, hidden=1000, encoder_hidden=1000, attention=1000, maxout=500
        ),
        VocabularyConfig(source_words=30_000, target_words=30_000),
        replace(_ADADELTA, batch_pairs=80, sorted_batches=20, max_length=50),
    ),
    Recipe(
        DeepEdConfig(embedding=256, hidden=512, encoder_layers=9, decoder_layers=7, dropout=0.1),
        _ZHOU_WORDS,
        _ZHOU_TRAINING,
    ),
    Recipe(
        DeepAttConfig(
            embedding=256,
            hidden=512,
            encoder_layers=9,
            decoder_layers=7,
            context=1280,
            attention=512,
            dropout=0.1,
        ),
        _ZHOU_WORDS,
        _ZHOU_TRAINING,
    ),
    Recipe(
        CslmConfig(embedding=512, hidden=1536, second_hidden=1024),
        _SHORTLIST,
        replace(_ADADELTA, initialisation="uniform", max_length=100, epochs=100),
    ),
]

_CPU_TRAINING = TrainingConfig(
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


def _for_cpu(model: ModelConfig, dropout: float = 0.15) -> Recipe:
    return Recipe(
        replace(model, tied=True, layer_norm=True, dropout=dropout, word_dropout=0.05),
        VocabularyConfig(source_words=50_000, target_words=50_000, subwords=4000),
        _CPU_TRAINING,
    )


_DEFAULT = [
    _for_cpu(ChoConfig(embedding=192, hidden=384, maxout=192)),
    _for_cpu(Seq2SeqConfig(embedding=192, hidden=256, layers=2)),
    _for_cpu(
        RnnSearchConfig(
            embedding=192,
            hidden=256,
            encoder_hidden=192,
            attention=128,
            maxout=192,
            conditional=True,
        )
    ),
    _for_cpu(DeepEdConfig(embedding=192, hidden=160, encoder_layers=2, decoder_layers=2)),
    _for_cpu(
        DeepAttConfig(
            embedding=192,
            hidden=160,
            encoder_layers=2,
            decoder_layers=2,
            context=256,
            attention=128,
            shortcuts=True,
        )
    ),
    _for_cpu(CslmConfig(embedding=128, hidden=512, second_hidden=256)),
]

SENTENCE_RECIPES = {
    preset: {recipe.model.architecture: recipe for recipe in recipes}
    for preset, recipes in (("default", _DEFAULT), ("paper", _PAPER))
}
PRESETS = tuple(SENTENCE_RECIPES)
ARCHITECTURES = tuple(SENTENCE_RECIPES["default"])

PHRASE_RECIPES = {
    "default": Recipe(
        ChoConfig(embedding=100, hidden=256, maxout=128),
        _SHORTLIST,
        replace(
            _CPU_TRAINING,
            weight_decay=0.01,
            label_smoothing=0.0,
            averaging=0.0,
            precision="float32",
            sampled_words=768,
            max_length=30,
            epochs=4,
            updates=3000,
        ),
    ),
    "paper": SENTENCE_RECIPES["paper"]["cho"].updated({"updates": 100_000}),
}


def sentence_recipe(architecture: str, preset: str, settings: Mapping[str, object]) -> Recipe:
    _check_choice("architecture", architecture, ARCHITECTURES)
    _check_choice("preset", preset, PRESETS)
    return SENTENCE_RECIPES[preset][architecture].updated(settings)


def phrase_recipe(preset: str, settings: Mapping[str, object], fast: bool = False) -> Recipe:
    _check_choice("preset", preset, PRESETS)
    recipe = PHRASE_RECIPES[preset]
    if fast:  # such a model learns more slowly
        longer = {"updates": 2 * recipe.training.updates, "epochs": 2 * recipe.training.epochs}
        settings = {**longer, **settings, "self_normalised": True}
    recipe = recipe.updated(settings)
    if recipe.vocabulary.posunk:
        raise InputError("PosUnk is for translating sentences; see hybrid-mt train --posunk")
    return recipe


def _check_choice(kind: str, name: str, choices: tuple[str, ...]) -> None:
    if name not in choices:
        raise InputError(f"unknown {kind} {name!r}", cure=f"Choose from {', '.join(choices)}.")
