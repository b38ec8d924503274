"""Measuring a whole process, from its start to its exit, on a given number of cores."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import click


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    """The peak resident memory of the largest single process."""
    printed: str


def installed(command: str) -> Path:
    return Path(sys.executable).with_name(command)


def measure(command: list[object], cores: int) -> Usage:
    """Needs Linux. GNU time reports the memory: a direct child would inherit this one's peak."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    pinned = ["taskset", "--cpu-list", ",".join(map(str, allowed)), "time", "--format=%M"]
    started = time.perf_counter()
    result = subprocess.run([*pinned, *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if result.returncode:
        raise click.ClickException(f"{command[0]} failed:\n{result.stderr}")
    return Usage(seconds, int(result.stderr.split()[-1]) * 1024 / 1e6, result.stdout)
