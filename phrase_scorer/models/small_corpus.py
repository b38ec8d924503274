"""How a default recipe changes for a small corpus. docs/results.md has the trials behind this."""

from collections.abc import Collection

from phrase_scorer.models.architectures import network_class
from phrase_scorer.models.recipes import Recipe

# Sizes of a corpus, in the words of both sides. The default recipes suit one of `_LARGE` or more.
_TINY, _SMALL, _LARGE = 12_000, 300_000, 600_000
_MOST_PHRASE_PAIRS, _MOST_SUBWORDS = 3, 8000
_NARROW_RNNSEARCH = {
    "embedding": 128,
    "hidden": 192,
    "encoder_hidden": 128,
    "maxout": 128,
    "learning_rate": 0.006,
    "batch_words": 1200,
    "dropout": 0.2,
    "quick_dropout": True,
}
FITTED_VOCABULARY = frozenset({"subwords", "joint"})
FITTED_SETTINGS = FITTED_VOCABULARY | {"phrase_pairs", "copying", "jumps", *_NARROW_RNNSEARCH}


def fit_to_corpus(recipe: Recipe, stated: Collection[str], words: int) -> Recipe:
    """Change a default recipe to suit so many words, but for the settings that are `stated`.

    All translation models get the same subwords, so that they can still form an ensemble.
    """
    network = network_class(recipe.model.architecture)
    if not (_TINY < words < _LARGE and network.default_recipe.model.reads_source):
        return recipe

    def changed(**settings: object) -> Recipe:
        return recipe.updated({name: new for name, new in settings.items() if name not in stated})

    if recipe.vocabulary.subwords:
        recipe = changed(subwords=min(round(0.14 * words**0.5) * 100, _MOST_SUBWORDS), joint=True)
    if network.attends and not recipe.vocabulary.posunk:
        recipe = changed(phrase_pairs=min(round(_LARGE / words - 1, 1), _MOST_PHRASE_PAIRS))
    if recipe.model.can_copy and recipe.vocabulary.joint and recipe.model.tied:
        recipe = changed(copying=True)
    if recipe.model.architecture == "rnnsearch":
        recipe = changed(jumps=True, **(_NARROW_RNNSEARCH if words < _SMALL else {}))
    return recipe
