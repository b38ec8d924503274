"""The deep LSTM of Sutskever et al. 2014: the source reaches the decoder as its first state."""

from torch import Tensor, nn

from phrase_scorer.models.cells import PeepholeLSTM, last, reverse
from phrase_scorer.models.network import Embedding, NetworkModel
from phrase_scorer.models.presets import for_cpu
from phrase_scorer.models.recipes import Depth, NetworkConfig, Recipe, TrainingConfig
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import VocabularyConfig


class Seq2SeqConfig(NetworkConfig, frozen=True, kw_only=True, tag="seq2seq"):
    layers: Depth
    reverse_source: bool = True


class Seq2Seq(NetworkModel):
    """The encoder's memory and the decoder's state both list each layer's output and cell."""

    default_recipe = for_cpu(Seq2SeqConfig(embedding=192, hidden=256, layers=2))
    paper_recipe = Recipe(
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
    )

    def __init__(self, config: Seq2SeqConfig, source_words: int, target_words: int) -> None:
        super().__init__(config, target_words, width=config.hidden)
        widths = [config.embedding] + [config.hidden] * (config.layers - 1)
        self.source_embedding = Embedding(source_words, config)
        self.encoder_inputs = nn.ModuleList(nn.Linear(width, 4 * config.hidden) for width in widths)
        self.encoder = nn.ModuleList(PeepholeLSTM(config.hidden) for _ in widths)
        self.decoder_inputs = nn.ModuleList(nn.Linear(width, 4 * config.hidden) for width in widths)
        self.decoder = nn.ModuleList(PeepholeLSTM(config.hidden) for _ in widths)
        self._reverse_source = config.reverse_source

    def encode(self, source: Padded) -> tuple[Tensor, ...]:
        ids = source.ids.T
        if self._reverse_source:
            ids = reverse(ids, source.lengths - 1)  # END stays last
        below = self.source_embedding(ids)
        final: list[Tensor] = []
        for projection, layer in zip(self.encoder_inputs, self.encoder, strict=True):
            outputs, cells = layer.run(projection(below))  # type: ignore[operator]
            final += last(outputs, source.lengths), last(cells, source.lengths)
            below = self.dropout(outputs)
        return tuple(final)

    def represent(self, source: Padded) -> Tensor:
        return self.encode(source)[-2]

    def start(self, memory: tuple[Tensor, ...]) -> State:
        return State(memory)

    def project(self, embedded: Tensor) -> Tensor:
        return self.decoder_inputs[0](embedded)

    def recur(self, memory: object, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        parts: list[Tensor] = []
        for depth, layer in enumerate(self.decoder):
            if depth:
                inputs = self.decoder_inputs[depth](self.dropout(parts[-2]))
            parts += layer(inputs, *state.parts[2 * depth : 2 * depth + 2])
        return parts[-2], State(tuple(parts), state.origins)
