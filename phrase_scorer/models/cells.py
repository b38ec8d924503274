"""Recurrent cells. Each takes its input already multiplied by the input matrix.

Sequences here have time first, `[length, rows, width]`, and padding always trails: a backward pass
reverses each row within its own length, so no step needs a mask.
"""

import torch
from torch import Tensor, nn

from phrase_scorer.compute.recurrences import ResetAfter, ResetBefore
from phrase_scorer.compute.torch_products import trains_compiled


class ResetBeforeGRU(nn.Module):
    """n = tanh(x_n + U (r * h)): Cho's encoder, and all of Bahdanau's cells.

    Inputs are `[x_r, x_z, x_n]`. In Cho z weights the old state, in Bahdanau the new.
    """

    def __init__(self, hidden: int, *, z_weights_new: bool) -> None:
        super().__init__()
        self.hidden = hidden
        self.recurrent_gates = nn.Parameter(torch.zeros(2 * hidden, hidden))
        self.recurrent_candidate = nn.Parameter(torch.zeros(hidden, hidden))
        self.z_weights_new = z_weights_new

    def forward(self, inputs: Tensor, state: Tensor) -> Tensor:
        gates, candidate = inputs.split(2 * self.hidden, -1)
        reset, update = torch.addmm(gates, state, self.recurrent_gates.T).sigmoid_().chunk(2, -1)
        new = torch.addmm(candidate, reset * state, self.recurrent_candidate.T).tanh_()
        return state.lerp(new, update) if self.z_weights_new else new.lerp(state, update)

    def run(self, inputs: Tensor) -> Tensor:
        """The state after each step, starting from a zero state."""
        if self.training and trains_compiled(inputs) and not self.z_weights_new:
            return ResetBefore.apply(inputs, self.recurrent_gates, self.recurrent_candidate)
        states = [inputs.new_zeros(inputs.shape[1], self.hidden)]
        for step in inputs.unbind():
            states.append(self(step, states[-1]))
        return torch.stack(states[1:])


class ResetAfterGRU(nn.Module):
    """n = tanh(x_n + r * (U h + c_n)): Cho's decoder, whose reset gate covers the context too."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.recurrent = nn.Parameter(torch.zeros(3 * hidden, hidden))

    def forward(self, inputs: Tensor, state: Tensor, context: Tensor) -> Tensor:
        gates, candidate = inputs.split(2 * self.hidden, -1)
        held = torch.addmm(context, state, self.recurrent.T)
        held_gates, held_candidate = held.split(2 * self.hidden, -1)
        reset, update = (gates + held_gates).sigmoid_().chunk(2, -1)
        return torch.addcmul(candidate, reset, held_candidate).tanh_().lerp(state, update)

    def run(self, inputs: Tensor, state: Tensor, context: Tensor) -> Tensor:
        """The state after each step."""
        if self.training and trains_compiled(inputs):
            return ResetAfter.apply(inputs, state, context, self.recurrent)
        return torch.stack([state := self(step, state, context) for step in inputs.unbind()])


class PeepholeLSTM(nn.Module):
    """Graves's LSTM, as in Zhou et al. 2016, section 3.1. Inputs are `[z, in, forget, out]`."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.hidden = hidden
        self.recurrent = nn.Parameter(torch.zeros(4 * hidden, hidden))
        self.peephole_in = nn.Parameter(torch.zeros(hidden))
        self.peephole_forget = nn.Parameter(torch.zeros(hidden))
        self.peephole_out = nn.Parameter(torch.zeros(hidden))
        self.forget_bias = nn.Parameter(torch.zeros(hidden))

    def forward(self, inputs: Tensor, output: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        new, enter, forget, leave = torch.addmm(inputs, output, self.recurrent.T).chunk(4, -1)
        enter = torch.addcmul(enter, self.peephole_in, cell).sigmoid_()
        forget = torch.addcmul(forget + self.forget_bias, self.peephole_forget, cell).sigmoid_()
        cell = torch.addcmul(forget * cell, enter, new.contiguous().tanh())
        return cell.tanh() * torch.addcmul(leave, self.peephole_out, cell).sigmoid_(), cell

    def run(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The output and the cell state after each step, starting from zeros."""
        output = cell = inputs.new_zeros(inputs.shape[1], self.hidden)
        outputs, cells = [], []
        for step in inputs.unbind():
            output, cell = self(step, output, cell)
            outputs.append(output)
            cells.append(cell)
        return torch.stack(outputs), torch.stack(cells)


def reverse(sequence: Tensor, lengths: Tensor) -> Tensor:
    """Reverse the first `lengths` steps of each row, leaving the rest in place."""
    steps = torch.arange(len(sequence), device=lengths.device)[:, None]
    return _take(sequence, torch.where(steps < lengths, lengths - 1 - steps, steps))


def last(sequence: Tensor, lengths: Tensor) -> Tensor:
    """Each row's last real step, `[rows, width]`."""
    return _take(sequence, lengths - 1)


def _take(sequence: Tensor, steps: Tensor) -> Tensor:
    """`sequence[steps, row]` through `index_select`, whose gradient is fast and repeatable."""
    rows = sequence.shape[1]
    flat = steps * rows + torch.arange(rows, device=steps.device)
    return sequence.flatten(0, 1).index_select(0, flat.flatten()).unflatten(0, steps.shape)
