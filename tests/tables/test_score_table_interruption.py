"""Kills, Ctrl-C and full disks, against real processes where that matters."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest

from moses_bridge.io.work_folder import locked, partial_folder
from phrase_scorer.training import trainer
from tests.interruptions import IN_THE_SECOND_SHARD, interrupt
from tests.support import executable, run
from tests.tables.support import TABLE, TINY_FLAGS, contents, write

LONG_TABLE = TABLE * 12_000


@pytest.fixture
def arguments(phrase_model):
    write("out", "earlier")
    return [write("table", LONG_TABLE), "-o", "out", "--model", str(phrase_model), "--threads", "2"]


def check_resumes(arguments):
    assert (contents("out"), contents("table")) == (b"earlier", LONG_TABLE)
    result = run("phrase-score", *arguments)
    assert "Resuming after line" in result.stderr
    assert "Scored 60,000 pairs" in result.stderr
    run("phrase-score", *arguments, "-o", "unbroken")
    assert contents("out") == contents("unbroken")
    assert sorted(file.name for file in Path().iterdir()) == ["out", "table", "unbroken"]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT])
def test_scoring_resumes_after_a_signal(arguments, how):
    command = [executable("phrase-score"), *arguments]
    messages = interrupt(command, **IN_THE_SECOND_SHARD, how=how)
    assert messages.strip() == ("Aborted!" if how == signal.SIGINT else "")
    check_resumes(arguments)


def run_out_of_space(arguments):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_800_000, 1_800_000))

    command = [executable("phrase-score"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert (result.returncode, result.stderr) == (1, "Error: out: File too large\n")


def test_scoring_resumes_after_a_failed_write(arguments):
    run_out_of_space(arguments)
    check_resumes(arguments)


def test_work_on_a_table_that_has_since_changed_is_not_reused(arguments):
    run_out_of_space(arguments)
    write("table", TABLE)
    assert "Resuming" not in run("phrase-score", *arguments).stderr
    assert contents("out").count(b"\n") == 5


def test_two_runs_cannot_write_one_output(arguments):
    with locked(partial_folder("out"), "out"):
        assert "another run" in run("phrase-score", *arguments, status=2).stderr


def test_interrupted_training_leaves_no_model_and_resumes_exactly(monkeypatch):
    options = [write("table"), *TINY_FLAGS, "--set", "epochs=40"]
    run("phrase-score", *options, "-o", "unbroken", "--save-model", "first")
    save = trainer.save_checkpoint

    def save_then_stop(folder, tensors, position):
        save(folder, tensors, position)
        if position.update == 35:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(trainer, "CHECKPOINT_SECONDS", 0)
        patch.setattr(trainer, "save_checkpoint", save_then_stop)
        assert run("phrase-score", *options, status=1).stderr.endswith("Aborted!\n")
    assert not Path("table.model").exists()
    assert "Resuming training at update 35" in run("phrase-score", *options).stderr
    assert contents("table.scored.gz") == contents("unbroken")
