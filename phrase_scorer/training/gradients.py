"""The forward and backward pass over one batch, shared among threads.

Torch's own threads divide each operation, but a recurrent step's operations are too small for that
to pay. Ours meet only a few times in an update, so a busy machine also delays them less.
"""

import copy
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import partial, reduce
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from torch import Tensor

from moses_bridge.core.parallel import reuse_freed_memory, thread_count
from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.devices import has_fast_bfloat16, torch_threads
from phrase_scorer.compute.torch_products import TiledProducts, trains_with_tiles
from phrase_scorer.models.dropout import GENERATOR
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.step_model import TrainableModel
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.losses import output_loss, target_features

Item = TypeVar("Item")
Result = TypeVar("Result")

_LARGEST = 4  # smaller shares of a batch would be too small


class GradientThreads:
    """The calling thread and `size - 1` more. They share a batch, then the optimiser's work."""

    def __init__(self, pool: ThreadPoolExecutor | None = None, size: int = 1) -> None:
        self._pool = pool
        self.size = size

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """Each thread takes the next item when it is free. A task for each item would be slower."""
        waiting, results = iter(list(enumerate(items))), dict[int, Result]()

        def work() -> None:
            for number, item in waiting:
                results[number] = function(item)

        futures = [self._pool.submit(work) for _ in range(1, self.size)] if self._pool else []
        work()
        for future in futures:
            future.result()
        return [results[number] for number in range(len(results))]


ONE_THREAD = GradientThreads()


@contextmanager
def gradient_threads(threads: int | None, shared: bool) -> Iterator[GradientThreads]:
    """Spend `threads` on as many of these as divide them, or, unless `shared`, all on torch."""
    threads = thread_count(threads)
    size = max(n for n in range(1, _LARGEST + 1) if threads % n == 0) if shared else 1
    reuse_freed_memory()
    pool = ThreadPoolExecutor(size, initializer=torch.set_flush_denormal, initargs=(True,))
    with torch_threads(threads // size), pool:
        yield GradientThreads(pool, size)


class Gradients:
    """Computes the gradient of a batch's mean loss, and leaves it in the weights' `grad`."""

    uses_threads: ClassVar[bool] = True

    def __init__(
        self, network: TrainableModel, config: TrainingConfig, data: Corpus, seed: int
    ) -> None:
        self.network = network
        self._working = _WorkingCopy(network, config)
        self.config = config
        self.data = data
        self._seed = seed

    def compute(self, update: int, rows: Integers, threads: GradientThreads = ONE_THREAD) -> float:
        """Backpropagate the batch `rows` of update number `update`, and return its summed loss."""
        return self.compute_shares(update, rows, range(threads.size), threads.size, threads)

    def compute_shares(
        self,
        update: int,
        rows: Integers,
        wanted: range,
        shares: int,
        threads: GradientThreads = ONE_THREAD,
    ) -> float:
        """Like `compute`, on some shares. Share i has every `shares`-th row from row i."""
        self._working.network.train()
        threads.map(_take_weight, self._working.copies)
        filled = [share for share in wanted if share < len(rows)]
        results = threads.map(partial(self._of_share, update, rows, shares), filled)
        gradients = [of_share for _, of_share in results]
        add_up = partial(_add_up, may_be_sparse=self.config.optimiser == "sparse-soap")
        threads.map(add_up, zip(self.network.trained_weights().values(), *gradients, strict=True))
        return sum(loss for loss, _ in results)

    def _of_share(
        self, update: int, rows: Integers, shares: int, share: int
    ) -> tuple[float, Sequence[Tensor | None]]:
        share_rows, network = rows[share::shares], self._working.network
        weights = list(network.trained_weights().values())
        batch = self.data.padded(share_rows, network.device)
        with _seeded(network.device, self._seed, update, share):
            with TiledProducts(network) if trains_with_tiles(weights[0]) else nullcontext():
                features, words = target_features(network, *batch)
            loss = output_loss(network.softmax, features, network.softmax_rows(words), self.config)
        mean = loss / (self.data.words(rows) if self.config.loss_per == "word" else len(rows))
        return loss.item(), torch.autograd.grad(mean, weights, allow_unused=True)


def _add_up(weight_and_gradients: Sequence[Any], may_be_sparse: bool) -> None:
    weight, *gradients = weight_and_gradients
    if not (parts := [part.to(weight.dtype) for part in gradients if part is not None]):
        return
    if may_be_sparse and all(part.is_sparse for part in parts):
        weight.grad = reduce(Tensor.add, parts).coalesce()
    else:
        weight.grad = reduce(Tensor.add_, parts, torch.zeros_like(weight))


@torch.no_grad()
def _take_weight(master_and_copy: tuple[Tensor, Tensor]) -> None:
    master_and_copy[1].copy_(master_and_copy[0])


def _seed_of(*numbers: int) -> int:
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


def reseed(device: torch.device, *numbers: int) -> None:
    """Seed torch's random generators from `numbers` alone."""
    torch.default_generator.manual_seed(_seed_of(*numbers))
    if device.type == "cuda":
        torch.cuda.default_generators[device.index].manual_seed(_seed_of(*numbers))


@contextmanager
def _seeded(device: torch.device, *numbers: int) -> Iterator[None]:
    """On a CPU, give this thread a generator of its own."""
    reseed(device, *numbers)  # for a GPU, and for any layer that uses torch's own dropout
    generator = torch.Generator().manual_seed(_seed_of(*numbers))
    before = GENERATOR.set(generator if device.type == "cpu" else None)
    try:
        yield
    finally:
        GENERATOR.reset(before)


class _WorkingCopy:
    """The network that gradients are taken from: the master itself, or its bfloat16 copy.

    The master and the optimiser stay in float32, since single updates are too small for bfloat16.
    """

    def __init__(self, master: TrainableModel, config: TrainingConfig) -> None:
        is_reduced = config.precision == "bfloat16" or (
            config.precision == "auto" and has_fast_bfloat16(master.device)
        )
        if is_reduced:
            # oneDNN compiles a kernel for each shape. Few recur beyond their batch, and keeping
            # its default of 1,024 fragments the heap.
            os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
        self.network = copy.deepcopy(master).bfloat16() if is_reduced else master
        weights = master.trained_weights().values(), self.network.trained_weights().values()
        self.copies = list(zip(*weights, strict=True)) if is_reduced else []
