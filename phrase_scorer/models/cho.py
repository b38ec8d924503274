"""The RNN encoder-decoder of Cho et al. 2014, appendix A."""

from typing import NamedTuple

from torch import Tensor, nn

from phrase_scorer.models.cells import ResetAfterGRU, ResetBeforeGRU, last
from phrase_scorer.models.network import Embedding, NetworkModel, layer_norm, maxout
from phrase_scorer.models.phrase_model import PAPER_RECIPE, ChoConfig
from phrase_scorer.models.presets import for_cpu
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded


class _Summary(NamedTuple):
    """The summary vector c, multiplied in advance by each matrix that the decoder applies to it."""

    initial: Tensor  # d_0 = tanh(V' c)
    gates: Tensor  # [C_r c, C_z c, C c]
    output: Tensor  # O_c c


class Cho(NetworkModel):
    default_recipe = for_cpu(ChoConfig(embedding=192, hidden=384, maxout=192))
    paper_recipe = PAPER_RECIPE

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
        outputs = state.gather(memory.output) + self.output_state(hidden)
        return outputs, State((hidden,), state.origins)

    def recur_through(self, memory: _Summary, inputs: Tensor) -> Tensor:
        states = self.decoder.run(inputs, memory.initial, memory.gates)
        return memory.output + self.output_state(states)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        return self.low_rank(maxout(outputs + self.output_word(embedded)))
