"""What tuning hands on: an ini with the decoder's flags, and weights for a list with ties."""

import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.tuning.tune_lists import tune_lists
from moses_bridge.tuning.tune_system import tune_system
from tests.decoding.small_system import MODELS, copy_system, moses_list, our_list
from tests.moses import MOSES_ROOT, moses_answer
from tests.support import ROOT, executable, weights_in

FOLDER = ROOT / "tests/faults/moses"
TEXT = "see house unknown ! ! !\n"
FLAGS = [
    *("-dl", "2", "-du", "-s", "50", "-threads", "1", "-v", "0", "-xb", "{ }"),
    *("-feature-add", "PhrasePenalty", "-weight-add", "PhrasePenalty0= 2"),
    *("-weight-overwrite", "Distortion0= -0.1"),
]


def write_system():
    copy_system()
    Path("source").write_text(TEXT)
    Path("ref").write_text("voir maison ! ! !\n")


def test_the_tuned_ini_alone_translates_as_the_flags_did():
    write_system()
    tune_system("moses.ini", "source", "ref", output="tuned.ini", decoder_flags=FLAGS, rounds=1)
    given = [Path("moses.ini"), FLAGS, TEXT, *MODELS]
    answer = moses_answer("tuned-flags", lambda: moses_list("moses.ini", TEXT, *FLAGS), given=given)
    for decode in (our_list, moses_list) if MOSES_ROOT else (our_list,):
        assert [entry[2] for entry in decode("tuned.ini", TEXT)] == [entry[2] for entry in answer]
    assert not {"threads", "verbose"} & MosesIni.read("tuned.ini").sections.keys()


def test_features_and_weights_from_flags_are_tuned_like_the_rest():
    write_system()
    settings = {"decoder_flags": FLAGS, "method": "mert", "restarts": 3}
    tuned = tune_system("moses.ini", "source", "ref", output="tuned.ini", **settings)
    assert tuned.before < tuned.after == pytest.approx(100)
    assert our_list("tuned.ini", TEXT)[0][0] == "voir maison ! ! !"
    stated = weights_in(MosesIni.read("tuned.ini"))
    assert stated["PhrasePenalty0"] == pytest.approx(tuned.weights["PhrasePenalty0"])


def test_a_flag_that_moses_lacks_stays_out_of_the_ini(caplog):
    write_system()
    settings = {"moses": executable("hybrid-decoder"), "decoder_flags": "-index never", "rounds": 1}
    tune_system("moses.ini", "source", "ref", output="tuned.ini", **settings)
    assert "[index]" not in Path("tuned.ini").read_text()
    assert "cannot hold -index" in caplog.text


@pytest.mark.parametrize(("start", "prefix"), [(".", "my system/"), ("my system/tuning", "../")])
def test_moses_is_run_in_a_folder_with_a_space_without_links(monkeypatch, start, prefix):
    monkeypatch.delattr("os.symlink")
    Path("my system/tuning").mkdir(parents=True)
    with chdir("my system"):
        write_system()
        Path("ref").write_text("vois maison unknown ! ! !\n")
    moses = MOSES_ROOT / "bin/moses" if MOSES_ROOT else executable("hybrid-decoder")
    ini, source, reference, output = (prefix + name for name in ("moses.ini", "source", "ref", "t"))
    with chdir(start):
        tuned = tune_system(ini, source, reference, output=output, moses=moses, rounds=1)
    assert tuned.before == pytest.approx(100)


def test_totals_that_tie_as_printed_keep_the_features():
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    tuned = tune_lists("tie.nbest", "tie.ref", weights="tie.weights", threads=1)
    assert tuned.weights.keys() == {"LM0", "TM0"}
    assert min(tuned.weights["LM0"] + tuned.weights["TM0"]) > 0
