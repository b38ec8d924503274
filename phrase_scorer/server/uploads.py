"""Translating an uploaded file, and keeping the result for its client to fetch."""

import asyncio
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil
from starlette.exceptions import HTTPException

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import DEFAULT_READING, naming_broken_archives, open_binary, read_lines
from phrase_scorer.server.calls import MOST_FILE_BYTES, Upload
from phrase_scorer.server.private_log import collected_warnings
from phrase_scorer.server.served_pairs import ServedPair, choose
from phrase_scorer.translators.documents import FORMATS, source_texts

SUFFIXES = [".txt", *(suffix for format in FORMATS.values() for suffix in format.suffixes)]
KEPT_MINUTES = 10
MOST_KEPT_BYTES = 500 * 2**20
_DETECTED_LINES = 100
_FOLDER = "hybrid-mt-upload-"  # and the id of the process


class TranslatedFile(NamedTuple):
    name: str
    content: bytes
    warnings: list[str]


def translate_upload(upload: Upload, candidates: Sequence[ServedPair]) -> TranslatedFile:
    """The upload is on disk only while this runs."""
    name = Path(re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", upload.name)[-1][-100:]))
    if (suffix := name.suffix.lower()) not in SUFFIXES:
        cause = "this kind of file cannot be translated"
        raise InputError(cause, name, cure=f"Its name must end in one of {', '.join(SUFFIXES)}.")
    with (
        tempfile.TemporaryDirectory(prefix=f"{_FOLDER}{os.getpid()}-") as folder,
        collected_warnings() as warnings,
    ):
        source, output = Path(folder, f"source{suffix}"), Path(folder, f"target{suffix}")
        source.write_bytes(upload.content)
        try:
            _check_unpacked_size(source)
            pair = choose(_start(source), candidates)[0] if candidates[1:] else candidates[0]
            pair.translator.translate_file(source, output, threads=1)
        except InputError as error:
            raise InputError(error.cause, name, error.line, error.cure) from None
        return TranslatedFile(
            f"{name.stem}.{pair.target}{'.po' if suffix == '.pot' else suffix}",
            output.read_bytes(),
            [warning.replace(str(source), str(name)) for warning in warnings],
        )


def delete_abandoned_uploads() -> None:
    """Those of this process, and those that a killed server was translating."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER}*"):
        owner = re.match(rf"{_FOLDER}(\d{{1,9}})-", folder.name)
        if owner and (int(owner[1]) == os.getpid() or not psutil.pid_exists(int(owner[1]))):
            shutil.rmtree(folder, ignore_errors=True)


def _start(file: Path) -> str:
    """Enough of the text to tell its language."""
    texts = source_texts(file, DEFAULT_READING)
    lines = (line for _, line in read_lines(file, allow_empty=True)) if texts is None else texts
    return " ".join(islice(filter(str.strip, lines), _DETECTED_LINES))


def _check_unpacked_size(file: Path) -> None:
    """The readers unpack an archive whatever its name."""
    with naming_broken_archives(file), open_binary(file) as stream:
        size = len(stream.read(MOST_FILE_BYTES + 1))
    if size > MOST_FILE_BYTES:
        raise HTTPException(413, f"unpacked, the file is larger than {MOST_FILE_BYTES >> 20} MiB")


class Downloads:
    """Translated files, in memory alone, so that none outlives the server."""

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def check_room(self) -> None:
        if sum(map(len, self._files.values())) > MOST_KEPT_BYTES:
            cause = f"the server holds {MOST_KEPT_BYTES >> 20} MiB of translated files already"
            raise HTTPException(429, cause, {"Retry-After": str(60 * KEPT_MINUTES)})

    def keep(self, content: bytes) -> str:
        token = secrets.token_urlsafe(32)
        self._files[token] = content
        asyncio.get_running_loop().call_later(60 * KEPT_MINUTES, self._files.pop, token)
        return token

    def find(self, token: str) -> bytes:
        if token not in self._files:
            cause = f"there is no such file; a translation is kept for {KEPT_MINUTES} minutes"
            raise HTTPException(404, cause)
        return self._files[token]
