import gc
import gzip
import math
import random
import threading
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from moses_bridge.core.errors import RunError
from moses_bridge.core.features import Weights
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.lm.ngram_scorer import LanguageModelScorer
from phrase_scorer.scorers.rescore_nbest import rescore_nbest
from tests.moses import moses_answer, run_moses
from tests.support import run

INI = """[feature]
UnknownWordPenalty
KENLM name=LM0 path=lm
WordPenalty
[weight]
LM0= 0.5
WordPenalty0= -1
"""
# The last line has the best printed features, but it copies an unknown word.
LIST = """0 ||| a b  ||| LM0= -8 WordPenalty0= -2 ||| -2
0 ||| a b c  ||| LM0= -12 WordPenalty0= -3 ||| -3
0 ||| b  ||| LM0= -9 WordPenalty0= -1 ||| -3.5
0 ||| a b c x  ||| LM0= -1 WordPenalty0= -4 ||| -96.5
"""
ARPA = """\\data\\
ngram 1=5
ngram 2=3

\\1-grams:
-2\t<unk>
-99\t<s>\t-0.5
-0.7\t</s>
-0.6\ta\t-0.25
-0.8\tb\t-0.4

\\2-grams:
-0.1\t<s> a
-0.2\ta b
-0.3\tb </s>

\\end\\
"""


class Length:
    """Scores a pair by its target's length, and remembers what it was asked."""

    names = ("Length",)

    def __init__(self):
        self.asked = []

    def score(self, pairs):
        self.asked += pairs
        return np.array([[float(len(target))] for _, target in pairs])


@pytest.fixture
def files():
    for name, text in {"moses.ini": INI, "list": LIST, "source": "u v\n"}.items():
        Path(name).write_text(text)


def hypotheses(path):
    return [line.hypothesis for line in read_nbest(path)]


def ranking(path):
    return [(" ".join(h.words), pytest.approx(h.total, abs=1e-4)) for h in hypotheses(path)]


def rescore(*arguments, **keywords):
    return run("rescore-nbest", "list", "--source", "source", *arguments, **keywords)


def test_the_decoders_own_weights_return_its_choice_and_its_totals(sample):
    arguments = ["--source", sample / "dev.en", "--ini", sample / "moses.ini"]
    run("rescore-nbest", sample / "dev.nbest.gz", *arguments, "--best", "best", "-o", "out.gz")
    theirs, ours = hypotheses(sample / "dev.nbest.gz"), hypotheses("out.gz")
    assert min(h.total for h in theirs) < -100
    assert [h.total for h in ours] == pytest.approx([h.total for h in theirs], abs=2e-3)
    totals = {(h.sentence, " ".join(h.words)): h.total for h in reversed(theirs)}
    lines = (path.read_text().splitlines() for path in (Path("best"), sample / "dev.best"))
    for number, (best, moses) in enumerate(zip(*lines, strict=True)):
        assert totals[number, best] == totals[number, moses.strip()]


@pytest.mark.parametrize("ini", ["moses.ini", "tuned-since.ini", None])
def test_new_weights_keep_the_unknown_word_term(files, ini):
    Path("tuned-since.ini").write_text(INI.replace("0.5", "0.1"))
    weights = Weights({"LM0": [1], "WordPenalty0": [0], "Length": [5]})
    result = rescore_nbest("list", "source", [Length()], output="out", ini=ini, weights=weights)
    assert ranking("out") == [("a b c", 3), ("a b", 2), ("b", -4), ("a b c x", -81)]
    assert result.changed == 1


def test_untuneable_features_and_columns_stay_in_the_total(files):
    ini = INI.replace("path=lm", "path=lm tuneable-components=0,1").replace("0.5", "7 0.5")
    Path("moses.ini").write_text(ini)
    Path("list").write_text(LIST.replace("||| -3.5", "||| -10.5"))
    rescore_nbest("list", "source", output="out", ini="moses.ini", weights=Weights({"LM0": [0]}))
    assert ranking("out") == [("a b c", 3), ("a b", 2), ("b", -6), ("a b c x", -96)]


def test_even_average(files):
    rescore_nbest("list", "source", [Length()], output="out", average=["Length"])
    assert dict(ranking("out")) == {"a b": 0, "a b c": 0, "b": -1.25, "a b c x": -96.25}


def test_sparse_weights_come_from_the_ini_and_its_weight_file(files):
    Path("moses.ini").write_text(f"{INI}LM0_a= 2\n[weight-file]\nsparse\n")
    Path("sparse").write_text("LM0_a 100\nLM0_b 3\n")
    Path("list").write_text(
        "0 ||| a ||| LM0= -2 LM0_a= 1 WordPenalty0= -1 ||| 2\n"
        "0 ||| b ||| LM0= -2 LM0_b= 2 LM0_c= 9 WordPenalty0= -1 ||| 6\n"
    )
    rescore("--ini", "moses.ini", "-o", "out")
    assert ranking("out") == [("b", 6), ("a", 2)]


def test_old_inis_weigh_old_lists(files):
    Path("moses.ini").write_text(
        "[ttable-file]\n0 0 0 2 table\n[weight-t]\n1\n2\n[weight-w]\n-1\n[weight-d]\n3\n"
    )
    Path("list").write_text("0||| a ||| d: -1 tm: -1 -2 w: -1 ||| -7\n")
    Path("weights").write_text("w= 0\n")
    rescore("--ini", "moses.ini", "--weights", "weights", "-o", "out")
    assert ranking("out") == [("a", -8)]


def test_only_the_features_change_and_equal_pairs_are_scored_once(files):
    lines = [
        "0 ||| a |0-0| UNKv |1-1|  ||| LM0= -1 LM0_x= 2{} ||| -1.50 ||| 0=0 1=1 ||| 0-0 1-1 ",
        "0 ||| a v |0-1|  ||| LM0= -2{} ||| -2e+00 ||| 0-1=0-1 ||| ",
    ]
    Path("list").write_text("".join(line.format("") + "\n" for line in lines))
    rescore_nbest("list", "source", [scorer := Length()], output="out")
    assert Path("out").read_text().splitlines() == [line.format(" Length= 2") for line in lines]
    assert scorer.asked == [(("u", "v"), ("a", "v"))]


def test_gaps_disorder_blank_lines_and_empty_hypotheses(files, caplog):
    Path("source").write_text("s\n\nt\nu\nv\n")
    Path("list").write_text(
        "3 ||| c ||| F= 1 ||| 1\n\n1 |||  ||| F= 1 ||| 1\n3 ||| d ||| F= 2 ||| 2\n"
    )
    rescore_nbest("list", "source", [Length()], output="out", best="best")
    assert Path("best").read_text() == "\n\n\nc\n\n"
    assert [(h.sentence, h.dense) for h in hypotheses("out")] == [
        (1, (1, 0)),
        (3, (1, 1)),
        (3, (2, 1)),
    ]
    assert len(caplog.messages) == 2
    assert "1 blank line(s), first on line 2" in caplog.text
    assert "no entry for 3 of the 5 sentences of source, first id 0" in caplog.text


def test_order_and_threads_do_not_change_the_result(sample, monkeypatch):
    monkeypatch.setattr("moses_bridge.scoring.list_work.SHARD_LINES", 100)
    lines = gzip.decompress((sample / "dev.nbest.gz").read_bytes()).splitlines(keepends=True)
    places = random.Random(1).sample(range(250), 250)
    Path("list").write_bytes(b"".join(sorted(lines, key=lambda s: places[int(s.split()[0])])))
    source = sample / "dev.en"
    rescore_nbest(sample / "dev.nbest.gz", source, [Length()], output="one", average=["Length"])
    rescore_nbest("list", source, [Length()], output="two", average=["Length"], threads=3)
    assert Path("one").read_bytes() == Path("two").read_bytes()


@pytest.mark.parametrize(
    "store",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.rstrip().encode("utf-16"),
        lambda text: text.replace(" ", "\t").encode(),
    ],
    ids=["gzip", "windows", "utf-16", "tabs"],
)
def test_every_input_may_be_stored_in_other_ways(files, store):
    Path("weights").write_text("LM0= 0.1\n")
    arguments = ("--ini", "moses.ini", "--weights", "weights", "-o")
    rescore(*arguments, "clean")
    for path in map(Path, ("list", "source", "moses.ini", "weights")):
        path.write_bytes(store(path.read_text()))
    rescore(*arguments, "other.xz")
    assert hypotheses("other.xz") == hypotheses("clean")


def test_foreign_bytes_and_spaces_are_copied(files):
    word = b"caf\xe9\xc2\xa0\rx\xe2\x80\xa8"
    line = b"0 ||| " + word + b" ||| F= 1 ||| 1\n"
    result = run(
        "rescore-nbest", "-", "--source", "source", "--best", "best", "-o", "-", stdin=line
    )
    assert result.stdout_bytes == line
    assert Path("best").read_bytes() == word + b"\n"
    assert result.stderr.count("not UTF-8, first on line 1") == 1


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"list": LIST + "1 ||| a ||| F= 1 ||| 1"}, [], "list:5: sentence id 1 is past the end"),
        ({"list": LIST + "0 ||| a"}, [], "list:5: 2 field(s)"),
        ({"list": LIST.replace("\n", " ||| 0-0\r")}, [], "lone carriage returns"),
        ({"list": "\xa0" + LIST}, [], r"list:1: the sentence id '\xa00'"),
        ({"moses.ini": INI + "LM0="}, ["--ini", "moses.ini"], "moses.ini:8: LM0 has 0 weight(s)"),
        ({"moses.ini": INI + "[weight-file]\nout"}, ["--ini", "moses.ini"], "also an input"),
        ({"list": ""}, [], "list:1: the file is empty"),
        ({"list": gzip.compress(LIST.encode())[:-12]}, [], "truncated"),
        ({"source": "a " * 1001}, [], "source:1: 1,001 words"),
        ({"w": "LM0= 1 2"}, ["--weights", "w"], "w: LM0 has 2 weight(s), but 1 value(s)"),
        ({"w": "LM0= 1"}, ["--weights", "w"], "w: no weight for WordPenalty0"),
        ({"w": "Rnn= 1"}, ["--weights", "w", "--ini", "moses.ini"], "w: Rnn has a weight, but"),
        ({"w": "\nLM0= nan"}, ["--weights", "w"], "w:2: the weight 'nan'"),
        ({}, ["--weights", "moses.ini"], "Give a moses.ini as --ini"),
        ({"moses.ini": INI + "LM0= 1 2"}, ["--ini", "moses.ini"], "moses.ini:8: LM0 has 2"),
        ({"moses.ini": "[feature]\nDistortion"}, ["--ini", "moses.ini"], "knows none of"),
        ({}, ["--best", "source"], "source: this output is also an input"),
        ({}, ["--lm", "source"], "source:1: not an ARPA"),
        ({}, ["--average"], "--average needs"),
    ],
)
def test_bad_input_is_named_and_the_old_output_survives(files, changes, arguments, message):
    for name, content in {**changes, "out": "old"}.items():
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    assert message in rescore(*arguments, "-o", "out", status=2).stderr
    assert Path("out").read_text() == "old"
    assert not list(Path().glob(".*"))


def test_a_misspelt_weight_in_the_ini_brings_a_warning(files):
    assert "Warning" not in rescore("--ini", "moses.ini").stderr
    Path("moses.ini").write_text(INI.replace("LM0= ", "lm0= "))
    assert "moses.ini: LM0 has no weights, so it gets 1" in rescore("--ini", "moses.ini").stderr


def test_a_broken_model_writes_nothing(files):
    scorer = Length()
    scorer.score = lambda pairs: np.full((len(pairs), 1), math.nan)
    with pytest.raises(RunError, match="not finite"):
        rescore_nbest("list", "source", [scorer], output="out")
    assert not Path("out").exists()


def test_memory_does_not_grow_with_an_ordered_list(monkeypatch, request):
    request.addfinalizer(partial(gc.set_threshold, *gc.get_threshold()))
    gc.set_threshold(700)  # the commands let more garbage gather than this small list makes
    monkeypatch.setattr("moses_bridge.scoring.list_work.SHARD_LINES", 50)
    monkeypatch.setattr("moses_bridge.formats.nbest.nbest_totals.SAMPLE_LINES", 50)
    word = "w" * 300  # so that even the short list takes several blocks to read

    def peak(sentences):
        Path("source").write_text("".join(f"word{n} a\n" for n in range(sentences)))
        lines = (
            f"{n} ||| {word}{n} {k} ||| F= {k} ||| {k}\n" for n in range(sentences) for k in "4321"
        )
        Path("list").write_text("".join(lines))
        tracemalloc.start()
        rescore_nbest("list", "source", output="out", best="best", weights=Weights({"F": [-1]}))
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(20)  # imports and caches
    assert peak(2000) < 1.5 * peak(200)


class TestLanguageModels:
    def columns(self, sample, *models):
        arguments = [argument for model in models for argument in ("--lm", model)]
        source = sample / "dev.en"
        run("rescore-nbest", sample / "dev.nbest.gz", "--source", source, *arguments, "-o", "out")
        found = hypotheses("out")
        values = np.array([h.dense for h in found])
        return {name: values[:, place.start] for name, place in found[0].layout.columns.items()}

    def test_the_score_is_moses_own(self, sample):
        arpa = gzip.decompress((sample / "lm.arpa.gz").read_bytes()).decode()
        Path("windows").write_bytes(
            arpa.replace("&apos;", "'").replace("\n", "\r\n").encode("utf-16")
        )
        columns = self.columns(sample, sample / "lm.arpa.gz", "Other=windows")
        assert columns["Ngram0"] == pytest.approx(columns["LM0"], abs=2e-3)
        assert columns["Other"] == pytest.approx(columns["LM0"], abs=2e-3)

    def test_without_kenlm(self, sample, monkeypatch):
        monkeypatch.setattr("moses_bridge.lm.ngram_loader.find_spec", lambda name: None)
        columns = self.columns(sample, sample / "lm.arpa.gz")
        assert columns["Ngram0"] == pytest.approx(columns["LM0"], abs=2e-3)

    def test_binary(self, files):
        pytest.importorskip("kenlm")
        Path("lm").write_text(ARPA)

        def ask():
            run_moses("build_binary", "lm", "built")
            return Path("built").read_bytes().hex()

        Path("binary").write_bytes(bytes.fromhex(moses_answer("binary-lm", ask, given=[ARPA])))
        rescore("--lm", "binary", "-o", "out")
        # By hand: "a b" has its three bigrams. "b" backs off from <s>. "c" and "x" are unknown.
        expected = {"a b": -0.6, "b": -1.6, "a b c": -3.4, "a b c x": -5.4}
        scores = {" ".join(h.words): h.dense[-1] / math.log(10) for h in hypotheses("out")}
        assert scores == pytest.approx(expected, abs=1e-4)

    @pytest.mark.parametrize(
        ("name", "message"), [("LM0", "already has a feature LM0"), ("my_lm", "for sparse")]
    )
    def test_names_that_would_mislead_moses(self, files, sample, name, message):
        assert message in rescore("--lm", f"{name}={sample / 'lm.arpa.gz'}", status=2).stderr

    def test_one_thread_is_one_thread(self, files, monkeypatch):
        Path("lm").write_text(ARPA)
        threads = []

        def score(self, pairs):
            threads.append(threading.current_thread())
            return np.zeros((len(pairs), 1))

        monkeypatch.setattr(LanguageModelScorer, "score", score)
        for default, option in (("4", 1), ("1", 2)):
            monkeypatch.setenv("OMP_NUM_THREADS", default)
            rescore("--lm", "lm", "--threads", option)
        assert [thread is threading.current_thread() for thread in threads] == [True, False]

    def test_a_model_of_other_text_is_remarked_on(self, files, sample):
        Path("list").write_text("0 ||| Völlig Andere Wörter ||| F= 1 ||| 1\n")
        result = rescore("--lm", sample / "lm.arpa.gz", "--best", "-")
        assert "100% of the words are unknown" in result.stderr
        assert "count half each" in result.stderr
        assert result.stdout == "Völlig Andere Wörter\n"


def test_moses_tunes_the_added_feature(sample):
    rescore_nbest(sample / "dev.nbest.gz", sample / "dev.en", [Length()], output="out")
    layout = hypotheses("out")[0].layout
    Path("init").write_text("".join(f"{name}= 0\n" * size for name, size in layout.features))
    files = ["--ffile", "features", "--scfile", "scores"]

    def ask():
        run_moses("extractor", *files, "-r", sample / "dev.fr", "-n", "out")
        run_moses("kbmira", *files, "--dense-init", "init", "-J", 5, "-r", 1, "-o", "tuned")
        weights = dict(line.split() for line in Path("tuned").read_text().splitlines())
        return {
            "last feature": Path("features").read_text().splitlines()[0].split()[-1],
            "weights": len(weights),
            "last weight moved": float(weights["F14"]) != 0,
        }

    given = [Path("out"), Path("init"), sample / "dev.fr"]
    assert moses_answer("tuning-an-added-feature", ask, given=given) == {
        "last feature": "Length_0",
        "weights": 15,
        "last weight moved": True,
    }


@pytest.mark.parametrize(
    ("name", "sentences", "width"),
    [
        ("wild/colon-labels.nbest.gz", 10, 15),
        ("wild/span-markers.nbest", 1, 14),
        ("moses-run/test2016.segmented.nbest", 40, 14),
    ],
)
def test_other_peoples_lists(shared, name, sentences, width):
    Path("source").write_text("x\n" * sentences)
    rescore_nbest(shared / name, "source", [Length()], output="out", best="best")
    for old, new in zip(read_nbest(shared / name), read_nbest("out"), strict=True):
        length = sum(not word.startswith("|") for word in old.fields[1].split())
        assert new.hypothesis.dense == (*old.hypothesis.dense[:width], length)
        assert new.fields[:2] + new.fields[3:] == old.fields[:2] + old.fields[3:]
        assert ":" not in new.fields[2]
    assert "|" not in Path("best").read_text()
