"""Keeping torch in the calling thread, for jobs that may never load it."""

import sys
from contextlib import AbstractContextManager, nullcontext


def one_torch_thread() -> AbstractContextManager[None]:
    """Load the job's models first."""
    if "torch" not in sys.modules:
        return nullcontext()
    from phrase_scorer.compute.devices import torch_threads

    return torch_threads(1)
