"""A translator's warnings quote its text, so a server gives them to the client and logs none."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LOGGERS = ("moses_bridge", "phrase_scorer", "python_multipart")
_MOST_WARNINGS = 100

_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if (warnings := _warnings.get()) is not None:
            warnings[_MOST_WARNINGS - 1 :] = [record.getMessage()]  # the last one sums up


@contextmanager
def private_log() -> Iterator[None]:
    """Drop every message that is not within `collected_warnings`."""
    loggers = [logging.getLogger(name) for name in _LOGGERS]
    earlier = [(logger.handlers, logger.propagate, logger.level) for logger in loggers]
    for logger in loggers:
        logger.handlers, logger.propagate = [_Collector()], False
        logger.setLevel(logging.WARNING)
    try:
        yield
    finally:
        for logger, (handlers, propagate, level) in zip(loggers, earlier, strict=True):
            logger.handlers, logger.propagate = handlers, propagate
            logger.setLevel(level)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """The warnings of this thread."""
    warnings: list[str] = []
    token = _warnings.set(warnings)
    try:
        yield warnings
    finally:
        _warnings.reset(token)
