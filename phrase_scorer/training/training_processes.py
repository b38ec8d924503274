"""Data-parallel training among the processes that torchrun starts.

Rank 0 alone reads, writes, validates and runs the optimiser. For each update
it sends out the weights and the batch, and gets back the sum of everyone's gradients. That moves
as many bytes as an all-reduce, and the weights cannot drift apart, as replicas of SOAP would on
unlike processors. A checkpoint does not depend on the number of processes.
"""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from moses_bridge.core.errors import InputError, RunError
from moses_bridge.core.ragged import Integers
from phrase_scorer.compute.devices import find_device, flushed_denormals
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.models.step_model import TrainableModel
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradients import ONE_THREAD, Gradients, GradientThreads

# The others wait while rank 0 prepares a corpus. torchrun ends them all if one fails.
_TIMEOUT = timedelta(days=1)


@contextmanager
def process_group(device_name: str) -> Iterator[torch.device]:
    """Join the process group and yield this process's device; `cuda` is its local rank's GPU."""
    if not distributed.is_available() or "LOCAL_RANK" not in os.environ:
        raise InputError("distributed training must be started by torchrun")
    if device_name.startswith("cuda:"):
        raise InputError("under torchrun each process has its own GPU", cure="Give --device cuda.")
    is_cuda = device_name == "cuda"
    device = find_device(f"cuda:{os.environ['LOCAL_RANK']}" if is_cuda else device_name)
    if is_cuda:
        torch.cuda.set_device(device)
    with _reporting_lost_contact():
        backend = "cpu:gloo,cuda:nccl" if is_cuda else "gloo"
        distributed.init_process_group(backend, timeout=_TIMEOUT)
    try:
        yield device
        if is_rank_zero():
            _broadcast(None)
        _wait_for_all()
    except InputError:  # only rank 0 raises it, while the others wait for a message
        _broadcast(None)
        _wait_for_all()
        raise
    finally:
        distributed.destroy_process_group()


def _wait_for_all() -> None:
    """End on an operation that has no tensors.

    Gloo's threads need the GIL to free a message's tensors, and torch 2.6 holds the GIL while
    `destroy_process_group` waits for those threads.
    """
    with _reporting_lost_contact():
        distributed.barrier()


def is_rank_zero() -> bool:
    return distributed.get_rank() == 0


class TrainingProcesses(Gradients):
    """Used by rank 0: shares each batch among the processes and sums their gradients."""

    uses_threads = False

    def __init__(
        self, network: TrainableModel, config: TrainingConfig, data: Corpus, seed: int
    ) -> None:
        super().__init__(network, config, data, seed)
        _broadcast((copy.deepcopy(network).cpu(), config, data, seed))

    def compute(self, update: int, rows: Integers, threads: GradientThreads = ONE_THREAD) -> float:
        _broadcast((update, rows))
        sums = _share_batch(self, update, rows)
        weights = list(self.network.trained_weights().values())
        gradients = sums[:-1].split([weight.numel() for weight in weights])
        for weight, gradient in zip(weights, gradients, strict=True):
            if weight.grad is not None:
                weight.grad = gradient.view_as(weight)
        return sums[-1].item()


def work_for_rank_zero(device: torch.device) -> None:
    """Work on rank 0's batches until it has no more."""
    if (setup := _broadcast(None)) is None:
        return
    network, *rest = setup
    gradients = Gradients(network.to(device), *rest)
    with flushed_denormals():
        while batch := _broadcast(None):
            _share_batch(gradients, *batch)
            network.zero_grad()


def _share_batch(gradients: Gradients, update: int, rows: Integers) -> Tensor:
    """Compute this process's share. Rank 0 gets back the summed gradients, then the loss."""
    weights = list(gradients.network.trained_weights().values())
    values = parameters_to_vector(weights).detach()
    with _reporting_lost_contact():
        distributed.broadcast(values, 0)
    if not is_rank_zero():
        vector_to_parameters(values, weights)
    rank = distributed.get_rank()
    loss = gradients.compute_shares(
        update, rows, range(rank, rank + 1), distributed.get_world_size()
    )
    parts = (torch.zeros_like(w) if w.grad is None else w.grad.to_dense() for w in weights)
    sums = torch.cat([*(gradient.flatten() for gradient in parts), values.new_tensor([loss])])
    with _reporting_lost_contact():
        distributed.reduce(sums, 0)
    return sums


def _broadcast(message: object) -> Any:
    """Broadcast rank 0's `message` and return it. The others' argument is ignored."""
    box = [message]
    with _reporting_lost_contact():
        distributed.broadcast_object_list(box, 0, device=torch.device("cpu"))
    return box[0]


@contextmanager
def _reporting_lost_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise RunError(f"lost contact with another process of this run ({reason})") from None
