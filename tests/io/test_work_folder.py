import gzip
import os
from pathlib import Path

import pytest

from moses_bridge.io.work_folder import RECORD, WorkFolder, WorkRecord


def begun(fingerprint="job", **keywords):
    work = WorkFolder(Path("work"), fingerprint, **keywords)
    work.begin()
    return work


def make(work, name, data):
    with work.making(name) as file:
        file.write_bytes(data)


def test_a_rerun_of_the_same_job_finds_its_pieces_and_another_job_does_not():
    make(begun(), "piece", b"text")
    assert begun().has("piece")
    assert not begun("other").has("piece")
    assert [file.name for file in Path("work").iterdir()] == [RECORD]


@pytest.mark.parametrize("damaged", [b"", b"tex", b"te\0t", b"text and more"])
def test_a_damaged_piece_does_not_count(damaged, caplog):
    work = begun()
    make(work, "piece", b"text")
    work.finish([Path("work/piece")])
    assert WorkFolder(Path("work"), "job").has_finished()
    Path("work/piece").write_bytes(damaged)
    assert not WorkFolder(Path("work"), "job").has_finished()
    assert "work/piece is damaged" in caplog.text


def test_nothing_counts_without_a_readable_record():
    make(begun(), "piece", b"text")
    os.truncate(Path("work", RECORD), 20)
    assert not begun(earlier=WorkRecord("job")).has("piece")


def test_a_piece_survives_an_interruption_of_its_replacement(monkeypatch):
    work, replace = begun(), Path.replace
    make(work, "piece", b"old")

    def replace_only_the_record(file, target):
        if Path(target).name == "piece":
            raise KeyboardInterrupt
        return replace(file, target)

    monkeypatch.setattr(Path, "replace", replace_only_the_record)
    with pytest.raises(KeyboardInterrupt):
        make(work, "piece", b"new")
    assert begun().has("piece")
    assert Path("work/piece").read_bytes() == b"old"


def test_a_growing_piece_is_cut_back_to_its_recorded_end():
    work = begun()
    work.append({"log": b"one "})
    work.append({"log": b"two "})
    Path("work/log").write_bytes(b"one two thr")
    work = begun()
    assert work.rewind("log")
    work.append({"log": b"three"})
    assert begun().rewind("log")
    assert Path("work/log").read_bytes() == b"one two three"
    Path("work/log").write_bytes(b"one")
    assert not begun().rewind("log")


def test_a_folder_without_a_record_keeps_all_but_broken_archives():
    Path("work").mkdir()
    Path("work/whole.gz").write_bytes(gzip.compress(b"text"))
    Path("work/cut.gz").write_bytes(gzip.compress(b"text")[:-5])
    work = begun(earlier=WorkRecord("job"))
    assert (work.has("whole.gz"), work.has("cut.gz")) == (True, False)


@pytest.mark.parametrize("can_link", [True, False])
def test_publishing_replaces_the_outputs_and_leaves_nothing_beside_them(can_link, monkeypatch):
    def refuse(*_):
        raise PermissionError

    if not can_link:
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    work = begun()
    make(work, "piece", b"new")
    for name in ("output", "outdated"):
        Path(name).write_bytes(b"old")
    work.publish({"piece": "output"}, [Path("outdated")])
    assert Path("output").read_bytes() == b"new"
    assert work.has("piece")
    assert sorted(file.name for file in Path().iterdir()) == ["output", "work"]
