"""Multiplying by a fixed matrix on a CPU, in float32 or in int8."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from phrase_scorer.compute import kernels, tiles
from phrase_scorer.compute.kernels import Floats


class Product:
    """`rows @ weight.T + bias`."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        self._panels = tiles.as_panels(weight)
        self._bias = _or_zeros(bias, weight)

    def __call__(self, rows: Floats) -> Floats:
        return tiles.multiply(np.ascontiguousarray(rows), self._panels, self._bias)


class Int8Product:
    """`Product` in int8. Every row has its own scale, so results do not depend on batching."""

    def __init__(self, weight: Tensor, bias: Tensor | None = None) -> None:
        rounded, self._scales = kernels.quantise(weight.detach().contiguous().numpy())
        self._matrix = torch.from_numpy(rounded).T.contiguous()
        self._bias = _or_zeros(bias, weight)

    def __call__(self, rows: Floats) -> Floats:
        rounded, scales = kernels.quantise(rows)
        sums = torch._int_mm(torch.from_numpy(rounded), self._matrix).numpy().view(np.float32)
        kernels.restore(sums, scales, self._scales, self._bias)
        return sums


class TiledProducts(TorchFunctionMode):
    """In this context, a network's `linear` and `addmm` by its own weights become `Product`s.

    Every architecture thus gets the faster products while being written in plain torch.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self._weights = set(map(_identity, filter(tiles.accepts, network.parameters())))
        self._products: dict[object, Product] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is nn.functional.linear and len(args) == 3:
            rows, weight, added = args
        elif func is torch.addmm and not kwargs:
            added, rows, weight = args[0], args[1], args[2].T
        else:
            return func(*args, **(kwargs or {}))
        if (key := _identity(weight)) not in self._weights:
            return func(*args)
        if key not in self._products:
            self._products[key] = Product(weight)
        flat = torch.from_numpy(self._products[key](rows.flatten(0, -2).numpy()))
        result = flat.unflatten(0, rows.shape[:-1])
        return result if added is None else result.add_(added)


def fastest_products(network: nn.Module) -> AbstractContextManager[object]:
    """The context to run a network in. Only on a CPU does it change anything."""
    is_cpu = next(network.parameters()).device.type == "cpu"
    return TiledProducts(network) if is_cpu else nullcontext()


def _identity(weight: Tensor) -> object:
    return weight.data_ptr(), weight.shape, weight.stride()


def _or_zeros(bias: Tensor | None, weight: Tensor) -> Floats:
    return np.zeros(len(weight), np.float32) if bias is None else bias.detach().numpy()
