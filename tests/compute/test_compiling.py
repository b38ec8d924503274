"""Compiled code gives its result whatever the state of numba's cache."""

import resource
import sys
from importlib import import_module
from pathlib import Path

import numba
import pytest

PROGRAM = """
from moses_bridge.core.compiling import callback, compiled

def add(first, second):
    return float(first + second)

def double(number):
    return 2.0 * number

add, double = compiled(add), callback(double)
"""


@pytest.fixture
def compute(monkeypatch):
    """Imports the program afresh. Returns its results, and how many came from the cache."""
    Path("compiled_program.py").write_text(PROGRAM)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(Path("cache").absolute()))

    def computed():
        program = import_module("compiled_program")
        results = program.add(1, 2), program.double.ctypes(4)
        del sys.modules["compiled_program"]
        return results, len(program.add.stats.cache_hits) + program.double.cache_hits

    return computed


DAMAGE = {
    "empty": lambda data: b"",
    "cut": lambda data: data[: len(data) // 2],
    "zeroed": lambda data: data[:100] + bytes(len(data) - 200) + data[-100:],
}


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_made_again(compute, suffix, damage):
    assert compute() == ((3, 8), 0)
    for file in Path("cache").rglob(f"*.{suffix}"):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert compute() == ((3, 8), 0)
    assert compute() == ((3, 8), 2)


def test_code_runs_when_the_disk_takes_no_more_bytes(compute):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        result = compute()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == ((3, 8), 0)
    assert not list(Path("cache").rglob("*.nbc"))
