"""What a check reports. A fault that recurs is reported once, with a count."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Literal

from moses_bridge.core.errors import InputError, StrPath, display_name

Severity = Literal["error", "warning", "note"]


@dataclass(frozen=True)
class Finding:
    """An error stops Moses or falsifies its results; a warning matters only to some uses.

    A note is no fault: it says why a system needs real Moses.
    """

    severity: Severity
    path: str
    line: int | None
    message: str
    count: int = 1

    def __str__(self) -> str:
        place = self.path if self.line is None else f"{self.path}:{self.line}"
        more = f" ({self.count - 1:,} more like it)" if self.count > 1 else ""
        return f"{place}: {self.severity}: {self.message}{more}"


class Findings:
    """Collects one file's findings. Of several with the same `kind`, it keeps only the first."""

    def __init__(self, path: StrPath) -> None:
        self.path = path
        self._first: dict[object, Finding] = {}

    def error(self, line: int | None, message: str, kind: str = "") -> None:
        self._add(Finding("error", display_name(self.path), line, message), kind)

    def warning(self, line: int | None, message: str, kind: str = "") -> None:
        self._add(Finding("warning", display_name(self.path), line, message), kind)

    def note(self, line: int | None, message: str, kind: str = "") -> None:
        self._add(Finding("note", display_name(self.path), line, message), kind)

    def refusal(self, error: InputError, kind: str = "") -> None:
        """Record an `InputError` from one of our readers as an error."""
        message = f"{error.cause}. {error.cure}" if error.cure else error.cause
        path = error.path or display_name(self.path)
        self._add(Finding("error", path, error.line, message), kind)

    @contextmanager
    def catching(self) -> Iterator[None]:
        """Catch an `InputError` from the block and record it as a finding."""
        try:
            yield
        except InputError as error:
            self.refusal(error)

    def __iter__(self) -> Iterator[Finding]:
        return iter(sorted(self._first.values(), key=lambda finding: finding.line or 0))

    def _add(self, finding: Finding, kind: str) -> None:
        if first := self._first.get(kind):
            self._first[kind] = replace(first, count=first.count + 1)
        else:
            self._first[kind or finding] = finding
