"""Stopping a real process at an exact point of its work, however fast or busy the machine is."""

import json
import os
import signal
import subprocess
from pathlib import Path

# A job appends to its output once at the start, and then once for each shard.
IN_THE_SECOND_SHARD = {"before": ".*.partial/output", "number": 3}


def interrupt(command, *, before, number=1, how=signal.SIGKILL):
    """Run a Python program, and stop it with SIGKILL or SIGINT. Return its standard error.

    The signal comes just as a process of the program is about to rename a file to a name that
    matches the pattern `before`, or to append to such a file, for the `number`-th time. The test
    fails if that point is never reached, or if a worker outlives the program.
    """
    paths = [str(Path(__file__).with_name("startup")), os.environ.get("PYTHONPATH")]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "INTERRUPT_AT": json.dumps([before, number, how]),
    }
    with subprocess.Popen(
        list(map(str, command)),
        stderr=subprocess.PIPE,
        text=True,
        env=environment,
        start_new_session=True,
    ) as process:
        try:
            messages = process.communicate(timeout=300)[1]  # workers hold the pipe open too
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == (1 if how == signal.SIGINT else -how), messages
    return messages
