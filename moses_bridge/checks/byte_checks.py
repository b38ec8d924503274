"""Checking a file's compression, byte order mark and final newline, which our readers hide."""

import codecs
from pathlib import Path

from moses_bridge.checks.findings import Findings
from moses_bridge.io.reading import open_binary

_GZIP = b"\x1f\x8b"
_BLOCK_BYTES = 1 << 20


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
