"""Starting programs that end when this process does, even if it is killed.

The program runs under a guard, which is this file run as a script. The guard's standard input is
a pipe that only this process holds open. When the pipe closes, the guard kills the program and
its descendants, since `--moses` may name a shell script that starts the real decoder.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def child_process(command: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program with no input and `Popen`'s options. It is killed when the block ends."""
    reading, writing = os.pipe()
    with open(reading, "rb") as watched, open(writing, "wb") as lifeline:  # noqa: PTH123
        guarded = [sys.executable, "-P", __file__, *command]
        with subprocess.Popen(guarded, stdin=watched, **options) as process, lifeline:
            yield process


def _guard(command: Sequence[str]) -> None:
    """Run `command`, and end as it did."""
    try:
        program = subprocess.Popen(command, stdin=subprocess.DEVNULL)
    except OSError as error:
        sys.exit(f"cannot be started: {error.strerror}")
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent acts on Ctrl-C
    killing = threading.Lock()
    threading.Thread(target=_kill_when_input_ends, args=[program.pid, killing], daemon=True).start()
    status = program.wait()
    killing.acquire()  # do not exit while descendants are still to be killed
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    sys.exit(status)


def _kill_when_input_ends(pid: int, killing: threading.Lock) -> None:
    os.read(sys.stdin.fileno(), 1)
    import psutil  # not before it is needed, as it would delay the program's start

    with killing, suppress(psutil.NoSuchProcess):
        program = psutil.Process(pid)
        for process in (program, *program.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()


if __name__ == "__main__":
    _guard(sys.argv[1:])
