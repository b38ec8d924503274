"""The errors that a user can cause or cure. Only the command layer turns them into exits."""

from os import PathLike

StrPath = str | PathLike[str]

USE_MOSES = "Use real Moses for this system: tune-weights takes its path as --moses."
"""The cure for whatever Moses can decode and the built-in decoder cannot."""


def display_name(path: StrPath) -> str:
    """The name of an input as messages give it."""
    return "standard input" if str(path) == "-" else str(path)


class InputError(ValueError):
    """A bad file or argument. Reads as `file:line: cause. Cure.`"""

    def __init__(
        self, cause: str, path: StrPath | None = None, line: int | None = None, cure: str = ""
    ) -> None:
        super().__init__(cause, None if path is None else str(path), line, cure)
        self.cause = cause
        self.path = None if path is None else display_name(path)
        self.line = line
        self.cure = cure

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.path, self.line) if part is not None)
        message = f"{place}: {self.cause}" if place else self.cause
        return f"{message}. {self.cure}" if self.cure else message


class RunError(RuntimeError):
    """The input was valid but the work failed, as when a subprocess dies or training diverges."""
