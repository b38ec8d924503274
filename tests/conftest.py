import os

import pytest
from filelock import FileLock
from hypothesis import settings

from scripts.reordering_task import write_task
from tests.moses import MOSES_ROOT
from tests.support import ROOT, SAMPLE
from tests.training.commands import train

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
    """For tests that no stored answer can serve. The others use `tests.moses.moses_answer`."""
    if not MOSES_ROOT:
        pytest.skip("MOSES_ROOT does not name a built Moses")
    return MOSES_ROOT


@pytest.fixture(autouse=True)
def _work_in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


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


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Captured messages may hold undecodable bytes, which xdist cannot send between processes."""
    report = yield
    report.sections = [
        (name, text.encode(errors="replace").decode()) for name, text in report.sections
    ]
    return report
