"""Data-parallel training among the processes that torchrun starts.

The first process leads: it alone reads, writes, validates and runs the optimiser. For each update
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
from phrase_scorer.models.network import NetworkModel
from phrase_scorer.models.recipes import TrainingConfig
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradient_threads import ALONE, GradientThreads
from phrase_scorer.training.gradients import Gradients

_LEADER = 0
# The others wait while the leader prepares a corpus. torchrun ends them all if one fails.
_PATIENCE = timedelta(days=1)


@contextmanager
def joined_team(device_name: str) -> Iterator[torch.device]:
    """Join the process group and yield this process's device; `cuda` is its local rank's GPU."""
    if not distributed.is_available() or "LOCAL_RANK" not in os.environ:
        raise InputError("distributed training must be started by torchrun")
    if device_name.startswith("cuda:"):
        raise InputError("under torchrun each process has its own GPU", cure="Give --device cuda.")
    is_cuda = device_name == "cuda"
    device = find_device(f"cuda:{os.environ['LOCAL_RANK']}" if is_cuda else device_name)
    if is_cuda:
        torch.cuda.set_device(device)
    with _in_contact():
        backend = "cpu:gloo,cuda:nccl" if is_cuda else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE)
    try:
        yield device
        if is_leader():
            _announce(None)
        _wait_for_all()
    except InputError:  # only the leader raises it, while the others wait for a message
        _announce(None)
        _wait_for_all()
        raise
    finally:
        distributed.destroy_process_group()


def _wait_for_all() -> None:
    """End on an operation that has no tensors.

    Gloo's threads need the GIL to free a message's tensors, and torch 2.6 holds the GIL while
    `destroy_process_group` waits for those threads.
    """
    with _in_contact():
        distributed.barrier()


def is_leader() -> bool:
    return distributed.get_rank() == _LEADER


class TrainingProcesses(Gradients):
    """Used by the leader: shares each batch among the processes and sums their gradients."""

    takes_crew = False

    def __init__(
        self, network: NetworkModel, config: TrainingConfig, data: Corpus, seed: int
    ) -> None:
        super().__init__(network, config, data, seed)
        _announce((copy.deepcopy(network).cpu(), config, data, seed))

    def find(self, update: int, rows: Integers, crew: GradientThreads = ALONE) -> float:
        _announce((update, rows))
        sums = _share_batch(self, update, rows)
        weights = list(self.network.parameters())
        gradients = sums[:-1].split([weight.numel() for weight in weights])
        for weight, gradient in zip(weights, gradients, strict=True):
            if weight.grad is not None:
                weight.grad.copy_(gradient.view_as(weight))
        return sums[-1].item()


def follow(device: torch.device) -> None:
    """Work on the leader's batches until it has no more."""
    if (setting := _announce(None)) is None:
        return
    network, *rest = setting
    gradients = Gradients(network.to(device), *rest)
    with flushed_denormals():
        while batch := _announce(None):
            _share_batch(gradients, *batch)
            network.zero_grad()


def _share_batch(gradients: Gradients, update: int, rows: Integers) -> Tensor:
    """Compute this process's share. The leader gets back the summed gradients, then the loss."""
    weights = list(gradients.network.parameters())
    values = parameters_to_vector(weights).detach()
    with _in_contact():
        distributed.broadcast(values, _LEADER)
    if not is_leader():
        vector_to_parameters(values, weights)
    rank = distributed.get_rank()
    loss = gradients.find_shares(update, rows, range(rank, rank + 1), distributed.get_world_size())
    own = (torch.zeros_like(w) if w.grad is None else w.grad for w in weights)
    sums = torch.cat([*(gradient.flatten() for gradient in own), values.new_tensor([loss])])
    with _in_contact():
        distributed.reduce(sums, _LEADER)
    return sums


def _announce(message: object) -> Any:
    """Broadcast the leader's `message` and return it. The others' argument is ignored."""
    box = [message]
    with _in_contact():
        distributed.broadcast_object_list(box, _LEADER, device=torch.device("cpu"))
    return box[0]


@contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        raise RunError(f"lost contact with another process of this run ({reason})") from None
