"""The loop, around a toy decoder that picks from fixed translations, and around real ones."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sacrebleu.metrics import BLEU

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import FeatureLayout
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.work_folder import locked
from moses_bridge.tuning.optimiser import PoolTuner
from moses_bridge.tuning.tune_system import tune_system
from tests.support import ROOT, executable, run, weights_in

INI = """[feature]
UnknownWordPenalty
PhraseDictionaryMemory name=TM0 num-features=3 path=table tuneable-components=1,0,1  # kept
[weight]
TM0= 1 0.25 0
"""
LAYOUT = FeatureLayout((("TM0", 2),))


class Toy:
    """Knows 7 translations of each sentence. The second feature tells the good ones."""

    def __init__(self):
        self.calls = 0
        self.fail_at = None

    def decode(self, sentences, weights, size):
        self.calls += 1
        if self.calls == self.fail_at:
            raise KeyboardInterrupt
        for number in range(len(sentences)):
            random = np.random.default_rng(number)
            found = []
            for errors in range(7):
                words = (*"abcdefghij"[errors:], *"x" * errors)
                dense = (random.normal(), random.normal(-errors, 1.5))
                total = np.dot(dense, weights.get("TM0", (1, 0)))
                sparse = {"TM0_#x": 1.0} if errors > 4 else {}
                total += weights.sparse_score(sparse)
                found.append(Hypothesis(number, words, LAYOUT, dense, total, sparse))
            yield sorted(found, key=lambda hypothesis: -hypothesis.total)[:size]


@pytest.fixture
def files():
    Path("moses.ini").write_text(INI)
    Path("table").write_text("s ||| t ||| 1 1 1\nunused ||| t ||| 1 1 1\n")
    Path("source").write_text("s\n" * 30)
    Path("ref").write_text("a b c d e f g h i j\n" * 30)


@pytest.fixture
def toy(files, monkeypatch):
    decoder = Toy()
    monkeypatch.setattr("moses_bridge.decoding.choice.BuiltinDecoder", lambda *_, **__: decoder)
    return decoder


def tune(output="tuned.ini", **keywords):
    keywords = {"nbest_size": 3, "rounds": 4} | keywords
    return tune_system("moses.ini", "source", ["ref"], output=output, **keywords)


def test_the_tuned_ini_differs_only_in_its_tuneable_weights(toy):
    tuned = tune()
    assert tuned.after > tuned.before + 10
    ini = MosesIni.read("tuned.ini")
    assert ini.lines[:4] == tuple(INI.splitlines()[:4])
    assert weights_in(ini)["TM0"] == [tuned.weights["TM0"][0], 0.25, tuned.weights["TM0"][1]]
    name, weight = Path(ini.settings("weight-file")[0].words[0]).read_text().split()
    assert (name, float(weight)) == ("TM0_#x", tuned.weights["TM0_#x"][0])
    assert not Path("tuned.ini.work").exists()


def test_an_ini_written_elsewhere_still_finds_its_tables(toy):
    Path("other").mkdir()
    tune("other/tuned.ini")
    assert MosesIni.read("other/tuned.ini").features[1].arguments["path"] == str(
        Path.cwd() / "table"
    )


def test_a_path_that_the_tuned_ini_cannot_hold_is_refused_before_decoding(toy):
    Path("my system").mkdir()
    for name in ("moses.ini", "table"):
        Path(name).rename(Path("my system", name))
    with pytest.raises(InputError, match="holds a space"):
        tune_system("my system/moses.ini", "source", ["ref"], output="tuned.ini")
    assert toy.calls == 0


def test_the_best_round_is_kept_not_the_last(toy, monkeypatch):
    steps = iter([[0, 1, 0], [0, -1, 0], [1, -1, 0]])
    monkeypatch.setattr(PoolTuner, "optimise", lambda *_: np.array(next(steps), float))
    monkeypatch.setattr(PoolTuner, "distance", lambda *_: 0)
    assert tune().weights["TM0"] == (0, 1)
    assert toy.calls >= 3


def test_a_rerun_resumes_and_ends_alike(toy):
    whole, calls = tune("whole.ini"), toy.calls
    toy.calls, toy.fail_at = 0, 3
    with pytest.raises(KeyboardInterrupt):
        tune()
    assert not Path("tuned.ini").exists()
    toy.calls, toy.fail_at = 0, None
    assert tune() == whole
    assert toy.calls == calls - 2


@pytest.mark.parametrize(
    ("file", "old", "new", "keywords"),
    [
        ("table", "1 1 1", "1 1 2", {}),
        ("moses.ini", "0.25", "0.5", {}),
        ("source", "s", "t", {}),
        ("source", "", "", {"decoder_flags": ["-dl", "0"]}),
        ("source", "", "", {"nbest_size": 4}),
    ],
)
def test_lists_of_another_system_are_never_reused(toy, file, old, new, keywords):
    tune(rounds=1, work_dir="work")
    tune(rounds=1, work_dir="work")
    assert toy.calls == 1
    Path(file).write_text(Path(file).read_text().replace(old, new))
    tune(rounds=1, work_dir="work", **keywords)
    assert toy.calls == 2


def test_runs_share_the_first_round(toy):
    assert len(tune(rounds=2, runs=3).runs) == 3
    assert toy.calls == 4


def test_work_folders_of_others_are_left_alone(toy):
    with pytest.raises(InputError, match="not a work folder"):
        tune(work_dir=".")
    with locked(Path("busy"), "busy"), pytest.raises(InputError, match="another run"):
        tune(work_dir="busy")


def test_a_work_folder_of_format_1_opens_and_a_later_one_does_not(toy):
    shutil.copytree(ROOT / "tests/frozen/tuning-work-1", "work")
    assert tune(rounds=1, work_dir="work").after > 0
    Path("work/tuning.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="later release"):
        tune(work_dir="work")


def tune_around(script, *arguments, status):
    Path("decoder").write_text(f"#!{sys.executable}\nimport sys\n{script}\n")
    Path("decoder").chmod(0o755)
    files = ["--ini=moses.ini", "--source=source", "--ref=ref", "--moses=./decoder", "-o", "out"]
    return run("tune-weights", *files, *arguments, status=status).stderr


def test_a_failing_decoder_is_quoted_and_got_its_flags_as_text(files):
    flags = ["--decoder-flags", "-dl 4 -x '$(a) b'", "--threads", 3]
    messages = tune_around("sys.exit(f'Cannot: {sys.argv[-6:]}')", *flags, status=1)
    assert "failed with status 1" in messages
    assert "Cannot: ['-dl', '4', '-x', '$(a) b', '-threads', '3']" in messages
    assert not Path("out").exists()


def test_a_decoder_that_writes_no_list_is_a_failure(files):
    assert "wrote no usable list" in tune_around("", status=1)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("ref", "a\n", "ref: 1 lines, but source has 30"),
        ("source", "a ||| b\n" * 30, "source:1: the input holds |||"),
        ("moses.ini", INI.replace("=table", "=lost"), "moses.ini:3: lost was not found"),
        ("moses.ini", "[ttable-file]\n0 0 0 3 table\n", "convert-moses-ini-to-v2.perl"),
        ("table", "s ||| t ||| 1 1\n", "moses.ini:3: num-features=3, but"),
        ("table", "s [X] ||| t [X] ||| 1 1 1\n", "hierarchical rule"),
    ],
)
def test_bad_input_is_refused_before_decoding(files, file, text, message):
    Path(file).write_text(text)
    assert message in tune_around("raise SystemExit(1)", status=2)


@pytest.mark.parametrize("decoder", ["built-in", "built-in as a program", "moses"])
def test_the_tuned_ini_translates_as_well_as_reported(sample, request, decoder):
    for end in ("en", "fr"):
        lines = (sample / f"dev.{end}").read_text().splitlines(keepends=True)
        Path(end).write_text("".join([*lines[:30], "\n"]))
    flags = "-search-algorithm 1 -cube-pruning-pop-limit 50 -cube-pruning-deterministic-search"
    moses = None if decoder == "built-in" else executable("hybrid-decoder")
    if decoder == "moses":
        moses = request.getfixturevalue("moses_root") / "bin/moses"
    settings = {"moses": moses, "decoder_flags": flags.split(), "rounds": 3, "nbest_size": 20}
    tuned = tune_system(sample / "moses.ini", "en", ["fr"], output="tuned.ini", **settings)
    arguments = ["-f", "tuned.ini", "-i", "en", *flags.split()]
    if decoder == "moses":
        output = subprocess.run(
            [moses, *arguments], check=True, capture_output=True
        ).stdout.decode()
    else:
        output = run("hybrid-decoder", *arguments).stdout
    references = [Path("fr").read_text().splitlines()]
    measured = BLEU(tokenize="none").corpus_score(output.splitlines(), references)
    assert tuned.after == pytest.approx(measured.score)
    assert tuned.after > tuned.before


def test_a_round_moves_the_weights_a_limited_way_and_half_of_it_after_a_fall(toy, monkeypatch):
    steps = []
    monkeypatch.setattr(PoolTuner, "optimise", lambda *_: np.array([0.0, -1.0, 0.0]))
    monkeypatch.setattr(PoolTuner, "distance", lambda *_: 2.0)
    decode = toy.decode
    monkeypatch.setattr(toy, "decode", lambda *a: steps.append(a[1].get("TM0")) or decode(*a))
    assert tune(rounds=3).weights["TM0"] == (1, 0)
    assert steps == [None, pytest.approx((0.7, -0.3)), pytest.approx((0.85, -0.15))]


def test_names_with_spaces_work_around_moses(files):
    script = """from phrase_scorer.cli.hybrid_decoder import main
main(sys.argv[1:])"""
    Path("moses.ini").write_text(INI.replace(" tuneable-components=1,0,1", ""))
    tune_around(script, "-o", "my tuned.ini", "--rounds=1", status=0)
    assert weights_in(MosesIni.read("my tuned.ini"))["TM0"] == [1, 0.25, 0]


def test_sparse_weights_get_a_name_that_the_ini_can_hold(toy):
    tuned = tune("my tuned #1.ini")
    assert (
        Path("my_tuned__1.ini.sparse").read_text().split()[1] == f"{tuned.weights['TM0_#x'][0]:.9g}"
    )


@pytest.mark.parametrize("name", ["rounds", "nbest_size", "runs", "restarts"])
def test_a_huge_count_is_refused_before_decoding(toy, name):
    with pytest.raises(InputError, match=f"--{name.replace('_', '-')} must be from"):
        tune(**{name: 10**9})
    assert toy.calls == 0
