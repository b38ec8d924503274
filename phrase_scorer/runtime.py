"""Where torch computes: the device, and how the cores are shared out."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from moses_bridge.errors import InputError, RunError
from moses_bridge.parallel import thread_count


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


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether this is a CPU with bfloat16 instructions. Without them it is slower than float32."""
    capabilities: dict[str, object] = getattr(
        torch.cpu, "get_capabilities", dict
    )()  # a recent call
    return device.type == "cpu" and bool(capabilities.get("avx512_bf16"))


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
def worker_threads(threads: int | None, device: str) -> Iterator[int]:
    """Make torch single-threaded, and yield how many batches to work on side by side.

    Whole batches per core scale better than small products split over cores, and one thread's
    Python overlaps with another's arithmetic. Two threads are enough to feed a GPU.
    """
    count = thread_count(threads)
    with torch_threads(1):
        yield count if find_device(device).type == "cpu" else min(count, 2)
