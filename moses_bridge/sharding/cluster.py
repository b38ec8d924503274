"""Running shards on Dask. Text and results travel through it; workers open only the models."""

import logging
import os
import pickle
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from multiprocessing import resource_tracker
from typing import Any, cast

import cloudpickle
import dask
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError
from distributed.deploy.cluster import Cluster
from distributed.utils import silence_logging_cmgr

from moses_bridge.core.errors import InputError, RunError
from moses_bridge.core.parallel import reuse_freed_memory
from moses_bridge.core.scoring import Seen, tallies_of
from moses_bridge.sharding.shard_writer import ShardResult
from moses_bridge.sharding.shards import ShardWork, Workers

log = logging.getLogger(__name__)

_PLUGIN_PREFIX = "phrase-scorer-"
# They need no key, and would show logs and errors to the machine's other users.
_NO_STATUS_PAGES: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@dataclass(frozen=True)
class LocalWorkers:
    """Runs shards on a Dask cluster that it starts on this machine."""

    number: int
    threads: int

    @contextmanager
    def start(self, work: ShardWork) -> Iterator[Workers]:
        with silence_logging_cmgr(logging.CRITICAL), ExitStack() as stack:
            for name in dask.config.get("distributed.nanny.pre-spawn-environ").keys() - os.environ:
                stack.callback(os.environ.pop, name, None)  # Dask sets them in this process too
            stack.enter_context(dask.config.set(_NO_STATUS_PAGES))
            with _ctrl_c_blocked():
                cluster = stack.enter_context(self._cluster())
            yield _pool(stack.enter_context(Client(cluster, set_as_default=False)), work)

    def _cluster(self) -> LocalCluster:
        try:
            return LocalCluster(
                n_workers=self.number,
                threads_per_worker=self.threads,
                host="127.0.0.1",
                # Dask runs any code it is sent; throw-away TLS keys keep other users out.
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
        except (OSError, RuntimeError) as error:
            cure = 'A Python script must ask for them under `if __name__ == "__main__":`.'
            raise RunError(f"cannot start the workers ({error}). {cure}") from None


@contextmanager
def _ctrl_c_blocked() -> Iterator[None]:
    """Block Ctrl-C in the threads started inside the block, and in the processes they start.

    A terminal sends it to the workers too, each of which would print a traceback.
    """
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would unblock SIGINT
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@dataclass(frozen=True)
class Scheduler:
    """Runs shards on an existing Dask cluster, and leaves the cluster running afterwards."""

    cluster: str | Cluster | Client

    @contextmanager
    def start(self, work: ShardWork) -> Iterator[Workers]:
        try:
            client = self._join()
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"cannot join a Dask scheduler at {self.cluster}: {error}") from None
        with silence_logging_cmgr(logging.CRITICAL), client:
            try:
                yield _pool(client, work)
            finally:
                with suppress(Exception):  # if this fails, the next run removes the plugin
                    if client.status == "running":
                        client.unregister_worker_plugin(_PLUGIN_PREFIX + client.id)

    def _join(self) -> Client:
        """Make a client of our own, so that closing it leaves the caller's client as it was."""
        if not isinstance(self.cluster, Client):
            return Client(self.cluster, set_as_default=False)
        if self.cluster.scheduler is None:
            raise ValueError("the client is closed")
        address, keys = self.cluster.scheduler.address, self.cluster.security
        return Client(address, security=keys, set_as_default=False)


class _WorkPlugin(WorkerPlugin):
    """Brings the work to each worker, also to those that join later or are restarted.

    It stays pickled until a task needs it. Unpickling loads models, which would block the
    worker's event loop, and a plugin's own failures do not reach the client.
    """

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._work: ShardWork | None = None

    def setup(self, worker: object) -> None:
        self._lock = threading.Lock()

    def work(self) -> ShardWork:
        with self._lock:
            if self._work is None:
                reuse_freed_memory()
                try:
                    self._work = pickle.loads(self._pickled)
                except (InputError, ImportError, OSError) as error:
                    worker = f"the worker at {get_worker().address}"
                    raise RunError(f"{worker} cannot load the models: {error}") from None
            return self._work


def _run(plugin: str, content: bytes) -> tuple[ShardResult, list[Seen]]:
    work = cast(_WorkPlugin, get_worker().plugins[plugin]).work()
    return work(pickle.loads(content)), [tally.take() for tally in tallies_of(work.scorers)]


def _abandoned_plugins(dask_scheduler: Any) -> list[str]:
    """The plugins left by killed runs, whose models would otherwise stay in the workers."""
    ours = (name for name in dask_scheduler.worker_plugins if name.startswith(_PLUGIN_PREFIX))
    return [n for n in ours if n.removeprefix(_PLUGIN_PREFIX) not in dask_scheduler.clients]


def _pool(client: Client, work: ShardWork) -> Workers:
    plugin, tallies = _PLUGIN_PREFIX + client.id, tallies_of(work.scorers)

    async def deliver(outcome: Future[ShardResult], remote: Any) -> None:
        """Wait on the Dask client's event loop, so that closing the client cancels the wait.

        Dask's callbacks share one thread, which would wait for ever if the client closed meanwhile.
        """
        try:
            with _in_contact(client):
                result, seen = await remote
            for tally, part in zip(tallies, seen, strict=True):
                tally.add(part)
        except BaseException as error:
            outcome.set_exception(error)
        else:
            outcome.set_result(result)

    @_in_contact(client)
    def submit(content: Any) -> Future[ShardResult]:
        outcome: Future[ShardResult] = Future()
        remote = client.submit(_run, plugin, pickle.dumps(content), pure=False)
        assert client.loop is not None  # a connected client has one
        client.loop.add_callback(deliver, outcome, remote)
        return outcome

    @_in_contact(client)
    def capacity() -> int:
        """Two shards per worker thread, so that none idles. The number of workers can change."""
        return max(2 * sum(client.nthreads().values()), 1)

    _install(client, _WorkPlugin(cloudpickle.dumps(work)), plugin)
    with _in_contact(client):
        if not client.nthreads():
            log.info("Waiting for Dask workers.")
    return Workers(submit, capacity)


def _install(client: Client, plugin: _WorkPlugin, name: str) -> None:
    try:
        for abandoned in client.run_on_scheduler(_abandoned_plugins):
            client.unregister_worker_plugin(abandoned)
        client.register_plugin(plugin, name=name)
    except Exception as error:  # the scheduler or a worker may raise anything
        cure = "The scheduler and every worker need this release of phrase-scorer."
        raise RunError(f"the cluster cannot take the work ({error}). {cure}") from None


@contextmanager
def _in_contact(client: Client) -> Iterator[None]:
    """Turn a killed worker or a lost connection into a `RunError` that a user can act on."""
    try:
        yield
    except KilledWorker:
        raise RunError("one shard ended several workers in turn; they may lack memory") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        cure = "The same command goes on from the finished shards."
        raise RunError(f"lost contact with the Dask scheduler. {cure}") from None
