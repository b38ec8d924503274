"""A system that was copied from elsewhere, with the old paths in its ini."""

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
