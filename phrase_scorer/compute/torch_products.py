"""Giving a network that is written in plain torch the faster products of `tiles`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from phrase_scorer.compute.products import Product


def is_tiled(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.dtype == torch.float32


class TiledProducts(TorchFunctionMode):
    """In this context, a network's `linear` and `addmm` by its own weights become `Product`s.

    Every architecture thus gets the faster products while being written in plain torch.
    """

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self._weights = set(map(_identity, filter(is_tiled, network.parameters())))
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
            self._products[key] = Product(weight.detach().numpy())
        flat = torch.from_numpy(self._products[key](rows.flatten(0, -2).numpy()))
        result = flat.unflatten(0, rows.shape[:-1])
        return result if added is None else result.add_(added)


def fastest_products(network: nn.Module) -> AbstractContextManager[object]:
    """The context to run a network in. Only on a CPU does it change anything."""
    is_cpu = next(network.parameters()).device.type == "cpu"
    return TiledProducts(network) if is_cpu else nullcontext()


def _identity(weight: Tensor) -> object:
    return weight.data_ptr(), weight.shape, weight.stride()
