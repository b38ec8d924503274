"""Stopping a real process at an exact point of its work, however fast or busy the machine is."""

import json
import os
import signal
import subprocess
from pathlib import Path

# A job's record is stored twice at the start, and then after each shard's output is appended.
IN_THE_SECOND_SHARD = {"before": ".work.json", "number": 4}


def interrupt(command, *, before, number=1, how=signal.SIGKILL):
    """Run a Python program, and stop it with SIGKILL or SIGINT. Return its standard error.

    The signal comes just as a process of the program is about to rename a file to a name that
    matches the pattern `before`, for the `number`-th time. Every output and record gets its name
    in that way. The test fails if that point is never reached, or if a worker outlives the program.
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
