import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support import ROOT, SAMPLE

# Test networks are tiny, and several test processes share the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    """The embedded English-French corpus, and what real Moses made of it."""
    return SAMPLE


@pytest.fixture(scope="session")
def shared():
    """Larger data that may not be distributed with the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "wild").is_dir():
        pytest.skip("the benchmark data is not at ../shared")
    return folder


@pytest.fixture(scope="session")
def moses_root():
    root = os.environ.get("MOSES_ROOT")
    if not root:
        pytest.skip("MOSES_ROOT does not name a built Moses")
    return Path(root)


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
