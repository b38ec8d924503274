"""The code of the worker processes that run an experiment's stages."""

import logging
import os
import signal
import threading
from contextlib import redirect_stderr
from logging.handlers import BufferingHandler
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import NamedTuple

from moses_bridge.io.progress import logging_to
from phrase_scorer.experiment.engine.plan import Step


class Finished(NamedTuple):
    seconds: float
    messages: list[tuple[int, str]]
    """Those that the user must see, each with its level."""


def start(folder: Path, lifeline: Connection) -> None:
    """Move to `folder`, leave Ctrl-C to the parent, and exit when its end of `lifeline` closes."""

    def watch() -> None:
        wait([lifeline])
        os._exit(1)

    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _cpu_seconds() -> float:
    """With those of the finished subprocesses, such as Moses."""
    return sum(os.times()[:4])


def _is_for_the_user(record: logging.LogRecord) -> bool:
    """Warnings are, and so is what the readers of pairs say that they took.

    That a feature adds nothing is a finding of the comparison, whose table shows it.
    """
    readers = "moses_bridge.formats.sheets", "moses_bridge.formats.pairs"
    if record.name == "moses_bridge.tuning.held_out":
        return False
    return record.levelno >= logging.WARNING or record.name.startswith(readers)


def run(step: Step, folder: Path, device: str) -> Finished:
    """Run a step with its messages going to `STAGE.log`, and return its CPU time and warnings."""
    began = _cpu_seconds() - step.earlier_seconds(folder)
    shown = BufferingHandler(capacity=1 << 30)
    shown.addFilter(_is_for_the_user)
    with Path(f"{folder}.log").open("w", 1, "utf-8", "backslashreplace") as file:
        messages = logging.StreamHandler(file)
        with redirect_stderr(file), logging_to([messages, shown], logging.INFO):
            step.run(folder, device)
    return Finished(
        _cpu_seconds() - began, [(record.levelno, record.getMessage()) for record in shown.buffer]
    )
