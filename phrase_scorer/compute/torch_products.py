"""Giving a network that is written in plain torch the faster products of `tiles`."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from phrase_scorer.compute.devices import has_slow_blas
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
        result = self._product(rows.flatten(0, -2), weight, key).unflatten(0, rows.shape[:-1])
        return result if added is None else result.add_(added)

    def _product(self, rows: Tensor, weight: Tensor, key: object) -> Tensor:
        if key not in self._products:
            self._products[key] = Product(weight.detach().numpy())
        if torch.is_grad_enabled():
            return _TrainedProduct.apply(rows, weight, self._products[key])
        return torch.from_numpy(self._products[key](rows.numpy()))


class _TrainedProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, product: Product) -> Tensor:
        ctx.save_for_backward(rows, weight)
        return torch.from_numpy(product(rows.detach().numpy()))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = ctx.saved_tensors
        of_rows = matmul(gradient, weight) if ctx.needs_input_grad[0] else None
        return of_rows, matmul(gradient.T, rows) if ctx.needs_input_grad[1] else None, None


def trains_compiled(tensor: Tensor) -> bool:
    """Our kernels use one thread, so they cannot stand in for several of torch's."""
    return is_tiled(tensor) and torch.get_num_threads() == 1


def trains_with_tiles(tensor: Tensor) -> bool:
    """In training, a factor is cut anew for each product, so tiles beat only a slow BLAS."""
    return trains_compiled(tensor) and has_slow_blas()


def matmul(left: Tensor, right: Tensor, bias: Tensor | None = None) -> Tensor:
    """`left @ right + bias` in training, where no gradient is wanted."""
    if not trains_with_tiles(left):
        return left @ right if bias is None else torch.addmm(bias, left, right)
    product = Product(right.detach().numpy().T, None if bias is None else bias.detach().numpy())
    return torch.from_numpy(product(left.detach().numpy()))


def fastest_products(network: nn.Module) -> AbstractContextManager[object]:
    """The context to run a network in. Only on a CPU does it change anything."""
    is_cpu = next(network.parameters()).device.type == "cpu"
    return TiledProducts(network) if is_cpu else nullcontext()


def _identity(weight: Tensor) -> object:
    return weight.data_ptr(), weight.shape, weight.stride()
