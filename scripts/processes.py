"""Find and run the programs that the benchmarks measure. Needs Linux and GNU time."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import click

moses_root_option = click.option(
    "--moses-root",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    envvar="MOSES_ROOT",
    show_envvar=True,
    required=True,
    help="A built Moses: the folder that holds its bin and scripts.",
)


class Run(NamedTuple):
    """What a command used from its start to its exit, and what it printed."""

    wall_seconds: float
    cpu_seconds: float
    """User and system time, including that of the child processes it waited for."""
    peak_bytes: int
    """The peak resident memory of the largest single process."""
    stdout: str
    stderr: str

    def summary(self) -> str:
        times = f"{self.wall_seconds:6.1f} s wall {self.cpu_seconds:6.1f} s CPU"
        return f"{times} {self.peak_bytes / 2**20:6.0f} MiB"


def installed(command: str) -> Path:
    """The path of a command in this Python's environment, which need not be on PATH."""
    return Path(sys.executable).with_name(command)


def measure(
    command: Sequence[object],
    *,
    cwd: Path | None = None,
    stdout: Path | None = None,
    cores: int | None = None,
    capture: bool = True,
) -> Run:
    """Run a command, and raise a ClickException if it fails.

    `stdout` is a file for its standard output, and `cores` pins it to that many cores. Whatever
    else it prints is returned or, without `capture`, shown as it runs.

    GNU time starts the command because Linux counts a parent's memory in its child's peak, and a
    benchmark script may be larger than the program that it measures.
    """
    if not shutil.which("time"):
        raise click.ClickException("GNU time is needed. On Debian, install the package time.")
    pinning = []
    if cores:
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        pinning = ["taskset", "--cpu-list", ",".join(map(str, allowed))]
    pipe = subprocess.PIPE if capture else None
    with tempfile.NamedTemporaryFile("r") as usage, Path(stdout or os.devnull).open("wb") as file:
        result = subprocess.run(
            [*pinning, "time", "--format=%e %U %S %M", "--output", usage.name, *map(str, command)],
            cwd=cwd,
            stdout=file if stdout else pipe,
            stderr=pipe,
            errors="replace",
        )
        printed, messages = result.stdout or "", result.stderr or ""
        if result.returncode:
            ending = (messages or printed)[-2000:]
            raise click.ClickException(f"{command[0]} ended with {result.returncode}.\n{ending}")
        wall, user, system, kibibytes = usage.read().split()
    return Run(float(wall), float(user) + float(system), int(kibibytes) * 1024, printed, messages)
