from contextlib import chdir
from pathlib import Path

import pytest

from tests.io.commands import write_command_inputs


@pytest.fixture(scope="session")
def command_inputs(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("commands")):
        write_command_inputs()
    return folder


@pytest.fixture
def inputs(command_inputs):
    """Links to the inputs of `COMMANDS`, in the test's own folder."""
    for file in command_inputs.iterdir():
        Path(file.name).symlink_to(file)
