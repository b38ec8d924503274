"""The arithmetic between matrix products on a CPU, with look-ups and gates fused into one pass.

In torch, each step of these loops is a pass over memory of its own, and together they cost more
than int8 products do. Inner loops are written so that the compiler vectorises them. Arrays are
float32 and contiguous, with one row for each hypothesis.
"""

import numpy as np
from numpy.typing import NDArray

from moses_bridge.core.compiling import Function, compiled
from moses_bridge.core.ragged import Integers

Floats = NDArray[np.float32]

_ONE, _TWO = np.float32(1), np.float32(2)
_LOG2_E = np.float32(1 / np.log(2))
_LOWEST, _HIGHEST = np.float32(-126), np.float32(126)
# 2^x on [-1/2, 1/2], interpolated at Chebyshev points: the error is below float32's rounding.
_C0, _C1, _C2, _C3, _C4, _C5 = np.polynomial.Polynomial.cast(
    np.polynomial.Chebyshev.interpolate(np.exp2, 5, domain=[-0.5, 0.5])
).coef.astype(np.float32)
_RUN = 128  # values that one comparison of their maximum can pass over
_NEGLIGIBLE = np.float32(1e-20)  # a smaller weight changes no sum, and could give slow denormals


def kernel(function: Function) -> Function:
    """Compile with the freedom to reorder sums, which vectorising them needs."""
    return compiled(function, fastmath={"contract", "reassoc", "nsz"}, error_model="numpy")


@kernel
def exp(x: np.float32) -> np.float32:
    """e^x, clamped between 2^-126 and 2^126. A call to the C library would not vectorise."""
    power = min(max(x * _LOG2_E, _LOWEST), _HIGHEST)
    whole = np.rint(power)
    f = power - whole
    scale = np.int32((np.int32(whole) + 127) << 23).view(np.float32)
    return scale * (_C0 + f * (_C1 + f * (_C2 + f * (_C3 + f * (_C4 + f * _C5)))))


@kernel
def sigmoid(x: np.float32) -> np.float32:
    return _ONE / (_ONE + exp(-x))


@kernel
def tanh(x: np.float32) -> np.float32:
    return _TWO * sigmoid(_TWO * x) - _ONE


@kernel
def pick(features: Floats, rows: Integers, weight: Floats, bias: Floats, words: Integers) -> Floats:
    """`(features @ weight.T + bias)[rows, words]`."""
    logits = np.empty(len(rows), np.float32)
    for index in range(len(rows)):
        left, right, total = features[rows[index]], weight[words[index]], bias[words[index]]
        for unit in range(len(left)):
            total += left[unit] * right[unit]
        logits[index] = total
    return logits


@kernel
def pick_in_class(
    size: int, features: Floats, rows: Integers, weight: Floats, bias: Floats, words: Integers
) -> Floats:
    """Like `pick`, but log-probabilities in a softmax over the word's own run of `size` words."""
    result, scratch = np.empty(len(rows), np.float32), np.empty(size, np.float32)
    for index in range(len(rows)):
        left, first = features[rows[index]], words[index] // size * size
        logits, peak = scratch[: min(size, len(bias) - first)], np.float32(-np.inf)
        for member in range(len(logits)):
            right, total = weight[first + member], bias[first + member]
            for unit in range(len(left)):
                total += left[unit] * right[unit]
            logits[member], peak = total, max(peak, total)
        total = np.float32(0)
        for member in range(len(logits)):
            total += exp(logits[member] - peak)
        result[index] = logits[words[index] - first] - peak - np.log(total)
    return result


@kernel
def log_softmax(logits: Floats) -> Floats:
    """Of each row, in place."""
    for row in range(len(logits)):
        line, total = logits[row], np.float32(0)
        peak = _largest(line)
        for word in range(len(line)):
            total += exp(line[word] - peak)
        shift = peak + np.log(total)
        for word in range(len(line)):
            line[word] -= shift
    return logits


@kernel
def _largest(values: Floats) -> np.float32:
    """Flipping a negative number's bits orders floats as integers, whose maximum vectorises."""
    best = np.int32(-(2**31))
    for index in range(len(values)):
        bits = np.float32(values[index]).view(np.int32)
        best = max(best, np.int32(bits ^ (bits >> 31 & 0x7FFFFFFF)))
    return np.int32(best ^ (best >> 31 & 0x7FFFFFFF)).view(np.float32)


@kernel
def best_in_rows(values: Floats, count: int) -> NDArray[np.int64]:
    """The columns of each row's `count` largest values, largest first."""
    result, kept = np.zeros((len(values), count), np.int64), np.empty(count, np.float32)
    for row in range(len(values)):
        columns, filled = result[row], 0
        for start in range(0, values.shape[1], _RUN):
            run = values[row, start : start + _RUN]
            if filled == count and _largest(run) <= kept[-1]:
                continue
            for offset in range(len(run)):
                if filled < count or run[offset] > kept[-1]:
                    place, filled = min(filled, count - 1), min(filled + 1, count)
                    while place and kept[place - 1] < run[offset]:
                        kept[place], columns[place] = kept[place - 1], columns[place - 1]
                        place -= 1
                    kept[place], columns[place] = run[offset], start + offset
    return result


@kernel
def normalised(rows: Floats, weight: Floats, bias: Floats) -> Floats:
    """Layer normalisation, as in torch."""
    result, share = np.empty(rows.shape, np.float32), _ONE / np.float32(len(bias))
    for row in range(len(rows)):
        line, mean, variance = rows[row], np.float32(0), np.float32(0)
        for unit in range(len(line)):
            mean += line[unit] * share
        for unit in range(len(line)):
            variance += (line[unit] - mean) * (line[unit] - mean) * share
        scale = _ONE / np.sqrt(variance + np.float32(1e-5))
        for unit in range(len(line)):
            result[row, unit] = (line[unit] - mean) * scale * weight[unit] + bias[unit]
    return result


@kernel
def reset_states(
    inputs: Floats, words: Integers, gates: Floats, states: Floats, parents: Integers
) -> Floats:
    """r * h of a `ResetBeforeGRU`. Row i reads `words[i]` in the state `parents[i]`."""
    size = states.shape[1]
    result = np.empty((len(words), size), np.float32)
    for row in range(len(words)):
        x, g, h = inputs[words[row]], gates[parents[row]], states[parents[row]]
        for unit in range(size):
            result[row, unit] = sigmoid(x[unit] + g[unit]) * h[unit]
    return result


@kernel
def finish_reset_before(
    inputs: Floats,
    words: Integers,
    gates: Floats,
    states: Floats,
    parents: Integers,
    candidates: Floats,
) -> None:
    """Replace `candidates`, U (r * h), by the new states. z weights the old state."""
    size = states.shape[1]
    for row in range(len(words)):
        x_z, x_n = inputs[words[row], size:], inputs[words[row], 2 * size :]
        g_z, h, candidate = gates[parents[row], size:], states[parents[row]], candidates[row]
        for unit in range(size):
            new = tanh(x_n[unit] + candidate[unit])
            candidate[unit] = new + sigmoid(x_z[unit] + g_z[unit]) * (h[unit] - new)


@kernel
def step_reset_after(
    inputs: Floats,
    words: Integers,
    held: Floats,
    states: Floats,
    parents: Integers,
    context: Floats,
    origins: Integers,
) -> Floats:
    """The new states of a `ResetAfterGRU`. `held` is U h, and `context` has a row per source."""
    size = states.shape[1]
    result = np.empty((len(words), size), np.float32)
    for row in range(len(words)):
        x, u, c = inputs[words[row]], held[parents[row]], context[origins[row]]
        x_z, u_z, c_z = x[size:], u[size:], c[size:]
        x_n, u_n, c_n = x[2 * size :], u[2 * size :], c[2 * size :]
        h, state = states[parents[row]], result[row]
        for unit in range(size):
            reset = sigmoid(x[unit] + u[unit] + c[unit])
            new = tanh(x_n[unit] + reset * (u_n[unit] + c_n[unit]))
            state[unit] = new + sigmoid(x_z[unit] + u_z[unit] + c_z[unit]) * (h[unit] - new)
    return result


@kernel
def maxout_of_sum(
    units: Floats, by_word: Floats, words: Integers, by_source: Floats, origins: Integers
) -> Floats:
    """`maxout(units + by_word[words] + by_source[origins])`."""
    result = np.empty((len(units), units.shape[1] // 2), np.float32)
    for row in range(len(units)):
        a, b, c, maxima = units[row], by_word[words[row]], by_source[origins[row]], result[row]
        for unit in range(len(maxima)):
            i, j = 2 * unit, 2 * unit + 1
            maxima[unit] = max(a[i] + b[i] + c[i], a[j] + b[j] + c[j])
    return result


@kernel
def attend(
    keys: Floats,
    lengths: Integers,
    origins: Integers,
    queries: Floats,
    vector: Floats,
    prior: Floats,
) -> Floats:
    """Each row's softmax over its source's words of `prior + sigmoid(key + query) @ vector`."""
    result = np.zeros((len(origins), keys.shape[1]), np.float32)
    for row in range(len(origins)):
        query, weights = queries[row], result[row, : lengths[origins[row]]]
        peak, total = np.float32(-np.inf), np.float32(0)
        for word in range(len(weights)):
            key, energy = keys[origins[row], word], prior[row, word]
            for unit in range(len(vector)):
                energy += sigmoid(key[unit] + query[unit]) * vector[unit]
            weights[word], peak = energy, max(peak, energy)
        for word in range(len(weights)):
            weights[word] = exp(weights[word] - peak)
            total += weights[word]
        for word in range(len(weights)):
            weights[word] /= total
    return result


@kernel
def weighted_sums(values: Floats, origins: Integers, weights: Floats) -> Floats:
    """`weights[row] @ values[origins[row]]` for each row."""
    result = np.zeros((len(origins), values.shape[2]), np.float32)
    for row in range(len(origins)):
        total = result[row]
        for word in range(weights.shape[1]):
            value, weight = values[origins[row], word], weights[row, word]
            if weight > _NEGLIGIBLE:
                for unit in range(len(total)):
                    total[unit] += weight * value[unit]
    return result
