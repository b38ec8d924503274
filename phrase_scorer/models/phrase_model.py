"""The settings of `Cho`, the recipes that train it on a table, and its weights. No torch."""

from phrase_scorer.models.presets import ADADELTA, CPU_TRAINING, SHORTLIST
from phrase_scorer.models.recipes import NetworkConfig, Recipe, Width


class ChoConfig(NetworkConfig, frozen=True, kw_only=True, tag="cho"):
    maxout: Width

    def shapes(self, source_words: int, target_words: int) -> dict[str, list[int]]:
        """Those of the network's weights, by name."""
        embedding, hidden, units = self.embedding, self.hidden, 2 * self.maxout
        with_bias = {
            "encoder_input": [3 * hidden, embedding],
            "summary": [hidden, hidden],
            "initial": [hidden, hidden],
            "decoder_input": [3 * hidden, embedding],
            "output_context": [units, hidden],
        }
        if self.layer_norm:
            with_bias |= {"summary_norm": [hidden], "output_norm": [embedding]}
        shapes = {
            "source_embedding.weight": [source_words, embedding],
            "target_embedding.weight": [target_words, embedding],
            "encoder.recurrent_gates": [2 * hidden, hidden],
            "encoder.recurrent_candidate": [hidden, hidden],
            "decoder_context.weight": [3 * hidden, hidden],
            "decoder.recurrent": [3 * hidden, hidden],
            "output_state.weight": [units, hidden],
            "output_word.weight": [units, embedding],
            "low_rank.weight": [embedding, self.maxout],
            "softmax.bias": [target_words],
        }
        for name, shape in with_bias.items():
            shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
        if not self.tied:
            shapes["softmax.weight"] = [target_words, embedding]
        if self.class_size:
            shared = len(range(self.frequent_words, target_words, self.class_size))
            shapes |= {"softmax.class_weight": [shared, embedding], "softmax.class_bias": [shared]}
        return shapes


PAPER_RECIPE = Recipe(ChoConfig(embedding=100, hidden=1000, maxout=500), SHORTLIST, ADADELTA)
_ON_PHRASES = Recipe(ChoConfig(embedding=100, hidden=256, maxout=128), SHORTLIST, CPU_TRAINING)
_SHORT_RUN = {"max_length": 30, "epochs": 4, "updates": 3000, "sampled_words": 768}
_UNREGULARISED = {"weight_decay": 0.01, "label_smoothing": 0.0, "averaging": 0.0}
FULL_SOFTMAX_RECIPE = _ON_PHRASES.updated({**_SHORT_RUN, **_UNREGULARISED, "precision": "float32"})
"""For the settings that classes do not suit."""
_SMALL = {"embedding": 96, "hidden": 128, "maxout": 64, "class_size": 16}
_QUICK = {"updates": 3400, "batch_words": 1200, "learning_rate": 0.004, "embedding_rate_factor": 12}
RANDOM_START_RECIPE = FULL_SOFTMAX_RECIPE.updated({**_SMALL, **_QUICK})
"""That of stored models which `phrase-score` still resumes and reuses."""
_FROM_COUNTS = {"initialisation": "lexical", "optimiser": "sparse-soap", "max_axis": 200}
_QUICKER = {"updates": 1650, "batch_words": 1800, "learning_rate": 0.008}
PHRASE_RECIPES = {
    "default": RANDOM_START_RECIPE.updated(
        {**_FROM_COUNTS, **_QUICKER, "embedding_rate_factor": 3.5}
    ),
    "paper": PAPER_RECIPE.updated({"updates": 100_000}),
}
