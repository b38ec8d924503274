"""How every command runs: its messages on standard error, and its exit status."""

import atexit
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import click
from click.core import ParameterSource

from moses_bridge.core.errors import InputError, RunError
from moses_bridge.io.progress import logging_to

atexit.register(gc.freeze)  # collecting torch's and numba's objects would delay every exit
gc.set_threshold(50_000)  # and at Python's default of 700, a tenth of some commands' time
# Torch's idle threads spin 300,000 times before they sleep. Beside a busy process, they thus hold
# the core of the thread that they wait for. GNU OpenMP reads this once, when torch is imported.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "250")


class _Messages(logging.Handler):
    """Prints each message above any progress bar, and each warning only once."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        message = record.getMessage()
        if record.levelno >= logging.WARNING:
            if message in self._warned:
                return
            self._warned.add(message)
            message = f"Warning: {message}"
        tqdm.write(message, file=sys.stderr)


class _BadInput(click.ClickException):
    exit_code = 2


def _stop_as_for_ctrl_c() -> None:
    """Clean up after `kill` and after the terminal closes, unless `nohup` says to go on."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, signal.default_int_handler)


@contextmanager
def reporting(quiet: bool) -> Iterator[None]:
    """Show progress and warnings, and turn expected failures into a message and an exit status."""
    if threading.current_thread() is threading.main_thread():
        _stop_as_for_ctrl_c()
    try:
        with logging_to([_Messages()], logging.WARNING if quiet else logging.INFO):
            yield
    except InputError as error:
        raise _BadInput(str(error)) from None
    except RunError as error:
        raise click.ClickException(str(error)) from None
    except (MemoryError, RuntimeError) as error:
        if not isinstance(error, MemoryError) and "allocate memory" not in str(error):
            raise  # torch's CPU allocator has no exception type of its own
        raise click.ClickException("out of memory. Use a smaller model or fewer threads.") from None
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the final flush fails
        raise click.exceptions.Exit(1) from None
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        raise click.ClickException(f"{where}{error.strerror or error}") from None


class Command(click.Command):
    """A command with `-h`, `--quiet` and `--version` that runs under `reporting`."""

    def __init__(self, *args: Any, many: Sequence[str] = (), **kwargs: Any) -> None:
        """The options in `many` take several values in a row, as a shell pattern gives them."""
        self.many = many
        kwargs["context_settings"] = {"help_option_names": ["-h", "--help"], "show_default": True}
        super().__init__(*args, **kwargs)
        click.option("--quiet", is_flag=True, help="Print only warnings and errors.")(self)
        click.version_option(package_name="phrase-scorer")(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        spread: list[str] = []
        for argument in args:
            is_value = argument == "-" or not argument.startswith("-")
            if is_value and len(spread) > 1 and spread[-2] in self.many:
                spread.append(spread[-2])
            spread.append(argument)
        return super().parse_args(ctx, spread)

    def invoke(self, ctx: click.Context) -> Any:
        with reporting(ctx.params.pop("quiet")):
            return super().invoke(ctx)


def stated_options() -> dict[str, str]:
    """Map keyword to flag for each option on the command line, even one set to its default."""
    context = click.get_current_context()
    flags = {option.name or "": option.opts[0] for option in context.command.params}
    given = (
        n for n in context.params if context.get_parameter_source(n) != ParameterSource.DEFAULT
    )
    return {name: flags[name] for name in given}
