"""Beam search and sampling, over a batch of sources at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from phrase_scorer.compute.kernels import best_in_rows
from phrase_scorer.compute.torch_products import is_tiled
from phrase_scorer.models.step_model import StepModel
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END

_SMALL_BEAM = 50  # up to here, sorting by insertion beats torch


class BeamEntry(NamedTuple):
    ids: list[int]  # without the final END
    log_prob: float  # includes the probability of END
    attention: NDArray[np.float32] | None  # [ids, source_len], if the model attends


class _Live(NamedTuple):
    """The unfinished hypotheses, one a row, grouped by source."""

    origins: Tensor
    log_probs: Tensor


# Given the next-word log-probabilities, the live rows and how many hypotheses each source still
# lacks, a policy returns the (row, word) extensions to keep, grouped by source.
Policy = Callable[[Tensor, _Live, Tensor], tuple[Tensor, Tensor]]


def best_extensions(log_probs: Tensor, live: _Live, room: Tensor) -> tuple[Tensor, Tensor]:
    """Beam search. A finished hypothesis keeps its place, so the beam narrows as they finish."""
    words = _likeliest(log_probs, min(int(room.max()), log_probs.shape[1]))
    best = log_probs.gather(1, words)
    totals = (best + live.log_probs[:, None]).flatten()
    order = totals.argsort(descending=True, stable=True)
    origins, by_source = live.origins[order // best.shape[1]].sort(stable=True)
    order = order[by_source]
    ranks = torch.arange(len(order), device=order.device) - torch.searchsorted(origins, origins)
    kept = order[(ranks < room[origins]) & (totals[order] > -torch.inf)]
    return kept // best.shape[1], words.flatten()[kept]


def _likeliest(log_probs: Tensor, count: int) -> Tensor:
    if is_tiled(log_probs) and count <= _SMALL_BEAM:
        return torch.from_numpy(best_in_rows(log_probs.contiguous().numpy(), count))
    return log_probs.topk(count, sorted=False).indices


def sampled_extensions(temperature: float, generator: torch.Generator) -> Policy:
    """A policy that samples. At the first step, each source's row is copied once per sample."""

    def extend(log_probs: Tensor, live: _Live, room: Tensor) -> tuple[Tensor, Tensor]:
        copies = room[live.origins] // live.origins.bincount()[live.origins]
        rows = torch.repeat_interleave(copies)
        shifted = log_probs - log_probs.amax(-1, keepdim=True)
        chances = (shifted.double() / temperature).exp()[rows]
        return rows, torch.multinomial(chances, 1, generator=generator)[:, 0]

    return extend


@torch.inference_mode()
def search(
    model: StepModel, sources: Padded, limits: Tensor, size: int, policy: Policy = best_extensions
) -> list[list[BeamEntry]]:
    """Up to `size` hypotheses for each source, of 1 to `limits[source]` ids, in no set order."""
    memory = model.encode(sources)
    state, words = model.start(memory), torch.full_like(limits, END)
    origins = torch.arange(len(limits), device=limits.device)
    live = _Live(origins, torch.zeros_like(limits, dtype=torch.float64))
    room = torch.full_like(limits, size)
    history = _History(sources.lengths.tolist())
    for length in range(int(limits.max()) + 1):
        features, state = model.step(memory, state, words)
        log_probs = model.log_probs(features)
        if not length:
            log_probs[:, END] = -torch.inf
        log_probs[(limits[live.origins] == length).nonzero()[:, 0], END + 1 :] = -torch.inf
        rows, words = policy(log_probs, live, room)
        live = _Live(live.origins[rows], live.log_probs[rows] + log_probs[rows, words])
        history.add(rows, words, live, state.attention)
        going_on = words != END
        room = room - live.origins[~going_on].bincount(minlength=len(room))
        if not going_on.any():
            break
        state, words = model.select(state, rows[going_on]), words[going_on]
        live = _Live(live.origins[going_on], live.log_probs[going_on])
    return history.finished


class _History:
    """Back-pointers, from which each hypothesis is read off when it ends."""

    def __init__(self, source_lengths: list[int]) -> None:
        self.finished: list[list[BeamEntry]] = [[] for _ in source_lengths]
        self._source_lengths = source_lengths
        self._steps: list[list[tuple[int, int]]] = []  # per live row: (row before, word)
        self._attention: list[NDArray[np.float32]] = []

    def add(self, rows: Tensor, words: Tensor, live: _Live, attention: Tensor | None) -> None:
        extensions = list(zip(rows.tolist(), words.tolist(), strict=True))
        entries = zip(extensions, live.origins.tolist(), live.log_probs.tolist(), strict=True)
        for (row, word), origin, log_prob in entries:
            if word == END:
                self.finished[origin].append(self._read_off(row, origin, log_prob))
        self._steps.append([extension for extension in extensions if extension[1] != END])
        if attention is not None:
            self._attention.append(attention.cpu().numpy())

    def _read_off(self, row: int, origin: int, log_prob: float) -> BeamEntry:
        ids, weights = [], []
        for depth in reversed(range(len(self._steps))):
            row, word = self._steps[depth][row]
            ids.append(word)
            if self._attention:
                weights.append(self._attention[depth][row, : self._source_lengths[origin]])
        return BeamEntry(ids[::-1], log_prob, np.array(weights[::-1]) if weights else None)
