"""A pretended GPU. Its tensors live on the CPU, but say `cuda:0` and fail where CUDA's would.

It finds mixed devices, NumPy arrays of device tensors, and generators of the wrong device. It says
nothing about CUDA's kernels, their rounding or their speed.
"""

import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

GPU = torch.device("cuda", 0)
_ANSWERS = {"device": GPU, "is_cuda": True, "is_cpu": False}
_MAY_MIX = {"copy_", "data", "_has_compatible_shallow_copy_type", "view_as", "expand_as"}
_TAKE_NO_SCALARS = {"cat", "stack", "grad"}
_Generator = torch.Generator


class _Memory(SimpleNamespace):
    """`largest` is the most bytes that one new tensor may have; `refusals` counts larger ones."""


class _AnyGenerator(_Generator):
    def __new__(cls, device="cpu"):
        generator = super().__new__(cls)
        generator.is_cuda = torch.device(device).type == "cuda"
        return generator

    def __init__(self, device="cpu"):
        pass


def _tensors(value):
    if isinstance(value, Tensor):
        return [value]
    if isinstance(value, list | tuple):
        return [tensor for part in value for tensor in _tensors(part)]
    return []


def _is_on_gpu(tensor):
    """The mark is on the storage, so views and parameters share it."""
    return not tensor.is_sparse and getattr(tensor.untyped_storage(), "on_gpu", False)


class _Mode(TorchFunctionMode):
    def __init__(self, memory):
        super().__init__()
        self._memory = memory

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name in ("__get__", "__set__"):
            name = function.__self__.__name__
        if name in _ANSWERS and args and isinstance(args[0], Tensor) and _is_on_gpu(args[0]):
            return _ANSWERS[name]
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._move(name, *args, **kwargs)
        inputs = _tensors([args, list(kwargs.values())])
        on_gpu = any(map(_is_on_gpu, inputs))
        if on_gpu and name not in _MAY_MIX:
            _check_inputs(name, args, inputs)
        if kwargs.get("device") is not None:
            on_gpu = torch.device(kwargs["device"]).type == "cuda"
            kwargs["device"] = "cpu" if on_gpu else kwargs["device"]
        generator = kwargs.get("generator")
        if generator is not None and getattr(generator, "is_cuda", False) != on_gpu:
            raise RuntimeError(f"{name}: the generator is on another device")
        result = function(*args, **kwargs)
        if on_gpu and name not in _MAY_MIX:
            self._allocate(result)
        return result

    def _move(self, name, tensor, *args, **kwargs):
        device, dtype = torch.device(name) if name in ("cpu", "cuda") else None, None
        if name in ("to", "type_as"):
            device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
            device = GPU if args and any(map(_is_on_gpu, _tensors(args[0]))) else device
        on_gpu = device.type == "cuda" if device else _is_on_gpu(tensor)
        result = tensor.to(dtype=dtype, copy=on_gpu != _is_on_gpu(tensor))
        if on_gpu:
            self._allocate(result)
        return result

    def _allocate(self, result):
        for tensor in _tensors(result):
            if not _is_on_gpu(tensor) and tensor.nbytes > self._memory.largest:
                self._memory.refusals += 1
                raise torch.OutOfMemoryError
            tensor.untyped_storage().on_gpu = True


def _check_inputs(name, args, inputs):
    if name in ("numpy", "__array__"):
        raise TypeError("can't convert a cuda:0 tensor to numpy")
    if name in ("__getitem__", "__setitem__"):  # the indexes may be on the CPU
        inputs = _tensors([args[0], args[2:]])
    is_in_place = name.endswith("_") and not name.endswith("__")
    for tensor in inputs:
        is_written = tensor is inputs[0] and (is_in_place or name.startswith("__i"))
        is_scalar = tensor.dim() == 0 and name not in _TAKE_NO_SCALARS and not is_written
        if not (_is_on_gpu(tensor) or is_scalar):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")


@contextmanager
def pretended_gpu(total=16 << 30):
    """Let this thread, and those that it starts, use `cuda`. Yields the GPU's memory."""
    memory = _Memory(total_memory=total, largest=total, refusals=0)
    run = threading.Thread.run

    def run_in_mode(thread):
        with _Mode(memory):
            run(thread)

    with pytest.MonkeyPatch.context() as patch, _Mode(memory):
        patch.setattr(threading.Thread, "run", run_in_mode)
        patch.setattr(torch, "Generator", _AnyGenerator)
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "get_device_properties", lambda device: memory)
        patch.setattr(torch.cuda, "default_generators", (torch.default_generator,))
        patch.setattr(torch.cuda, "get_rng_state", lambda device: torch.get_rng_state())
        patch.setattr(torch.cuda, "set_rng_state", lambda state, device: torch.set_rng_state(state))
        yield memory
