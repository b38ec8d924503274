"""Real Dask schedulers and worker processes, on loopback."""

import asyncio
import os
import platform
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import traceback
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import dask
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster

from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.io.reading import read_lines
from moses_bridge.io.writing import write_lines
from moses_bridge.sharding.shard_writer import ShardWriter
from phrase_scorer import RunError, load_scorer, rescore_nbest
from tests.interruptions import IN_THE_SECOND_SHARD, interrupt
from tests.sharding.support import MODELS, NBEST, SOURCE, TABLE, Length
from tests.support import SAMPLE, executable, run
from tests.tables.support import contents, take_columns

SCORING = ["--model", MODELS / "phrase", "--model", MODELS / "cho", "--unknown-count"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        announce = "def dask_setup(scheduler):\n    print(scheduler.address, flush=True)"
        self.scheduler = self.start(
            "scheduler", "--port", "0", "--preload", announce, stdout=subprocess.PIPE
        )
        self.address = self.scheduler.stdout.readline().decode().strip()
        assert self.address.startswith("tcp://127.0.0.1:")

    def start(self, *arguments, stdout=None):
        command = [executable("dask"), *arguments, *LOOPBACK]
        process = subprocess.Popen(
            command, cwd=self.folder, stdout=stdout, stderr=subprocess.DEVNULL
        )
        self.enter_context(process)
        self.callback(process.kill)
        return process

    def add_worker(self):
        return self.start("worker", self.address, "--no-nanny", "--nthreads", "2")

    def wait_for_two_workers(self):
        with Client(self.address) as client:
            client.wait_for_workers(2, timeout=120)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        cluster.workers = [cluster.add_worker(), cluster.add_worker()]
        yield cluster


@pytest.fixture
def on_cluster(cluster):
    cluster.wait_for_two_workers()
    return ["--scheduler", cluster.address]


def after_shard(number, monkeypatch, action):
    append, appended = ShardWriter.append, []

    def append_then_act(*arguments):
        appended.append(append(*arguments))
        if len(appended) == number:
            action()

    monkeypatch.setattr(ShardWriter, "append", append_then_act)


def check_table(result):
    alone = run("phrase-score", TABLE, *SCORING, "-o", "alone")
    (scores, rest), (expected, expected_rest) = (take_columns(name, 3) for name in ("out", "alone"))
    assert rest == expected_rest == contents(TABLE)
    assert np.abs(np.subtract(scores, expected)).max() < 1e-4
    return [output.stderr.partition("Unknown words: ")[2][:6] for output in (result, alone)]


def test_a_table_is_scored_as_in_one_process(on_cluster):
    result = run("phrase-score", TABLE, *SCORING, "-o", "out", *on_cluster)
    unknown_rate, expected = check_table(result)
    assert unknown_rate == expected != ""
    assert "words are unknown to" in result.stderr


def test_a_worker_may_be_killed_half_way(cluster, on_cluster, monkeypatch):
    victim = cluster.workers.pop()
    after_shard(10, monkeypatch, victim.kill)
    result = run("phrase-score", TABLE, *SCORING, "-o", "out", *on_cluster)
    cluster.workers.append(cluster.add_worker())
    assert victim.wait(60) == -signal.SIGKILL
    check_table(result)


def test_a_list_is_rescored_as_in_one_process(on_cluster):
    write_lines("list", (line for _, line in islice(read_lines(NBEST), 1000)))
    write_lines("source", (line for _, line in islice(read_lines(SOURCE), 55)))
    arguments = ["list", "--source", "source", "--model", MODELS / "rnnsearch", "--unknown-count"]
    arguments += ["--lm", SAMPLE / "lm.arpa.gz", "--average"]
    run("rescore-nbest", *arguments, "-o", "out", "--best", "best", *on_cluster)
    run("rescore-nbest", *arguments, "-o", "alone", "--best", "best-alone")
    assert contents("best") == contents("best-alone")
    for ours, theirs in zip(read_nbest("out"), read_nbest("alone"), strict=True):
        assert ours.hypothesis.words == theirs.hypothesis.words
        assert ours.hypothesis.dense == pytest.approx(theirs.hypothesis.dense, abs=1e-4)


def test_each_worker_loads_the_scorers_once(cluster, on_cluster):
    class Witness:
        names = ("Process",)

        def __init__(self):
            self.log = Path("loads").absolute()

        def __setstate__(self, state):
            with state["log"].open("a") as log:
                print(os.getpid(), file=log)

        def score(self, pairs):
            return np.zeros((len(pairs), 1))

    rescore_nbest(NBEST, SOURCE, [Witness()], output="out", scheduler=cluster.address)
    loads = map(int, Path("loads").read_text().split())
    assert sorted(loads) == sorted(worker.pid for worker in cluster.workers)


def test_a_fault_found_by_a_worker_names_its_line(on_cluster):
    lines = contents(TABLE).splitlines(keepends=True)
    lines[30_000] = b"a ||| b ||| 1 1 x 1\n"
    Path("table").write_bytes(b"".join(lines))
    result = run("phrase-score", "table", *SCORING, *on_cluster, status=2)
    assert "table:30001: the score 'x' is not a number" in result.stderr


def threads_in_our_code():
    """The threads that are inside a call of any module of this project."""
    return {
        thread
        for thread, innermost in sys._current_frames().items()
        for frame, _ in traceback.walk_stack(innermost)
        if frame.f_globals.get("__name__", "").split(".")[0] in ("moses_bridge", "phrase_scorer")
    }


def test_no_thread_still_waits_after_an_interrupted_transfer(cluster, on_cluster, monkeypatch):
    transferring = threading.Event()

    async def never_arrive():
        transferring.set()
        await asyncio.Event().wait()

    def press_ctrl_c(*arguments, **options):
        assert transferring.wait(120)
        assert threading.get_ident() in threads_in_our_code()
        raise KeyboardInterrupt

    monkeypatch.setattr("distributed.Future.__await__", lambda _: never_arrive().__await__())
    monkeypatch.setattr("moses_bridge.sharding.shards.wait", press_ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        rescore_nbest(
            NBEST, SOURCE, [load_scorer(MODELS / "cho")], output="out", scheduler=cluster.address
        )
    assert threads_in_our_code() == set()


def test_workers_refuse_a_model_that_is_not_the_clients(cluster, on_cluster):
    scorer = load_scorer(shutil.copytree(MODELS / "cho", "model"))
    shutil.rmtree("model")
    shutil.copytree(MODELS / "phrase", "model")
    with pytest.raises(RunError, match=r"worker at .* cannot load .* differs"):
        rescore_nbest(NBEST, SOURCE, [scorer], output="out", scheduler=cluster.address)


def test_a_killed_client_leaves_its_shards_and_nothing_on_the_cluster(cluster, on_cluster):
    Path("table").write_bytes(contents(TABLE) * 3)
    arguments = ["table", "--model", MODELS / "phrase", "-o", "out", *on_cluster]
    interrupt([executable("phrase-score"), *arguments], **IN_THE_SECOND_SHARD)
    assert "Resuming after line" in run("phrase-score", *arguments).stderr
    assert take_columns("out")[1] == contents("table")
    with Client(cluster.address) as client:
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert "phrase-scorer" not in str(plugins)


def test_local_workers_listen_on_loopback_only(monkeypatch):
    listeners, routes = {}, []

    def look():
        routes.extend(dask.config.get("distributed.scheduler.http.routes"))
        ours = psutil.Process()
        for process in (ours, *ours.children(recursive=True)):
            if process not in others:
                found = [c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"]
                listeners.update({process: found} if found else {})

    others = psutil.Process().children(recursive=True)
    after_shard(10, monkeypatch, look)
    monkeypatch.delenv("OMP_NUM_THREADS")
    check_table(run("phrase-score", TABLE, *SCORING, "-o", "out", "--workers", "2"))
    assert "OMP_NUM_THREADS" not in os.environ
    assert len(listeners) == 3
    assert routes == []
    assert {address for found in listeners.values() for address in found} == {"127.0.0.1"}


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="about glibc's malloc")
def test_workers_reuse_the_memory_of_large_arrays():
    class PageFaults:
        names = ("Faults",)

        def score(self, pairs):
            before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
            for _ in range(100):
                np.ones(3 << 20, np.uint8)
            faults = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before
            return np.full((len(pairs), 1), float(faults))

    rescore_nbest(NBEST, SOURCE, [PageFaults()], output="out", workers=1)
    pages_of_one_array = (3 << 20) // resource.getpagesize()
    assert max(line.hypothesis.dense[-1] for line in read_nbest("out")) < 5 * pages_of_one_array


def test_ctrl_c_ends_local_workers_quietly():
    Path("table").write_bytes(contents(TABLE) * 6)
    command = [executable("phrase-score"), "table", *SCORING, "-o", "out", "--workers", "1"]
    assert interrupt(command, **IN_THE_SECOND_SHARD, how=signal.SIGINT).strip() == "Aborted!"


def test_a_cluster_with_tls_keys_is_joined_through_its_object_or_a_client():
    rescore_nbest(NBEST, SOURCE, [Length()], output="alone")
    options = {"host": "127.0.0.1", "protocol": "tls://", "security": True, "processes": False}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, dashboard_address=None, **options) as secure:
        with Client(secure, set_as_default=False) as client:
            for name, given in [("by-cluster", secure), ("by-client", client)]:
                rescore_nbest(NBEST, SOURCE, [Length()], output=name, scheduler=given)
                assert contents(name) == contents("alone")
            assert client.submit(abs, -1).result() == 1
        assert secure.scheduler_address.startswith("tls://127.0.0.1:")


def test_an_absent_scheduler_is_named():
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "1s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        result = run("phrase-score", TABLE, *SCORING, "--scheduler", address, status=1)
    assert f"cannot join a Dask scheduler at {address}" in result.stderr


def test_only_one_kind_of_cluster_may_be_given():
    result = run("phrase-score", TABLE, "--workers", "2", "--scheduler", "x", status=2)
    assert "Give one" in result.stderr


def test_work_survives_the_loss_of_the_scheduler(cluster, on_cluster, monkeypatch):
    """This ends the module's cluster, so it comes last."""
    after_shard(5, monkeypatch, cluster.scheduler.kill)
    with dask.config.set({"distributed.comm.timeouts.connect": "4s"}):  # instead of 30
        result = run("phrase-score", TABLE, *SCORING, "-o", "out", *on_cluster, status=1)
    assert "lost contact with the Dask scheduler" in result.stderr
    result = run("phrase-score", TABLE, *SCORING, "-o", "out")
    assert "Resuming after line" in result.stderr
    check_table(result)
