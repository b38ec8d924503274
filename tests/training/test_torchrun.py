"""Data-parallel training, under the real torchrun on loopback."""

import os
import socket
import subprocess

import pytest

from phrase_scorer import InputError, score_text
from phrase_scorer import train as train_in_python
from phrase_scorer.training.training_folder import read_curve
from tests.support import executable, run
from tests.training.commands import small


def torchrun(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launcher = ["--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    command = [
        executable("torchrun"),
        *launcher,
        "--no-python",
        executable("hybrid-mt"),
        *arguments,
    ]
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment = os.environ | {"GLOO_SOCKET_IFNAME": loopback}
    return subprocess.run(
        list(map(str, command)), capture_output=True, text=True, env=environment, timeout=300
    )


def test_two_processes_take_the_steps_of_one(task, tmp_path):
    """Without dropout, only the order of additions differs. The last batch has a single pair."""
    dev = {"source": task / "dev.source", "target": task / "dev.target"}
    arguments = ["train", *small("rnnsearch"), "--epochs", 2, "--set=dropout=0"]
    arguments += ["--set=optimiser=sgd", "--set=learning_rate=0.5", "--set=batch_pairs=111"]
    arguments += ["--source", task / "train.source", "--target", task / "train.target"]
    arguments += ["--dev-source", dev["source"], "--dev-target", dev["target"]]
    run("hybrid-mt", *arguments, "-o", "one")
    result = torchrun(*arguments, "-o", "two")
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Trained for 20 updates") == 1
    one, two = (read_curve(tmp_path / name) for name in ("one", "two"))
    assert one[1].dev_loss < one[0].dev_loss
    for ours, theirs in zip(two, one, strict=True):
        assert (ours.train_loss, ours.dev_loss) == pytest.approx(
            (theirs.train_loss, theirs.dev_loss), abs=1e-4
        )
    expected = score_text("one", **dev).sentences
    assert score_text("two", **dev).sentences == pytest.approx(expected, abs=1e-3)

    again = torchrun(*arguments, "-o", "one")
    assert (again.returncode, again.stderr.count("already trained")) == (0, 1)


def test_a_refusal_ends_every_process():
    result = torchrun("train", "--arch", "cslm", "--target", "absent", "-o", "model")
    assert result.returncode == 1  # that of torchrun, for any failure
    assert result.stderr.count("Error: absent: cannot be read") == 1
    assert "lost contact" not in result.stderr


def test_distributed_training_needs_torchrun(task):
    with pytest.raises(InputError, match="torchrun"):
        train_in_python("cslm", "model", target=task / "train.target", distributed=True)
