"""Choosing where shards run, without importing Dask unless it is asked for."""

from importlib.util import find_spec

from moses_bridge.core.errors import InputError
from moses_bridge.sharding.shards import Place, Threads


def choose_place(threads: int, workers: int | None, scheduler: str | None) -> Place:
    """`threads` is the number in this process, or with `workers` in each of those."""
    if workers is None and scheduler is None:
        return Threads(threads)
    if workers is not None and scheduler is not None:
        raise InputError("--workers starts a cluster and --scheduler joins one", cure="Give one.")
    if workers is not None and workers < 1:
        raise InputError(f"the number of workers must be 1 or more, not {workers}")
    if not (find_spec("distributed") and (scheduler or find_spec("cryptography"))):
        cure = "Install the extra `cluster`: pip install 'dask[distributed]' cryptography"
        raise InputError("--workers and --scheduler need Dask", cure=cure)
    from moses_bridge.sharding.cluster import LocalWorkers, Scheduler

    return LocalWorkers(workers, threads) if workers else Scheduler(str(scheduler))
