from contextlib import chdir

import pytest

from tests.promises.support import unpack
from tests.support import run


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """A finished experiment of the first release, whose stages wrote its translations."""
    with chdir(folder := tmp_path_factory.mktemp("released")):
        unpack("experiment-1")
    return folder / "out"


@pytest.fixture(scope="session")
def shipped(released):
    """Its hybrid, exported and then moved to a folder that an ini could not name."""
    run("hybrid-mt", "export", released, "--system", "hybrid", "-o", released.parent / "new")
    return (released.parent / "new").rename(released.parent / "shipped #1")
