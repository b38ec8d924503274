"""Telling whether half-done work was made from the same inputs and settings."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

import msgspec

from moses_bridge.core.errors import InputError, StrPath


def fingerprint(files: Iterable[StrPath | bytes], settings: object) -> str:
    """A digest of the files' contents, not their names or dates, and of JSON-like settings.

    Text that is held in memory is given by its SHA-256 digest.
    """
    digest = hashlib.sha256(json.dumps(msgspec.to_builtins(settings), sort_keys=True).encode())
    for file in files:
        if isinstance(file, bytes):
            digest.update(file)
            continue
        try:
            with Path(file).open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", file) from None
    return digest.hexdigest()


def short_digest(*values: object) -> str:
    """A fingerprint of JSON-like values that is short enough for a file's name."""
    return fingerprint([], values)[:16]


def check_unchanged(path: StrPath, digest: str | None, expected: str | None) -> None:
    """Refuse a file whose digest in this worker differs from the one in the main process."""
    if digest != expected:
        raise InputError("this differs from what the run began with", path)
