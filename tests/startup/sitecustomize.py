"""Loaded by each Python process of a command that `tests.interruptions` runs."""

import itertools
import json
import os
import signal
import sys
import threading
from pathlib import Path

PATTERN, NUMBER, SIGNAL = json.loads(os.environ["INTERRUPT_AT"])
COMMAND = os.getpgrp()  # the command leads a process group of its own
_matches = itertools.count(1)


def _interrupt(event, arguments):
    if event == "os.rename":  # which os.replace raises too
        file = arguments[1]
    elif event == "open" and arguments[1] == "a" and not isinstance(arguments[0], int):
        file = arguments[0]
    else:
        return
    if not Path(os.fsdecode(file)).absolute().match(PATTERN) or next(_matches) != NUMBER:
        return
    if SIGNAL == signal.SIGINT:
        os.killpg(COMMAND, SIGNAL)  # a terminal sends Ctrl-C to the workers too
    else:
        os.kill(COMMAND, SIGNAL)
        threading.Event().wait()  # a worker stays here until it notices that the command has gone


if os.getpid() == COMMAND:
    # Tests that run in the background would pass Ctrl-C on as ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(_interrupt)
