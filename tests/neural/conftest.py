import os

import pytest
from filelock import FileLock

from scripts.reordering_task import write_task
from tests.neural.commands import train


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    write_task(folder, {"train": 1000, "dev": 30, "test": 60}, words=3)
    return folder


@pytest.fixture(scope="session")
def trained(task, tmp_path_factory):
    """Small models that have learned the task, each trained once for all test processes."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def model(architecture, *options):
        folder = root / "".join([architecture, *options])
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                epochs = 12 if architecture == "deep-ed" else 7
                train(task, architecture, folder, *options, "--epochs", epochs)
        return folder

    return model
