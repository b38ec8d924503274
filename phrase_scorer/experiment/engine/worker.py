"""What happens in the processes that run stages."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stderr
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

from phrase_scorer.experiment.engine.stage import beside


class Finished(NamedTuple):
    seconds: float
    warnings: list[str]


def start(folder: Path, parent: int) -> None:
    """Work in `folder`, leave Ctrl-C to the parent, and never outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    os.chdir(folder)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def run(function: Callable[..., None], folder: Path, arguments: Mapping[str, object]) -> Finished:
    began = time.monotonic()
    warnings = BufferingHandler(capacity=1 << 30)
    warnings.setLevel(logging.WARNING)
    with (
        beside(folder, "log").open("w", 1, "utf-8", "backslashreplace") as file,
        redirect_stderr(file),
        _logging_to(logging.StreamHandler(file), warnings),
    ):
        function(folder, **arguments)
    return Finished(time.monotonic() - began, [record.getMessage() for record in warnings.buffer])


@contextmanager
def _logging_to(*handlers: logging.Handler) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("moses_bridge", "phrase_scorer")]
    for logger in loggers:
        logger.setLevel(logging.INFO)
        logger.handlers = list(handlers)
    try:
        yield
    finally:
        for logger in loggers:
            logger.handlers = []
