"""Opening what an earlier release stored, and comparing results made on different machines."""

import gzip
import re
import tarfile
from pathlib import Path

import pytest

from tests.support import ROOT

FROZEN = ROOT / "tests" / "frozen"
_NUMBER = re.compile(r"(?<!\S)-?\d+(?:\.\d+)?(?:e[-+]?\d+)?(?!\S)")


def unpack(name, folder="."):
    with tarfile.open(FROZEN / f"{name}.tar.xz") as archive:
        archive.extractall(folder, filter="data")


def text_of(path):
    data = Path(path).read_bytes()
    return (gzip.decompress(data) if Path(path).suffix == ".gz" else data).decode()


def assert_alike(found, expected):
    """The same lines, but for the last digits of their numbers."""
    found, expected = found.split("\n"), expected.split("\n")
    assert len(found) == len(expected)
    for line, expected_line in dict.fromkeys(zip(found, expected, strict=True)):
        if line != expected_line:
            assert _NUMBER.split(line) == _NUMBER.split(expected_line)
            assert _numbers(line) == pytest.approx(_numbers(expected_line), rel=1e-3), line


def assert_as_expected(*paths):
    """Each file is like its namesake in `expected`, which an uninterrupted run wrote."""
    for path in paths:
        assert_alike(text_of(path), text_of(Path("expected", path)))


def contents(folder):
    """The bytes of every visible file."""
    files = filter(Path.is_file, Path(folder).rglob("[!.]*"))
    return {file.relative_to(folder): file.read_bytes() for file in files}


def _numbers(line):
    return list(map(float, _NUMBER.findall(line)))
