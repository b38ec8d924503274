"""Running shards on Dask. Text and results travel through it; workers open only the models."""

import logging
import pickle
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, cast

import cloudpickle
from distributed import Client, KilledWorker, LocalCluster, WorkerPlugin, get_worker
from distributed.comm.core import CommClosedError

from moses_bridge.augment.resume import Result
from moses_bridge.augment.shards import Pool, Work
from moses_bridge.errors import InputError, RunError
from moses_bridge.tally import Seen, tallies_of

log = logging.getLogger(__name__)

_PLUGIN_PREFIX = "phrase-scorer-"


@dataclass(frozen=True)
class LocalWorkers:
    """New processes on this machine."""

    number: int
    threads: int

    @contextmanager
    def start(self, work: Work) -> Iterator[Pool]:
        # Dask runs any code it is sent, so throw-away TLS keys keep the machine's other users out.
        with (
            LocalCluster(
                n_workers=self.number,
                threads_per_worker=self.threads,
                host="127.0.0.1",
                security=True,
                dashboard_address=None,
                scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            ) as cluster,
            Client(cluster, set_as_default=False) as client,
            _pool(client, work) as pool,
        ):
            yield pool


@dataclass(frozen=True)
class Scheduler:
    """A running cluster, which is left running."""

    address: str

    @contextmanager
    def start(self, work: Work) -> Iterator[Pool]:
        try:
            client = Client(self.address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise RunError(f"cannot join a Dask scheduler at {self.address}: {error}") from None
        with client, _pool(client, work) as pool:
            yield pool


class _WorkPlugin(WorkerPlugin):
    """Brings the work to each worker, also to those that join later or are restarted.

    It stays pickled until a task needs it. Unpickling loads models, which would block the
    worker's event loop, and a plugin's own failures do not reach the client.
    """

    def __init__(self, pickled: bytes) -> None:
        self._pickled = pickled
        self._work: Work | None = None

    def setup(self, worker: object) -> None:
        self._lock = threading.Lock()

    def work(self) -> Work:
        with self._lock:
            if self._work is None:
                try:
                    self._work = pickle.loads(self._pickled)
                except (InputError, ImportError, OSError) as error:
                    raise RunError(
                        f"the worker at {get_worker().address} cannot load the models: {error}"
                    ) from None
            return self._work


def _run(plugin: str, content: bytes) -> tuple[Result, list[Seen]]:
    work = cast(_WorkPlugin, get_worker().plugins[plugin]).work()
    return work(pickle.loads(content)), [tally.take() for tally in tallies_of(work.scorers)]


def _abandoned_plugins(dask_scheduler: Any) -> list[str]:
    """Those of runs that were killed, whose models would otherwise stay in the workers."""
    ours = (name for name in dask_scheduler.worker_plugins if name.startswith(_PLUGIN_PREFIX))
    return [n for n in ours if n.removeprefix(_PLUGIN_PREFIX) not in dask_scheduler.clients]


@contextmanager
def _pool(client: Client, work: Work) -> Iterator[Pool]:
    plugin, tallies = _PLUGIN_PREFIX + client.id, tallies_of(work.scorers)

    def deliver(outcome: Future[Result], remote: Any) -> None:
        try:
            with _in_contact(client):
                result, seen = remote.result()
        except BaseException as error:
            outcome.set_exception(error)
            return
        for tally, part in zip(tallies, seen, strict=True):
            tally.add(part)
        outcome.set_result(result)

    @_in_contact(client)
    def submit(content: Any) -> Future[Result]:
        outcome: Future[Result] = Future()
        remote = client.submit(_run, plugin, pickle.dumps(content), pure=False)
        remote.add_done_callback(partial(deliver, outcome))
        return outcome

    @_in_contact(client)
    def capacity() -> int:
        """Two shards for each thread, so that the next is at hand. Workers come and go."""
        return max(2 * sum(client.nthreads().values()), 1)

    with _in_contact(client):
        for name in client.run_on_scheduler(_abandoned_plugins):
            client.unregister_worker_plugin(name)
        client.register_plugin(_WorkPlugin(cloudpickle.dumps(work)), name=plugin)
        if not client.nthreads():
            log.info("Waiting for Dask workers.")
    try:
        yield Pool(submit, capacity)
    finally:
        if client.status == "running":
            with suppress(OSError, RunError), _in_contact(client):  # a worker may just have died
                client.unregister_worker_plugin(plugin)


@contextmanager
def _in_contact(client: Client) -> Iterator[None]:
    """Word the cluster's own failures for the user."""
    try:
        yield
    except KilledWorker:
        raise RunError("one shard ended several workers in turn; they may lack memory") from None
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
            raise
        cure = "The same command goes on from the finished shards."
        raise RunError(f"lost contact with the Dask scheduler. {cure}") from None
