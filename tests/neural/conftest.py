import pytest

from scripts.reordering_task import write_task
from tests.neural.commands import train


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    write_task(folder, {"train": 1000, "dev": 30, "test": 60}, words=3)
    return folder


@pytest.fixture(scope="session")
def trained(task):
    """Small models that have learned the task, each trained once."""

    def model(architecture, *options):
        folder = task / "".join([architecture, *options])
        if not folder.exists():
            train(
                task,
                architecture,
                folder,
                *options,
                "--epochs",
                12 if architecture == "deep-ed" else 7,
            )
        return folder

    return model
