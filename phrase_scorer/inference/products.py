"""Multiplying by a fixed matrix on a CPU, in float32 or in int8."""

import numpy as np
import torch
from torch import Tensor

from phrase_scorer import kernels
from phrase_scorer.kernels import Floats


class Product:
    """`rows @ weight.T + bias`."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._matrix = weight.T.contiguous()
        self._bias = None if bias is None else bias.numpy()

    def __call__(self, rows: Floats) -> Floats:
        result = self._multiply(rows)
        if self._bias is not None:
            result += self._bias
        return result

    def _multiply(self, rows: Floats) -> Floats:
        return torch.mm(torch.from_numpy(rows), self._matrix).numpy()


class Int8Product(Product):
    """Each row of either factor has a scale of its own, so no result depends on its batch."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        rounded, self._scales = kernels.quantise(weight.contiguous().numpy())
        super().__init__(torch.from_numpy(rounded), bias)

    def _multiply(self, rows: Floats) -> Floats:
        rounded, scales = kernels.quantise(rows)
        sums = torch._int_mm(torch.from_numpy(rounded), self._matrix).numpy().view(np.float32)
        kernels.restore(sums, scales, self._scales)
        return sums
