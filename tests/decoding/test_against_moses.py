"""The decoder against Moses: its stored answers always, and the program itself if it is there."""

import shlex
import subprocess
from itertools import islice
from pathlib import Path

import pytest

from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.formats.ini.ini_paths import with_absolute_paths
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from tests.decoding.toy import ToySystem
from tests.moses import moses_answer, run_moses
from tests.support import SAMPLE_MODELS, executable, run, weights_in

DETAILS = ["-include-segmentation-in-n-best", "-print-alignment-info-in-n-best"]


def assert_same_lists(ours, theirs, share):
    """At least `share` of Moses's derivations are ours too, and these have equal features."""
    derivations = {(h.sentence, h.words, h.extra): h for _, h, *_ in read_nbest(ours)}
    expected = [line.hypothesis for line in read_nbest(theirs)]
    common = [h for h in expected if (h.sentence, h.words, h.extra) in derivations]
    assert len(common) >= share * max(len(expected), len(derivations))
    for hypothesis in common:
        found = derivations[hypothesis.sentence, hypothesis.words, hypothesis.extra]
        assert found.layout == hypothesis.layout
        values = pytest.approx([*hypothesis.dense, hypothesis.total], abs=1.001e-3)
        assert [*found.dense, found.total] == values


def write_head(path, source, count):
    Path(path).write_text(
        "".join(f"{' '.join(s)}\n" for s in islice(read_sentences(source), count))
    )


def test_the_sample_is_translated_as_moses_did(sample):
    flags = ["-n-best-list", "list", 20, "distinct", DETAILS[0]]
    result = run("hybrid-decoder", "-f", sample / "moses.ini", "-i", sample / "dev.en", *flags)
    assert result.stdout_bytes == (sample / "dev.best").read_bytes()
    assert_same_lists("list", sample / "dev.nbest.gz", share=0.98)


def test_threads_do_not_change_the_lists(sample):
    sentences = list(read_sentences(sample / "dev.en"))[:40]
    flags = ["-search-algorithm", "1"]
    one, three = (BuiltinDecoder(sample / "moses.ini", flags=flags, threads=n) for n in (1, 3))
    assert list(three.decode(sentences, size=50)) == list(one.decode(sentences, size=50))


def test_weights_are_shown_as_moses_did(shared):
    result = run("hybrid-decoder", "-f", shared / "moses-run/moses.ini", "-show-weights")
    assert result.stdout.strip() == (shared / "moses-run/show-weights.txt").read_text().strip()


def compare_with_moses(name, models, flags, share):
    arguments = ["-f", "moses.ini", "-i", "input", *flags, *DETAILS]
    arguments += ["-n-best-list", "list", "20", "distinct", "-alignment-output-file", "links"]

    def ask():
        best = run_moses("moses", *arguments)
        return {"best": best} | {file: Path(file).read_bytes().decode() for file in outputs}

    outputs = ("list", "links")
    result = run("hybrid-decoder", *arguments)
    ours = {file: Path(file).rename(f"our-{file}") for file in outputs}
    theirs = moses_answer(name, ask, given=[Path("moses.ini"), Path("input"), *models, *arguments])
    assert result.stdout_bytes == theirs["best"].encode()
    assert ours["links"].read_bytes() == theirs["links"].encode()
    Path("their-list").write_bytes(theirs["list"].encode())
    assert_same_lists(ours["list"], "their-list", share)


SWITCHES = {
    "cube-pruning": "-search-algorithm 1 -cbp 100 -t -mu",
    "any-distortion": "-search-algorithm 1 -cbp 50 -s 10 -dl -1 -print-alignment-info",
    "short-phrases": "-s 20 -dl 3 -max-phrase-length 2 -weight-overwrite 'LM0= 0.2'",
}


@pytest.mark.parametrize("name", SWITCHES)
def test_switches_act_as_in_moses(sample, name):
    with_absolute_paths(MosesIni.read(sample / "moses.ini")).write("moses.ini")
    write_head("input", sample / "test.en", 20)
    compare_with_moses(f"switches-{name}", SAMPLE_MODELS, shlex.split(SWITCHES[name]), share=0.9)


@pytest.mark.parametrize(
    "reordering",
    ["mslr-bidirectional-fe", "leftright-forward-f", "monotonicity-bidirectional-fe"],
)
def test_reordering_types_and_feature_options_act_as_in_moses(reordering):
    toy = ToySystem(3, reordering, order=2)  # KenLM refuses longer n-grams pruned at random
    width = toy.reordering_size
    lines = Path("table").read_text().splitlines(keepends=True)
    Path("table").write_text("".join(line for line in lines if "|||  |||" not in line))
    text = Path("moses.ini").read_text().replace("\nLM= ", "\nLM= 0.4 ")
    text = text.replace("path=lm", "path=lm oov-feature=1")
    text = text.replace("path=table", "path=table tuneable-components=0,1")
    text = text.replace("type=", f"default-scores={','.join(['0.3'] * width)} type=")
    Path("moses.ini").write_text(text)
    Path("input").write_text("a b c a\n\nc q b\nb b a c c\n")
    models = [Path(name) for name in ("table", "reordering", "lm")]
    compare_with_moses(f"reordering-{reordering}", models, [], share=0.9)
    arguments = ["-f", "moses.ini", "-show-weights"]
    shown = moses_answer(
        f"weights-{reordering}", lambda: run_moses("moses", *arguments), given=[text, *arguments]
    )
    assert run("hybrid-decoder", *arguments).stdout.split() == shown.split()


def test_mert_moses_tunes_with_the_built_in_decoder(moses_root, sample):
    ini = with_absolute_paths(MosesIni.read(sample / "moses.ini"))
    ini.write("moses.ini")
    for side in ("en", "fr"):
        write_head(f"dev.{side}", sample / f"dev.{side}", 30)
    command = [moses_root / "scripts/training/mert-moses.pl", Path("dev.en").absolute()]
    command += [
        Path("dev.fr").absolute(),
        executable("hybrid-decoder"),
        Path("moses.ini").absolute(),
    ]
    command += ["--mertdir", moses_root / "bin", "--maximum-iterations=2", "--nbest=20"]
    command += ["--decoder-flags=-search-algorithm 1", "--random-restarts=1"]
    subprocess.run(["perl", *command], capture_output=True, check=True)
    tuned = MosesIni.read("mert-work/moses.ini")
    assert weights_in(tuned).keys() == weights_in(ini).keys()
    assert weights_in(tuned)["LM0"] != weights_in(ini)["LM0"]
    assert run("hybrid-decoder", "-f", tuned.path, "-i", "dev.en").stdout.count("\n") == 30
