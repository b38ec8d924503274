"""The RNN encoder-decoder of Cho et al. 2014, appendix A."""

from typing import NamedTuple

from torch import Tensor, nn

from phrase_scorer.models.cells import ResetAfterGRU, ResetBeforeGRU, last
from phrase_scorer.models.network import Embedding, NetworkModel, layer_norm, maxout
from phrase_scorer.models.presets import ADADELTA, CPU_TRAINING, SHORTLIST, for_cpu
from phrase_scorer.models.recipes import NetworkConfig, Recipe, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.sequences import Padded


class ChoConfig(NetworkConfig, frozen=True, kw_only=True, tag="cho"):
    maxout: Width


_PAPER = Recipe(ChoConfig(embedding=100, hidden=1000, maxout=500), SHORTLIST, ADADELTA)
_ON_PHRASES = Recipe(ChoConfig(embedding=100, hidden=256, maxout=128), SHORTLIST, CPU_TRAINING)
_SHORT_RUN = {"max_length": 30, "epochs": 4, "updates": 3000, "sampled_words": 768}
_UNREGULARISED = {"weight_decay": 0.01, "label_smoothing": 0.0, "averaging": 0.0}
FULL_SOFTMAX_RECIPE = _ON_PHRASES.updated({**_SHORT_RUN, **_UNREGULARISED, "precision": "float32"})
"""For the settings that classes do not suit."""
_SMALL = {"embedding": 96, "hidden": 128, "maxout": 64, "class_size": 16}
_QUICK = {"updates": 3400, "batch_words": 1200, "learning_rate": 0.004, "embedding_rate_factor": 12}
PHRASE_RECIPES = {
    "default": FULL_SOFTMAX_RECIPE.updated({**_SMALL, **_QUICK}),
    "paper": _PAPER.updated({"updates": 100_000}),
}


class _Summary(NamedTuple):
    """The summary vector c, multiplied in advance by each matrix that the decoder applies to it."""

    initial: Tensor  # d_0 = tanh(V' c)
    gates: Tensor  # [C_r c, C_z c, C c]
    output: Tensor  # O_c c


class Cho(NetworkModel):
    default_recipe = for_cpu(ChoConfig(embedding=192, hidden=384, maxout=192))
    paper_recipe = _PAPER

    def __init__(self, config: ChoConfig, source_words: int, target_words: int) -> None:
        # The output matrix G_l G_r has the rank of the embeddings.
        super().__init__(config, target_words, width=config.embedding)
        embedding, hidden, units = config.embedding, config.hidden, 2 * config.maxout
        self.source_embedding = Embedding(source_words, config)
        self.encoder_input = nn.Linear(embedding, 3 * hidden)
        self.encoder = ResetBeforeGRU(hidden, z_weights_new=False)
        self.summary_norm = layer_norm(config, hidden)
        self.summary = nn.Linear(hidden, hidden)
        self.initial = nn.Linear(hidden, hidden)
        self.decoder_input = nn.Linear(embedding, 3 * hidden)
        self.decoder_context = nn.Linear(hidden, 3 * hidden, bias=False)
        self.decoder = ResetAfterGRU(hidden)
        self.output_state = nn.Linear(hidden, units, bias=False)
        self.output_word = nn.Linear(embedding, units, bias=False)
        self.output_context = nn.Linear(hidden, units)
        self.low_rank = nn.Linear(config.maxout, embedding, bias=False)

    def represent(self, source: Padded) -> Tensor:
        """The summary vector c."""
        states = self.encoder.run(self.encoder_input(self.source_embedding(source.ids.T)))
        return self.summary(self.summary_norm(last(states, source.lengths))).tanh()

    def encode(self, source: Padded) -> _Summary:
        summary = self.represent(source)
        return _Summary(
            self.initial(summary).tanh(),
            self.decoder_context(summary),
            self.output_context(summary),
        )

    def start(self, memory: _Summary) -> State:
        return State((memory.initial,))

    def project(self, embedded: Tensor) -> Tensor:
        return self.decoder_input(embedded)

    def recur(self, memory: _Summary, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        hidden = self.decoder(inputs, *state.parts, state.gather(memory.gates))
        outputs = state.gather(memory.output).addmm(hidden, self.output_state.weight.T)
        return outputs, State((hidden,), state.origins)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        return self.low_rank(maxout(outputs + self.output_word(embedded)))
