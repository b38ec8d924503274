"""A system that was copied from elsewhere, with the old paths in its ini."""

import shutil
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from tests.decoding.small_system import INI, copy_system, our_list
from tests.support import run


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()


def test_each_command_names_the_copy_and_the_cure():
    Path("copy/model").mkdir(parents=True)
    Path("copy/tuning").mkdir()
    Path("pt").rename("copy/model/pt")
    Path("lm.arpa").rename("copy/tuning/lm")
    ini = "copy/tuning/moses.ini"
    Path(ini).write_text(INI.replace("=pt", "=/old/model/pt").replace("=lm.arpa", "=/old/lm"))
    tuning = ["--ini", ini, "--source", "ref", "--ref", "ref", "-o", "tuned.ini"]
    for message in (
        run("hybrid-decoder", "-f", ini, status=2).stderr,
        run("tune-weights", *tuning, status=2).stderr,
        run("hybrid-mt", "check", ini, status=2).stdout,
    ):
        assert f"{Path.cwd()}/copy/" in message
        assert f"hybrid-mt relocate {ini} -o new.ini" in message
    run("hybrid-mt", "relocate", ini, "-o", "new.ini")
    assert our_list("new.ini", "see house\n")[0][0] == "vois maison"
    assert check_file("new.ini") == []


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/old/lost", "moses.ini:12: /old/lost was not found"),
        ("/elsewhere/pt", "could be the copy of either"),
    ],
)
def test_nothing_is_guessed(path, message):
    Path("moses.ini").write_text(INI.replace("=pt", "=/old/pt").replace("lm.arpa", path))
    assert message in run("hybrid-mt", "relocate", "moses.ini", "-o", "new.ini", status=2).stderr
    assert not Path("new.ini").exists()


@pytest.mark.parametrize("ini", ["working/train/model/moses.ini", "working/mert-work/moses.ini"])
@pytest.mark.parametrize("keeps_original", [False, True])
def test_the_layout_of_the_baseline_tutorial(ini, keeps_original):
    places = {"pt": "working/train/model/pt", "lm.arpa": "lm/lm.arpa"}
    text = INI
    for name, place in places.items():
        Path("home", place).parent.mkdir(parents=True)
        Path(name).rename(Path("home", place))
        text = text.replace(f"={name}", f"={Path('home', place).absolute()}")
    Path("home/working/mert-work").mkdir()
    Path("home", ini).write_text(text)
    (shutil.copytree if keeps_original else shutil.move)("home", "copy")
    run("hybrid-mt", "relocate", f"copy/{ini}", "-o", "new.ini")
    assert Path("new.ini").read_text() == text.replace(f"{Path.cwd()}/home", f"{Path.cwd()}/copy")


def test_a_model_that_is_in_place_is_not_taken_for_the_copy_of_its_namesake():
    for folder, name in (("model", "pt"), ("lm", "lm.arpa")):
        Path(folder).mkdir()
        Path(name).rename(f"{folder}/data")
    text = INI.replace("=pt", f"={Path.cwd()}/model/data")
    Path("model/moses.ini").write_text(text := text.replace("=lm.arpa", f"={Path.cwd()}/lm/data"))
    run("hybrid-mt", "relocate", "model/moses.ini", "-o", "new.ini")
    assert Path("new.ini").read_text() == text


def test_paths_are_relative_where_only_that_avoids_a_space(monkeypatch):
    Path("my work/run").mkdir(parents=True)
    for name in ("moses.ini", "pt", "lm.arpa"):
        Path(name).rename(Path("my work", name))
    refusal = run("hybrid-mt", "relocate", "my work/moses.ini", "-o", "new.ini", status=2).stderr
    assert "holds a space" in refusal
    monkeypatch.chdir("my work/run")
    run("hybrid-mt", "relocate", "../moses.ini", "-o", "new.ini")
    assert " path=../pt " in Path("new.ini").read_text()
