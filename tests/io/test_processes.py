"""Child programs, the number of cores, and flags for other programs."""

import os
import re
import signal
import subprocess
import sys

import pytest

from moses_bridge.core.arguments import split_flags
from moses_bridge.core.children import child_process
from moses_bridge.core.parallel import thread_count
from tests.support import executable

PARENT = """
import sys
from moses_bridge.core.children import child_process
with child_process(["sh", "-c", "sleep 1000 & echo started; wait"]) as process:
    process.wait()
"""


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_script_and_what_it_started_end_with_their_parent(how):
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"started\n"
        parent.send_signal(how)
        assert parent.communicate(timeout=120)[0] == b""  # the pipe closes when all have ended


@pytest.mark.parametrize(
    ("script", "status"), [("exit 3", 3), ("kill -9 $$", -9), ("kill $$", -15)]
)
def test_a_programs_status_is_passed_on(script, status):
    with child_process(["sh", "-c", script]) as process:
        assert process.wait() == status


def test_the_default_number_of_threads_obeys_a_containers_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr("loky.backend.context._cpu_count_cgroup", lambda cores: 1)
    assert thread_count(None) == 1


def test_flags_keep_the_backslashes_of_windows(monkeypatch):
    assert split_flags(r"-f a\ b 'c d' #e") == ["-f", "a b", "c d", "#e"]
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        words = split_flags(r'-f C:\mt\ini "C:\my mt\ini"')
    assert words == ["-f", r"C:\mt\ini", r"C:\my mt\ini"]


@pytest.mark.skipif(sys.platform != "linux", reason="about GNU OpenMP")
def test_a_commands_idle_threads_soon_sleep():
    environment = {n: v for n, v in os.environ.items() if not n.startswith(("GOMP_", "OMP_"))}
    command = [executable("hybrid-mt"), "translate", "--model", "missing"]
    environment["OMP_DISPLAY_ENV"] = "verbose"
    messages = subprocess.run(command, env=environment, capture_output=True, text=True).stderr
    assert set(re.findall(r"GOMP_SPINCOUNT = '(\d+)'", messages)) == {"250"}
