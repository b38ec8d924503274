"""Progress on standard error: a bar on a terminal, a line now and then in a log file."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NoReturn, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

log = logging.getLogger(__name__)

Item = TypeVar("Item")


class _LineWriter:
    """Gives each redraw of a bar a line of its own."""

    def write(self, text: str) -> None:
        if text.strip():
            print(text.strip(), file=sys.stderr)

    def flush(self) -> None:
        sys.stderr.flush()


def progress(
    description: str, unit: str, total: int | None = None, done: int = 0, is_even: bool = True
) -> "tqdm[NoReturn]":
    """A counter to `update`, shown when the `moses_bridge` logger is at INFO or below.

    Unless the steps take an even time, it shows no rate and foretells no end.
    """
    from tqdm import tqdm  # not at the top, which would slow every --help

    terminal = sys.stderr.isatty()
    return tqdm(
        desc=description,
        unit=f" {unit}",
        total=total,
        initial=done,
        unit_scale=total is None or total >= 1000,
        disable=not log.isEnabledFor(logging.INFO),
        leave=False,
        bar_format=None if is_even else "{desc}: {n}/{total}{unit} [{elapsed}]{postfix}",
        miniters=None if is_even else 0,
        file=sys.stderr if terminal else _LineWriter(),
        ncols=0 if is_even and not terminal else None,
        delay=0 if terminal else 30,
        mininterval=0.2 if terminal else 30,
        maxinterval=60,
    )


def counted(items: Iterable[Item], description: str, unit: str) -> Iterator[Item]:
    """Yield `items` while showing a progress counter."""
    with progress(description, unit) as bar:
        for item in items:
            yield item
            bar.update()


@contextmanager
def without_warnings() -> Iterator[None]:
    """For a trial of work whose real run will give the same messages."""
    earlier = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(earlier)


@contextmanager
def logging_to(handlers: list[logging.Handler], level: int) -> Iterator[None]:
    """Send the messages of both packages to `handlers`."""
    loggers = [logging.getLogger(name) for name in ("moses_bridge", "phrase_scorer")]
    earlier = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(level)
        logger.handlers += handlers
    try:
        yield
    finally:
        for logger, earlier_level in zip(loggers, earlier, strict=True):
            logger.setLevel(earlier_level)
            logger.handlers = [other for other in logger.handlers if other not in handlers]
