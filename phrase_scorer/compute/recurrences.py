"""Whole sequences through the GRUs of `models.cells`, forwards and back, for training on a CPU.

Torch makes a pass over memory for each operation of a step and of its gradient, and holds the
interpreter's lock between them. Here a sequence is one call each way, and a recurrent matrix gets
its gradient from one product over all steps. Arrays are `[steps, rows, width]`.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from phrase_scorer.compute.kernels import Floats, kernel, sigmoid, tanh
from phrase_scorer.compute.tiles import as_panels, multiply
from phrase_scorer.compute.torch_products import matmul

_ONE = np.float32(1)


def _array(tensor: Tensor) -> Floats:
    return tensor.detach().contiguous().numpy()


def _weight_gradient(of_products: Floats, factors: Floats) -> Tensor:
    left, right = (torch.from_numpy(array).flatten(0, 1) for array in (of_products, factors))
    return matmul(left.T, right)


class ResetBefore(torch.autograd.Function):
    """The state after each step, from a zero state. z weights the old state."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, gates: Tensor, candidate: Tensor) -> Tensor:
        ctx.weights = _array(gates), _array(candidate)
        ctx.kept = _reset_before(_array(inputs), *map(as_panels, ctx.weights))
        return torch.from_numpy(ctx.kept[0][1:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        states, reset, values = ctx.kept
        panels = (as_panels(weight.T) for weight in ctx.weights)
        of_gates, of_new = _reset_before_backwards(_array(gradient), states, values, *panels)
        of_inputs = torch.from_numpy(np.concatenate([of_gates, of_new], -1))
        return of_inputs, _weight_gradient(of_gates, states[:-1]), _weight_gradient(of_new, reset)


@kernel
def _reset_before(inputs: Floats, gates: Floats, candidate: Floats) -> tuple[Floats, ...]:
    """The states with the first one, the reset states, and `[r, z, n]`."""
    steps, rows, size = len(inputs), inputs.shape[1], inputs.shape[2] // 3
    states = np.zeros((steps + 1, rows, size), np.float32)
    reset, values = np.empty_like(states[1:]), np.empty_like(inputs)
    no_bias = np.zeros(2 * size, np.float32)
    for step in range(steps):
        held = multiply(states[step], gates, no_bias)
        for row in range(rows):
            x, u, v, h = inputs[step, row], held[row], values[step, row], states[step, row]
            for unit in range(2 * size):
                v[unit] = sigmoid(x[unit] + u[unit])
            product = reset[step, row]
            for unit in range(size):
                product[unit] = v[unit] * h[unit]
        held = multiply(reset[step], candidate, no_bias[:size])
        for row in range(rows):
            x, u, h = inputs[step, row, 2 * size :], held[row], states[step, row]
            z, n, new = (
                values[step, row, size:],
                values[step, row, 2 * size :],
                states[step + 1, row],
            )
            for unit in range(size):
                n[unit] = tanh(x[unit] + u[unit])
                new[unit] = n[unit] + z[unit] * (h[unit] - n[unit])
    return states, reset, values


@kernel
def _reset_before_backwards(
    gradient: Floats, states: Floats, values: Floats, gates: Floats, candidate: Floats
) -> tuple[Floats, Floats]:
    """The gradients of the sums under the gates, and under the candidate."""
    steps, rows, size = gradient.shape
    of_gates, of_new = np.empty((steps, rows, 2 * size), np.float32), np.empty_like(gradient)
    carried, no_bias = np.zeros((rows, size), np.float32), np.zeros(size, np.float32)
    for step in range(steps - 1, -1, -1):
        for row in range(rows):
            parts = of_gates[step, row, size:], of_new[step, row]
            _update_backwards(
                gradient[step, row], carried[row], states[step, row], values[step, row], parts
            )
        of_reset = multiply(of_new[step], candidate, no_bias)
        for row in range(rows):
            r, h, d_r = values[step, row], states[step, row], of_gates[step, row]
            d_product, d_h = of_reset[row], carried[row]
            for unit in range(size):
                d_r[unit] = d_product[unit] * h[unit] * r[unit] * (_ONE - r[unit])
                d_h[unit] += d_product[unit] * r[unit]
        _add(carried, multiply(of_gates[step], gates, no_bias))
    return of_gates, of_new


@kernel
def _update_backwards(
    gradient: Floats, carried: Floats, h: Floats, values: Floats, parts: tuple[Floats, Floats]
) -> None:
    """Back through n + z (h - n), to the sums under z and n in `parts`, and to h in `carried`."""
    z, n, (d_z, d_n) = values[len(h) :], values[2 * len(h) :], parts
    for unit in range(len(h)):
        total = gradient[unit] + carried[unit]
        d_z[unit] = total * (h[unit] - n[unit]) * z[unit] * (_ONE - z[unit])
        d_n[unit] = total * (_ONE - z[unit]) * (_ONE - n[unit] * n[unit])
        carried[unit] = total * z[unit]


@kernel
def _add(total: Floats, more: Floats) -> None:
    """Numba's `+=` on arrays does not vectorise."""
    for row in range(len(total)):
        for unit in range(total.shape[1]):
            total[row, unit] += more[row, unit]


class ResetAfter(torch.autograd.Function):
    """The state after each step. `context` is added to U h at every step."""

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, state: Tensor, context: Tensor, weight: Tensor) -> Tensor:
        ctx.weight = _array(weight)
        ctx.kept = _reset_after(
            _array(inputs), _array(state), _array(context), as_panels(ctx.weight)
        )
        return torch.from_numpy(ctx.kept[0][1:])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        (states, covered, values), panels = ctx.kept, as_panels(ctx.weight.T)
        found = _reset_after_backwards(_array(gradient), states, covered, values, panels)
        of_inputs, of_state, of_held = map(torch.from_numpy, found)
        return of_inputs, of_state, of_held.sum(0), _weight_gradient(found[2], states[:-1])


@kernel
def _reset_after(
    inputs: Floats, state: Floats, context: Floats, weight: Floats
) -> tuple[Floats, ...]:
    """The states with the first one, what each reset gate covers, and `[r, z, n]`."""
    steps, (rows, size) = len(inputs), state.shape
    states = np.empty((steps + 1, rows, size), np.float32)
    covered, values = np.empty_like(states[1:]), np.empty_like(inputs)
    no_bias = np.zeros(3 * size, np.float32)
    for row in range(rows):
        for unit in range(size):
            states[0, row, unit] = state[row, unit]
    for step in range(steps):
        held = multiply(states[step], weight, no_bias)
        for row in range(rows):
            x, u, c, v = inputs[step, row], held[row], context[row], values[step, row]
            for unit in range(2 * size):
                v[unit] = sigmoid(x[unit] + u[unit] + c[unit])
            x, u, c, z, n = x[2 * size :], u[2 * size :], c[2 * size :], v[size:], v[2 * size :]
            h, new, under = states[step, row], states[step + 1, row], covered[step, row]
            for unit in range(size):
                under[unit] = u[unit] + c[unit]
                n[unit] = tanh(x[unit] + v[unit] * under[unit])
            for unit in range(size):
                new[unit] = n[unit] + z[unit] * (h[unit] - n[unit])
    return states, covered, values


@kernel
def _reset_after_backwards(
    gradient: Floats, states: Floats, covered: Floats, values: Floats, weight: Floats
) -> tuple[Floats, ...]:
    """The gradients of the inputs, of the first state, and of each U h + context."""
    steps, rows, size = gradient.shape
    of_inputs, of_held = np.empty_like(values), np.empty_like(values)
    carried, no_bias = np.zeros((rows, size), np.float32), np.zeros(size, np.float32)
    for step in range(steps - 1, -1, -1):
        for row in range(rows):
            d_x, d_u, r, under = (
                of_inputs[step, row],
                of_held[step, row],
                values[step, row],
                covered[step, row],
            )
            d_n, d_under = d_x[2 * size :], d_u[2 * size :]
            _update_backwards(
                gradient[step, row], carried[row], states[step, row], r, (d_x[size:], d_n)
            )
            for unit in range(size):
                d_x[unit] = d_n[unit] * under[unit] * r[unit] * (_ONE - r[unit])
                d_under[unit] = d_n[unit] * r[unit]
            for unit in range(2 * size):
                d_u[unit] = d_x[unit]
        _add(carried, multiply(of_held[step], weight, no_bias))
    return of_inputs, carried, of_held
