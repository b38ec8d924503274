"""The engine that scores with any network on any device, and the choice of a faster one."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeGuard

import torch
from torch import Tensor

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.kernels import Floats
from phrase_scorer.compute.torch_products import fastest_products
from phrase_scorer.inference.batcher import BatchSize
from phrase_scorer.inference.cho_engine import ChoEngine
from phrase_scorer.inference.layers import Layers
from phrase_scorer.inference.rnnsearch_engine import CompiledRnnSearch, RnnSearchEngine
from phrase_scorer.inference.trie import CPU_AREA, Engine, Level
from phrase_scorer.models.cho import Cho
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.rnnsearch import RnnSearch
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END


class StepEngine(Engine):
    def __init__(self, network: StepModel, size: BatchSize | None = None) -> None:
        self._network, self._products = network, fastest_products(network)
        self._size = size or BatchSize(network, CPU_AREA, position_bytes=10_000)

    def _in_batches(
        self, work: Callable[[Integers], Floats], order: Integers, widths: Integers
    ) -> Iterator[tuple[Integers, Floats]]:
        return self._size.map(work, order, widths)

    @torch.inference_mode()
    def _log_probs(
        self, sources: Integers, levels: list[Level], nodes: Integers, words: Integers
    ) -> Floats:
        network, tensor, features = self._network, self._tensor, []
        padded = Padded(tensor(sources), tensor((sources != END).sum(1) + 1))
        with self._products:
            memory = network.encode(padded)
            state, previous = network.start(memory), torch.full_like(padded.lengths, END)
            for level in levels:
                level_features, state = network.step(memory, state, previous)
                features.append(level_features)
                inner = level.words != END
                state = network.select(state, tensor(level.parents[inner]))
                previous = tensor(level.words[inner])
        return network.pick(torch.cat(features), tensor(nodes), tensor(words)).cpu().numpy()

    def _tensor(self, array: Integers) -> Tensor:
        return torch.from_numpy(array).to(self._network.device)


def engine_for(network: StepModel, fast: bool = False, size: BatchSize | None = None) -> Engine:
    if type(network) is Cho and network.device.type == "cpu":
        return ChoEngine(_layers(network, fast))
    if _is_compiled(network):
        return RnnSearchEngine(_layers(network, fast), network.jumps)
    return StepEngine(network, size)


def for_search(
    network: StepModel, fast: bool = False
) -> tuple[StepModel, AbstractContextManager[object]]:
    """The fastest form of a network, and the context to run that in."""
    if _is_compiled(network) and not (network.config.class_size or network.config.self_normalised):
        return CompiledRnnSearch(network, _layers(network, fast)), nullcontext()
    return network, fastest_products(network)


def _is_compiled(network: StepModel) -> TypeGuard[RnnSearch]:
    is_conditional = type(network) is RnnSearch and network.word_cell is not None
    return is_conditional and network.device.type == "cpu"


def _layers(network: NetworkModel, fast: bool) -> Layers:
    weights = {name: weight.detach().numpy() for name, weight in network.named_parameters()}
    return Layers(network.config, weights, fast)
