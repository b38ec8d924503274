"""What a check reports, and the checks of how any file is stored, which our readers hide.

A fault that recurs is reported once, with a count.
"""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from moses_bridge.core.errors import InputError, StrPath, display_name
from moses_bridge.io.reading import open_binary

Severity = Literal["error", "warning", "note"]


_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20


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


def check_storage(findings: Findings, *, needs_final_newline: bool = False) -> None:
    """Report what Moses misreads: it takes only plain text or `.gz`, with no byte order mark.

    Call this only on a file that has been read to its end as text.
    """
    with Path(findings.path).open("rb") as stream:
        stored = stream.read(4)
    with open_binary(findings.path) as stream:
        head = last = stream.read(4)
        while needs_final_newline and (block := stream.read(_BLOCK_BYTES)):
            last = block
    is_named = str(findings.path) != "-"
    if stored.startswith(_GZIP):
        if is_named and not str(findings.path).endswith(".gz"):
            findings.error(None, "the file is gzipped, but Moses knows that only by a .gz suffix")
    elif stored != head:
        findings.error(None, "Moses reads no compression but gzip")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        findings.error(1, "Moses cannot read UTF-16 or UTF-32. Convert the file to UTF-8.")
    elif head.startswith(codecs.BOM_UTF8):
        findings.error(1, "Moses takes the byte order mark for part of the first word")
    elif needs_final_newline and not last.endswith(b"\n"):
        findings.error(None, "the last line has no newline, so Moses silently ignores it")
