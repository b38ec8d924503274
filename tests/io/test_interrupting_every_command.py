"""Signals, full disks and damaged work, at seeded points of every command that writes.

The command runs in a fork of this process, which has already imported and compiled everything.
With EVERY_POINT=1 in the environment, all points and all kept pieces are tried.
"""

import gc
import itertools
import json
import os
import random
import re
import resource
import shutil
import signal
import sys
import traceback
from importlib import import_module
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.experiment.support import run_stages_in_process
from tests.io.commands import COMMANDS, UNNAMED_OUTPUTS
from tests.support import run

EVERY_POINT = "EVERY_POINT" in os.environ
FULL_DISK = None
CAUGHT_SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]
SLOW = ["inspect", "experiment"]
OVERWRITING = ["phrase-score-context", "phrase-score-training", "build", "export", *SLOW]
OVERWRITING.append("phrase-score-distill")
# These outputs are folders whose files belong together. Without this file, nothing can use one.
KEYSTONES = {"build": "out/moses.ini", "export": "out/translator.json"} | dict.fromkeys(
    ["train-overwrite", "phrase-score-training"], "out/weights.safetensors"
)


@pytest.fixture(autouse=True)
def _many_small_pieces(monkeypatch):
    monkeypatch.setattr("moses_bridge.scoring.table_columns.SHARD_SIZE", 20_000)
    monkeypatch.setattr("phrase_scorer.columns.score_context.SHARD_SENTENCES", 1)
    monkeypatch.setattr("phrase_scorer.translators.teacher.SHARD_SIZE", 200)
    monkeypatch.setattr("moses_bridge.scoring.list_work.SHARD_LINES", 50)
    monkeypatch.setattr("phrase_scorer.training.trainer.CHECKPOINT_SECONDS", 0)
    run_stages_in_process(monkeypatch)


def run_until(command, point, fault):
    """Run in a fork, with `fault` at the `point`-th change to the disk.

    Returns the exit status, the messages, and the number of changes. A kill leaves only the first.
    """
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            report = _run_with_fault(command, point, fault)
        except BaseException:
            report = ["traceback", traceback.format_exc(), 0]
        os.write(writing, json.dumps(report).encode())
        os._exit(0)
    os.close(writing)
    with os.fdopen(reading) as pipe:
        report = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return json.loads(report) if report else (status, "", 0)


def _run_with_fault(command, point, fault):
    gc.disable()  # collecting would make the fork copy all of this process's memory
    changes = itertools.count()

    def watch(event, arguments):
        is_writing = event == "open" and arguments[2] & os.O_CREAT
        if not is_writing and event not in ("os.rename", "os.remove", "os.link", "os.truncate"):
            return
        if next(changes) != point:
            return
        if fault is FULL_DISK:  # from now on, no file can grow beyond a few bytes
            resource.setrlimit(resource.RLIMIT_FSIZE, (20, 20))
        else:
            signal.raise_signal(fault)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    main = import_module(f"phrase_scorer.cli.{command[0].replace('-', '_')}").main
    sys.addaudithook(watch)
    result = CliRunner().invoke(main, command[1:], catch_exceptions=False)
    return result.exit_code, result.stderr, next(changes)


def written():
    """The files that commands have written here. The inputs are links."""
    return sorted(f for f in Path().rglob("*") if f.is_file() and not f.is_symlink())


def outputs():
    """The contents of each output, without the times that some of them record."""
    found = {}
    for file in written():
        if re.search(r"(^|/)\.|\.work/|/stages/", name := file.as_posix()):
            continue
        found[name] = data = file.read_bytes()
        if file.name == "learning-curve.tsv":
            found[name] = [line.split(b"\t")[3:] for line in data.splitlines()]
        elif file.name == "results.json":
            found[name] = json.loads(data) | {"timing": None}
        elif file.name in ("report.html", "results.md"):
            found[name] = data.splitlines()[-1]
    return found


def restore(snapshot):
    for file in Path().iterdir():
        shutil.rmtree(file) if file.is_dir() and not file.is_symlink() else file.unlink()
    shutil.copytree(snapshot, ".", symlinks=True, dirs_exist_ok=True)


class Trial:
    """A command, the outputs of an earlier run, and those of an uninterrupted run after that."""

    def __init__(self, name, snapshots):
        line, earlier_options = COMMANDS[name]
        self.name, self.command, self.snapshots = name, line.split(), snapshots
        if name in OVERWRITING:
            self.command.append("--overwrite")
        if earlier_options:
            run(*self.command, *earlier_options.split())
        self.earlier = outputs()
        for file in self.earlier:
            Path(file).chmod(0o600)
        shutil.copytree(".", snapshots / "earlier", symlinks=True)
        status, messages, self.points = run_until(self.command, -1, None)
        assert status == 0, messages
        self.expected = outputs()
        assert self.expected != self.earlier
        assert {Path(file).stat().st_mode & 0o777 for file in self.earlier} <= {0o600}
        restore(snapshots / "earlier")

    def interrupt(self, point, fault):
        print(f"Fault {fault} at point {point} of {self.points}")
        status, messages, _ = run_until(self.command, point, fault)
        if fault is FULL_DISK and status == 0:  # nothing was left to write
            assert outputs() == self.expected
        elif fault == signal.SIGKILL:
            assert status == -fault, messages
        else:
            assert status == 1, messages
            assert messages.endswith("File too large\n" if fault is FULL_DISK else "Aborted!\n")
        self.check_whole(fault)

    def check_whole(self, fault):
        now, keystone = outputs(), KEYSTONES.get(self.name)
        if keystone and keystone not in now:
            assert fault == signal.SIGKILL  # between two renames, so the new files are complete
            return
        now.pop("out/experiment.json", None)  # it says whether the experiment has finished
        for file in self.earlier.keys() - {"out/experiment.json"}:
            assert now.get(file) in (self.earlier[file], self.expected.get(file)), file
        if keystone:
            together = [file for file in self.earlier if file.startswith("out/")]
            states = (self.earlier, self.expected)
            assert any(all(now[file] == state[file] for file in together) for state in states)

    def check_rerun(self):
        run(*self.command)
        assert outputs() == self.expected
        unfinished = r"\.partial|\.new-|\.unfinished-build|\.replacement|\.work/"
        assert [file for file in written() if re.search(unfinished, file.as_posix())] == []

    def kept_pieces(self):
        """What a killed run has left besides its outputs; for training in place, those too."""
        files = (file for file in written() if file.stat().st_size and file.suffix != ".log")
        return [file for file in files if file.as_posix() not in self.earlier]


def damage(file, is_cut):
    print(f"Damage to {file}")
    data = file.read_bytes()
    half = len(data) // 2
    file.write_bytes(data[:half] if is_cut else data[:half] + bytes(len(data) - half))


def some(items, count, chance):
    return items if EVERY_POINT else chance.sample(items, min(count, len(items)))


@pytest.mark.parametrize("name", [name for name in COMMANDS if EVERY_POINT or name not in SLOW])
def test_earlier_outputs_stay_whole_and_a_rerun_finishes(name, inputs, tmp_path_factory):
    trial, chance = Trial(name, tmp_path_factory.mktemp("snapshots")), random.Random(name)
    for fault, count in [(signal.SIGKILL, 2), (FULL_DISK, 2), (chance.choice(CAUGHT_SIGNALS), 1)]:
        for point in some(range(trial.points), count, chance):
            trial.interrupt(point, fault)
            trial.check_rerun()
            restore(trial.snapshots / "earlier")

    trial.interrupt(trial.points * 2 // 3, signal.SIGKILL)
    shutil.copytree(".", killed := trial.snapshots / "killed", symlinks=True)
    for number, piece in enumerate(some(trial.kept_pieces(), 2, chance)):
        restore(killed)
        damage(piece, is_cut=number % 2)
        trial.check_rerun()


@pytest.mark.parametrize("name", SLOW)
def test_a_slow_command_survives_all_faults_in_a_row(name, inputs, tmp_path_factory):
    trial, chance = Trial(name, tmp_path_factory.mktemp("snapshots")), random.Random(name)
    for fault in (FULL_DISK, signal.SIGTERM, signal.SIGKILL):
        trial.interrupt(chance.randrange(trial.points // 8, trial.points // 4), fault)
    for number, piece in enumerate(some(trial.kept_pieces(), 4, chance)):
        damage(piece, is_cut=number % 2)
    if name == "experiment":
        damage(Path("out/stages/system/lm.arpa.gz"), is_cut=True)
        damage(Path("out/experiment.json"), is_cut=True)
    trial.check_rerun()


@pytest.mark.parametrize("name", UNNAMED_OUTPUTS)
def test_a_killed_job_knows_its_own_files(name, inputs, tmp_path_factory):
    """The last points are those at which the outputs take their names."""
    command, empty = UNNAMED_OUTPUTS[name].split(), tmp_path_factory.mktemp("snapshots") / "empty"
    shutil.copytree(".", empty, symlinks=True)
    points, expected = run_until(command, -1, None)[2], outputs()
    for point in some(range(0 if EVERY_POINT else points // 2, points), 1, random.Random(name)):
        restore(empty)
        assert run_until(command, point, signal.SIGKILL)[0] == -signal.SIGKILL
        run(*command)
        assert outputs() == expected


def test_damage_to_every_file_of_a_tuning_folder_is_repaired(inputs):
    command = [*COMMANDS["tune-system"][0].split(), "--work-dir", "kept.work"]
    run(*command)
    expected = outputs()
    for file in (Path("kept.work/tuning.json"), *Path("kept.work").rglob("*.gz")):
        damage(file, is_cut=True)
    assert "is damaged, so that part of the work is done again" in run(*command).stderr
    assert outputs() == expected
