"""Fixed layers on a CPU, without torch. `fast` ones multiply small integers."""

import numpy as np

from moses_bridge.core.ragged import Integers
from phrase_scorer.compute import kernels, tiles
from phrase_scorer.compute.kernels import Floats

_BLOCK_ROWS = 512  # whole panels, and few enough to stay in cache
# Sums of exponentials in this range have lost nothing to overflow or underflow in float32.
_SAFE_SUMS = (1e-25, 1e35)


def _factor(values: tiles.Factor, fast: bool, *, is_left: bool) -> tiles.Factor:
    values = tiles.rounded(np.ascontiguousarray(values), is_left) if fast else values
    if not is_left:
        return tiles.as_panels(values)
    return values if values.flags.forc else np.ascontiguousarray(values)


class Product:
    """`rows @ weight.T + bias`."""

    def __init__(self, weight: Floats, bias: Floats | None = None, fast: bool = False) -> None:
        self._panels, self._fast = _factor(weight, fast, is_left=False), fast
        self._bias = np.zeros(len(weight), np.float32) if bias is None else bias

    def __call__(self, rows: Floats) -> Floats:
        return tiles.multiply(_factor(rows, self._fast, is_left=True), self._panels, self._bias)


class OutputLayer:
    """A softmax of `features @ weight.T + bias` or, with `sigmoids`, of its log-sigmoids."""

    def __init__(
        self, weight: Floats, bias: Floats, sigmoids: bool = False, fast: bool = False
    ) -> None:
        self._factor = _factor(weight, fast, is_left=True)
        self._weight = tiles.snapped(weight) if fast else self._factor
        self._bias, self._sigmoids, self._fast = bias, sigmoids, fast

    def pick(self, features: Floats, rows: Integers, words: Integers) -> Floats:
        """The log-probability of each word in its row. Rounding leaves their sum at 1."""
        values = tiles.snapped(features) if self._fast else features
        logits = self._logits(kernels.pick(values, rows, self._weight, self._bias, words))
        return logits - self._normalisers(values)[rows]

    def _logits(self, linear: Floats) -> Floats:
        return -np.logaddexp(0, -linear) if self._sigmoids else linear

    def _normalisers(self, features: Floats) -> Floats:
        """log sum exp of each row's logits.

        Subtracting each row's maximum against overflow would take a second pass. Logits are rarely
        that large, so only the rows whose sums are out of range are computed again that way.
        """
        parts = []
        for block in np.split(features, range(_BLOCK_ROWS, len(features), _BLOCK_ROWS)):
            panels = _factor(block, self._fast, is_left=False)
            parts.append(tiles.sum_outputs(self._factor, self._bias, panels, self._sigmoids))
        sums = np.concatenate(parts)[: len(features)]
        result = np.log(sums.clip(*_SAFE_SUMS)).astype(np.float32)
        for row in np.flatnonzero(~((sums > _SAFE_SUMS[0]) & (sums < _SAFE_SUMS[1]))):
            logits = self._logits(self._weight @ features[row] + self._bias)
            result[row] = logits.max() + np.log(np.exp(logits - logits.max()).sum())
        return result
