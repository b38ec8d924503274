"""Matrix products in float32 on a CPU, a few rows and columns at a time in vector registers.

Torch's BLAS reaches half of what some processors can do, and any library writes
out every logit only for the softmax to read it back. Here each tile is summed while in cache.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from phrase_scorer.compute.kernels import Floats, exp, kernel, sigmoid

# A tile's sums must fit in registers: 24 of AVX-512's 32, or 12 of AVX2's 16. That depends on the
# processor that numba compiles for, which need not be this one.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
_HEIGHT, _WIDTH = 6, 64 if "+avx512f" in _FEATURES else 16
_BLOCK = 16 * _HEIGHT  # rows that stay in cache while they are multiplied by every panel


def accepts(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


def as_panels(matrix: Tensor) -> Floats:
    """`matrix.T`, cut into `[panels, depth, _WIDTH]` and padded with zeros."""
    padded = torch.nn.functional.pad(matrix.detach(), (0, 0, 0, -len(matrix) % _WIDTH))
    return padded.unflatten(0, (-1, _WIDTH)).transpose(1, 2).contiguous().numpy()


def _emit_tile(context: Any, code: ir.IRBuilder, signature: Any, values: list[Any]) -> None:
    left, panel, tile = (
        context.make_array(kind)(context, code, value)
        for kind, value in zip(signature.args, values, strict=True)
    )
    height, depth = cgutils.unpack_tuple(code, left.shape)
    number, vector = depth.type, ir.VectorType(ir.FloatType(), _WIDTH)
    rows = []
    for row in map(number, range(_HEIGHT)):
        existing = code.select(code.icmp_signed("<", row, height), row, number(0))
        rows.append(code.gep(left.data, [code.mul(existing, depth)]))

    def line(array: Any, row: ir.Value) -> ir.Value:
        start = code.gep(array.data, [code.mul(row, number(_WIDTH))])
        return code.bitcast(start, vector.as_pointer())

    sums = [cgutils.alloca_once_value(code, vector(None)) for _ in rows]
    with cgutils.for_range(code, depth) as loop:
        right = code.load(line(panel, loop.index), align=4)
        for start, total in zip(rows, sums, strict=True):
            factor = code.load(code.gep(start, [loop.index]))
            first = code.insert_element(vector(None), factor, number(0))
            spread = code.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), _WIDTH)(None))
            term = code.fmul(spread, right, flags=["contract"])
            code.store(code.fadd(code.load(total), term, flags=["contract"]), total)
    for row, total in enumerate(sums):
        code.store(code.load(total), line(tile, number(row)), align=4)


@intrinsic
def _multiply_tile(typing: Any, left: Any, panel: Any, tile: Any) -> Any:
    """`tile[:len(left)] = left[:_HEIGHT] @ panel`. Numba alone would keep the sums in memory."""
    if left == panel == tile == types.float32[:, ::1]:
        return types.void(left, panel, tile), _emit_tile
    return None


@kernel
def _check_depth(rows: Floats, panels: Floats) -> None:
    if panels.shape[1:] != (rows.shape[1], _WIDTH):
        raise ValueError("the factors of a product do not fit")


@kernel
def multiply(rows: Floats, panels: Floats, bias: Floats) -> Floats:
    """`rows @ matrix.T + bias`, given `as_panels(matrix)`. No row's result depends on another."""
    _check_depth(rows, panels)
    result = np.empty((len(rows), len(bias)), np.float32)
    tile = np.empty((_HEIGHT, _WIDTH), np.float32)
    for block in range(0, len(rows), _BLOCK):
        for panel in range(len(panels)):
            start = panel * _WIDTH
            shifts = bias[start : start + _WIDTH]
            for first in range(block, min(block + _BLOCK, len(rows)), _HEIGHT):
                _multiply_tile(rows[first:], panels[panel], tile)
                for row in range(min(_HEIGHT, len(rows) - first)):
                    outputs, sums = result[first + row, start:], tile[row]
                    for column in range(len(shifts)):
                        outputs[column] = sums[column] + shifts[column]
    return result


@kernel
def sum_outputs(
    weight: Floats, bias: Floats, panels: Floats, sigmoids: bool
) -> NDArray[np.float64]:
    """`exp(rows @ weight.T + bias).sum(1)`, or the same with sigmoids, given `as_panels(rows)`.

    The result includes the padding rows. One float32 sum over a whole vocabulary would lose its
    many small terms, so each block of words is summed separately.
    """
    _check_depth(weight, panels)
    sums = np.zeros((len(panels), _WIDTH))
    tile, partial = np.empty((_HEIGHT, _WIDTH), np.float32), np.empty(_WIDTH, np.float32)
    for block in range(0, len(weight), _BLOCK):
        for panel in range(len(panels)):
            partial[:] = 0
            for first in range(block, min(block + _BLOCK, len(weight)), _HEIGHT):
                _multiply_tile(weight[first:], panels[panel], tile)
                for word in range(min(_HEIGHT, len(weight) - first)):
                    logits, shift = tile[word], bias[first + word]
                    if sigmoids:
                        for row in range(len(logits)):
                            partial[row] += sigmoid(logits[row] + shift)
                    else:
                        for row in range(len(logits)):
                            partial[row] += exp(logits[row] + shift)
            for row in range(_WIDTH):
                sums[panel, row] += partial[row]
    return sums.ravel()
