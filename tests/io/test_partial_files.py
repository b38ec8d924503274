import os
from pathlib import Path

import pytest

from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.io.writing import atomic_text, write_lines


def publish(outputs, outdated=()):
    work = WorkFolder(Path("work"), "job")
    work.begin()
    for name in outputs:
        with work.making(name) as file:
            write_lines(file, ["new"])
    work.publish({name: name for name in outputs}, outdated)


@pytest.mark.parametrize("write", [lambda name: write_lines(name, ["new"]), lambda n: publish([n])])
def test_a_killed_runs_file_is_cleared_but_not_a_live_runs(write):
    others = [Path(".out[1].notes.partial"), Path(".out1.0123abcd.partial")]
    with atomic_text("out[1]") as live:
        for file in (Path(".out[1].0123abcd.partial"), *others):
            file.write_text("left")
        live.write("live")
        write("out[1]")
    assert Path("out[1]").read_text() == "live"
    assert sorted(Path().glob(".*")) == sorted(others)


def test_a_private_output_is_private_while_it_is_rewritten():
    Path("out").touch(0o600)
    with atomic_text("out"):
        assert [file.stat().st_mode & 0o777 for file in Path().iterdir()] == [0o600, 0o600]


def test_ctrl_c_during_publishing_leaves_no_mixture(monkeypatch):
    replace, pending = os.replace, {"b"}

    def interrupted(source, target):
        if Path(target) == Path.cwd() / "b" and pending:
            pending.clear()
            raise KeyboardInterrupt
        replace(source, target)

    for name in "abc":
        write_lines(name, ["old"])
    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish("abc", [Path("c")])
    assert [Path(name).read_text() for name in "abc"] == ["new\n"] * 3
