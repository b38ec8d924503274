"""Choosing torch's device and number of threads, and detecting what the CPU supports."""

import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from moses_bridge.core.errors import InputError, RunError
from moses_bridge.core.parallel import thread_count


def find_device(name: str) -> torch.device:
    """The device that `--device` names, or an error that says why it cannot be used."""
    if not re.fullmatch(r"cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"unknown device {name!r}", cure="Give cpu, cuda or cuda:N.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        reason = (
            f"torch finds {torch.cuda.device_count()} CUDA GPU(s)"
            if torch.version.cuda
            else "this torch is built without CUDA, so it can use no GPU"
        )
        raise InputError(f"cannot use --device {name}: {reason}", cure="Use --device cpu.")
    return device


def move_to(network: torch.nn.Module, device: str) -> None:
    try:
        network.to(find_device(device))
    except torch.OutOfMemoryError:
        cause = "the GPU has too little memory for the model's weights"
        raise RunError(f"{cause}. Free it, or use --device cpu.") from None


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU on which bfloat16 beats float32.

    It needs bfloat16 instructions. With Intel's AMX, though, compiling a kernel for each shape of
    batch takes all the time that the products save.
    """
    return device.type == "cpu" and _cpu_has("avx512bf16") and not _cpu_has("amx-bf16")


@cache
def has_slow_blas() -> bool:
    """On AMD's processors, torch's BLAS multiplies at half the speed that they allow."""
    from llvmlite.binding import get_host_cpu_name

    return get_host_cpu_name().startswith("znver")


@cache
def _cpu_has(instructions: str) -> bool:
    """Ask LLVM, as only recent releases of torch can tell."""
    from llvmlite.binding import get_host_cpu_features

    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return is_x86 and bool(get_host_cpu_features().get(instructions))


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Let each torch operation use this many threads, by default one per core."""
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count(threads))
    try:
        yield
    except torch.OutOfMemoryError:
        raise RunError("the GPU ran out of memory. Free it, or use --device cpu.") from None
    finally:
        torch.set_num_threads(before)


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Treat denormal floats as zero: tiny gradients would slow many processors severalfold."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
