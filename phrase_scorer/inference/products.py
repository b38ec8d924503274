"""Multiplying by a fixed matrix on a CPU, in float32 or in int8."""

import numpy as np
import torch
from torch import Tensor

from phrase_scorer import kernels
from phrase_scorer.kernels import Floats


class Product:
    """`rows @ weight.T`."""

    def __init__(self, weight: Tensor) -> None:
        self._matrix = weight.T.contiguous()

    def __call__(self, rows: Floats) -> Floats:
        return torch.mm(torch.from_numpy(rows), self._matrix).numpy()


class Int8Product(Product):
    """Each row of either factor has a scale of its own, so no result depends on its batch."""

    def __init__(self, weight: Tensor) -> None:
        rounded, self._scales = kernels.quantise(weight.contiguous().numpy())
        super().__init__(torch.from_numpy(rounded))

    def __call__(self, rows: Floats) -> Floats:
        rounded, scales = kernels.quantise(rows)
        sums = torch._int_mm(torch.from_numpy(rounded), self._matrix).numpy().view(np.float32)
        kernels.restore(sums, scales, self._scales)
        return sums
