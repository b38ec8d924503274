"""Matrix products on a CPU, a few rows and columns at a time in vector registers.

Torch's BLAS reaches half of what some processors can do, and any library writes
out every logit only for the softmax to read it back. Here each tile is summed while in cache.
Both factors are float32, or both are `rounded`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic
from numpy.typing import NDArray

from phrase_scorer.compute.kernels import Floats, exp, kernel, sigmoid

Factor = NDArray[Any]

# A tile's sums must fit in registers: 24 of AVX-512's 32, or 12 of AVX2's 16. That depends on the
# processor that numba compiles for, which need not be this one.
_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
_HEIGHT, _WIDTH = 6, 64 if "+avx512f" in _FEATURES else 16
_BLOCK = 16 * _HEIGHT  # rows that stay in cache while they are multiplied by every panel

# One instruction of VNNI multiplies four pairs of bytes in each lane, the left ones without a sign.
# Without it, bytes are no faster than pairs of 16 bits, whose sums cannot saturate.
_HAS_VNNI = "+avx512vnni" in _FEATURES
_SMALL: Any = np.int8 if _HAS_VNNI else np.int16
_PER_LANE, _LARGEST = 4 // np.dtype(_SMALL).itemsize, np.iinfo(_SMALL).max
_LEFT_OFFSET = 128 if _HAS_VNNI else 0
_SCALE, _CORRECTION, _FIRST_LANE = range(3)  # the columns of a `rounded` row

_INT32 = ir.IntType(32)
_INTEGERS, _FLOATS = ir.VectorType(_INT32, _WIDTH), ir.VectorType(ir.FloatType(), _WIDTH)


def as_panels(matrix: Factor) -> Factor:
    """`matrix.T`, cut into `[panels, depth, _WIDTH]` and padded with zeros."""
    panels = np.empty((-(-len(matrix) // _WIDTH), matrix.shape[1], _WIDTH), matrix.dtype)
    panels[-1:] = 0
    if matrix.flags.f_contiguous:
        _cut_into_panels(matrix.T, panels)
    else:
        _transpose_into_panels(np.ascontiguousarray(matrix), panels)
    return panels


@kernel
def _cut_into_panels(matrix: Factor, panels: Factor) -> None:
    for unit in range(len(matrix)):
        for panel in range(len(panels)):
            values, line = matrix[unit, panel * _WIDTH : (panel + 1) * _WIDTH], panels[panel, unit]
            for column in range(len(values)):
                line[column] = values[column]


@kernel
def _transpose_into_panels(matrix: Factor, panels: Factor) -> None:
    for row in range(len(matrix)):
        panel, column = panels[row // _WIDTH], row % _WIDTH
        for unit in range(matrix.shape[1]):
            panel[unit, column] = matrix[row, unit]


@kernel
def _step(line: Floats) -> np.float32:
    """The distance between the values that a row is rounded to. No product's sum can overflow."""
    bits = np.int32(1 << 23)
    for unit in range(len(line)):  # magnitudes are ordered as their bits, which vectorises
        bits = max(bits, np.int32(np.float32(line[unit]).view(np.int32) & 0x7FFFFFFF))
    largest = max(np.int32(bits).view(np.float32), np.float32(1e-30))
    return largest / np.float32(min(_LARGEST, int(np.sqrt(2**31 / len(line))) - 1))


@kernel
def rounded(values: Floats, is_left: bool) -> NDArray[np.int32]:
    """A factor of small integers. Each row has its own scale, so no row depends on another."""
    lanes = (values.shape[1] + _PER_LANE - 1) // _PER_LANE
    result = np.zeros((len(values), _FIRST_LANE + lanes), np.int32)
    small, offset = result.view(_SMALL), np.int32(_LEFT_OFFSET * is_left)
    for row in range(len(values)):
        line, numbers, total = values[row], small[row, _FIRST_LANE * _PER_LANE :], np.int32(0)
        step = np.float32(_step(line))
        factor = np.float32(1) / step
        for unit in range(len(line)):
            number = np.int32(np.rint(line[unit] * factor))
            numbers[unit], total = number + offset, np.int32(total + number)
        result[row, _SCALE], result[row, _CORRECTION] = step.view(np.int32), -_LEFT_OFFSET * total
    return result


@kernel
def snapped(values: Floats) -> Floats:
    """The numbers that `rounded` stands for."""
    result = np.empty(values.shape, np.float32)
    for row in range(len(values)):
        line, step = values[row], _step(values[row])
        factor = np.float32(1) / step
        for unit in range(len(line)):
            result[row, unit] = np.rint(line[unit] * factor) * step
    return result


def _lanes(code: ir.IRBuilder, first: ir.Value, second: ir.Value, chosen: range) -> ir.Value:
    return code.shuffle_vector(first, second, ir.VectorType(_INT32, len(chosen))(list(chosen)))


def _add_float_products(code: ir.IRBuilder, total: Any, left: Any, right: Any) -> ir.Value:
    return code.fadd(total, code.fmul(left, right, flags=["contract"]), flags=["contract"])


def _add_int16_products(code: ir.IRBuilder, total: Any, left: Any, right: Any) -> ir.Value:
    """LLVM turns this pattern into `pmaddwd`."""
    narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * _WIDTH) for bits in (16, 32))
    terms = code.mul(*(code.sext(code.bitcast(side, narrow), wide) for side in (left, right)))
    even, odd = (_lanes(code, terms, terms, range(first, 2 * _WIDTH, 2)) for first in (0, 1))
    return code.add(total, code.add(even, odd))


def _add_int8_products(code: ir.IRBuilder, total: Any, left: Any, right: Any) -> ir.Value:
    register = ir.VectorType(_INT32, 16)
    kind, name = ir.FunctionType(register, [register] * 3), "llvm.x86.avx512.vpdpbusd.512"
    instruction = cgutils.get_or_insert_function(code.module, kind, name)
    sums = [
        code.call(instruction, [_lanes(code, v, v, range(n, n + 16)) for v in (total, left, right)])
        for n in range(0, _WIDTH, 16)
    ]
    halves = _lanes(code, sums[0], sums[1], range(32)), _lanes(code, sums[2], sums[3], range(32))
    return _lanes(code, *halves, range(64))


def _emit_tile(context: Any, code: ir.IRBuilder, signature: Any, values: list[Any]) -> None:
    left, panel, tile = (
        context.make_array(kind)(context, code, value)
        for kind, value in zip(signature.args, values, strict=True)
    )
    height, depth = cgutils.unpack_tuple(code, left.shape)
    number, is_rounded = depth.type, signature.args[0].dtype == types.int32
    vector, add_products = _FLOATS, _add_float_products
    if is_rounded:
        vector, add_products = _INTEGERS, _add_int8_products if _HAS_VNNI else _add_int16_products
    size = number(4)
    row_step, step = (code.sdiv(n, size) for n in cgutils.unpack_tuple(code, left.strides))
    step = number(1) if signature.args[0].layout == "C" else step
    rows = []
    for row in map(number, range(_HEIGHT)):
        existing = code.select(code.icmp_signed("<", row, height), row, number(0))
        rows.append(code.gep(left.data, [code.mul(existing, row_step)]))

    def line(array: Any, row: ir.Value, kind: ir.Type = vector) -> ir.Value:
        start = code.gep(array.data, [code.mul(row, number(_WIDTH))])
        return code.bitcast(start, kind.as_pointer())

    def spread(start: ir.Value, column: ir.Value) -> ir.Value:
        value = code.load(code.gep(start, [code.mul(column, step)]))
        first = code.insert_element(vector(None), value, number(0))
        return code.shuffle_vector(first, first, _INTEGERS(None))

    initial = code.load(line(panel, number(_CORRECTION)), align=4) if is_rounded else vector(None)
    sums = [cgutils.alloca_once_value(code, initial) for _ in rows]
    with cgutils.for_range(code, depth, start=number(_FIRST_LANE * is_rounded)) as loop:
        right = code.load(line(panel, loop.index), align=4)
        for start, total in zip(rows, sums, strict=True):
            code.store(
                add_products(code, code.load(total), spread(start, loop.index), right), total
            )
    for row, (start, total) in enumerate(zip(rows, sums, strict=True)):
        result = code.load(total)
        if is_rounded:
            scales = spread(start, number(_SCALE)), code.load(line(panel, number(_SCALE)), align=4)
            result = code.sitofp(result, _FLOATS)
            for scale in scales:
                result = code.fmul(result, code.bitcast(scale, _FLOATS))
        code.store(result, line(tile, number(row), _FLOATS), align=4)


@intrinsic
def _multiply_tile(typing: Any, left: Any, panel: Any, tile: Any) -> Any:
    """`tile[:len(left)] = left[:_HEIGHT] @ panel`. Numba alone would keep the sums in memory."""
    floats = types.float32[:, ::1]
    if panel in (floats, types.int32[:, ::1]) and left.dtype == panel.dtype and tile == floats:
        return types.void(left, panel, tile), _emit_tile
    return None


@kernel
def _check_depth(rows: Factor, panels: Factor) -> None:
    if panels.shape[1:] != (rows.shape[1], _WIDTH):
        raise ValueError("the factors of a product do not fit")


@kernel
def multiply(rows: Factor, panels: Factor, bias: Floats) -> Floats:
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
    weight: Factor, bias: Floats, panels: Factor, sigmoids: bool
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
