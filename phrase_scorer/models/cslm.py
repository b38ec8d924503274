"""The feed-forward n-gram language model of Cho et al. 2014, section 4.1.2."""

from typing import Annotated

import torch
from msgspec import Meta
from torch import Tensor, nn

from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.presets import ADADELTA, SHORTLIST, for_cpu
from phrase_scorer.models.recipes import Needs, NetworkConfig, Recipe, Width
from phrase_scorer.models.step_model import State
from phrase_scorer.text.padded import Padded


class CslmConfig(NetworkConfig, frozen=True, kw_only=True, tag="cslm"):
    has_recurrent_weights = reads_source = False

    second_hidden: Width
    order: Annotated[int, Meta(ge=2, le=100)] = 7

    def needs(self) -> Needs:
        names = "source_words", "posunk", "joint", "phrase_pairs"
        return super().needs() | dict.fromkeys(names, ("a source", False))


class Cslm(NetworkModel):
    """Ignores the source. Its state is the last `order - 1` embeddings, zero before the start."""

    default_recipe = for_cpu(CslmConfig(embedding=128, hidden=512, second_hidden=256))
    paper_recipe = Recipe(
        CslmConfig(embedding=512, hidden=1536, second_hidden=1024), SHORTLIST, ADADELTA
    ).updated({"initialisation": "uniform", "max_length": 100, "epochs": 100})

    def __init__(self, config: CslmConfig, source_words: int, target_words: int) -> None:
        super().__init__(config, target_words, width=config.second_hidden)
        self._window = (config.order - 1) * config.embedding
        self.first = nn.Linear(self._window, config.hidden)
        self.second = nn.Linear(config.hidden, config.second_hidden)

    def encode(self, source: Padded) -> int:
        return len(source.ids)

    def represent(self, source: Padded) -> Tensor:
        return self.first.weight.new_zeros(len(source.ids), 0)

    def start(self, memory: int) -> State:
        return State((self.first.weight.new_zeros(memory, self._window),))

    def project(self, embedded: Tensor) -> Tensor:
        return embedded

    def recur(self, memory: int, state: State, inputs: Tensor) -> tuple[Tensor, State]:
        window = torch.cat([state.parts[0][:, inputs.shape[1] :], inputs], -1)
        return window, State((window,), state.origins)

    def read_out(self, outputs: Tensor, embedded: Tensor) -> Tensor:
        return self.second(self.dropout(self.first(outputs).relu())).relu()
