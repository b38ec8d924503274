"""Choosing where a job runs: on threads or on Dask, which is imported only if it is used."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeAlias

from moses_bridge.core.errors import InputError
from moses_bridge.core.parallel import thread_count
from moses_bridge.sharding.shards import ShardExecutor, Threads

if TYPE_CHECKING:
    from distributed import Client
    from distributed.deploy.cluster import Cluster

DaskCluster: TypeAlias = "str | Cluster | Client"
"""A scheduler's address, or an object of Dask's, which also holds the cluster's TLS keys."""


@dataclass(frozen=True)
class Resources:
    """The options `--threads`, `--device`, `--workers` and `--scheduler`."""

    threads: int | None = None
    device: str = "cpu"
    workers: int | None = None
    scheduler: "DaskCluster | None" = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.scheduler is not None:
            cause = "--workers starts a cluster and --scheduler joins one"
            raise InputError(cause, cure="Give one.")
        if self.workers is not None and self.workers < 1:
            raise InputError(f"the number of workers must be 1 or more, not {self.workers}")
        has_dask = find_spec("distributed") and (self.scheduler or find_spec("cryptography"))
        if self.on_dask and not has_dask:
            cure = "Install the extra `cluster`: pip install 'dask[distributed]' cryptography"
            raise InputError("--workers and --scheduler need Dask", cure=cure)

    @property
    def on_dask(self) -> bool:
        return self.workers is not None or self.scheduler is not None

    @property
    def batch_threads(self) -> int:
        """How many batches this process, or each Dask worker, works on side by side.

        A whole batch for each core scales better than small products split over cores, and one
        thread's Python overlaps with another's arithmetic. Two threads are enough to feed a GPU.
        """
        count = (self.threads or 1) if self.on_dask else thread_count(self.threads)
        return count if self.device == "cpu" else min(count, 2)

    def executor(self) -> ShardExecutor:
        if not self.on_dask:
            return Threads(self.batch_threads)
        from moses_bridge.sharding.cluster import LocalWorkers, Scheduler

        if self.scheduler is not None:
            return Scheduler(self.scheduler)
        return LocalWorkers(self.workers or 1, self.batch_threads)
