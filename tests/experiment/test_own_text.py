"""Whole comparisons from one file of raw pairs, and from lists of spellings."""

import shutil
from itertools import product
from pathlib import Path

import pytest
import sacrebleu

import phrase_scorer
from moses_bridge.formats.table.phrase_table import read_table
from tests.experiment.support import results_of, run_stages_in_process
from tests.pairs import sentences, spellings, write_tmx, write_tsv
from tests.report.pages import Page
from tests.support import run

TINY = {"updates": 3, "embedding": 4, "hidden": 4, "encoder_hidden": 2, "attention": 2, "maxout": 2}
SMALL = {"tuning": {"rounds": 2, "nbest": 5}, "phrase_based": {"nbest": 5}, "hybrid": {"beam": 2}}
SMALL |= {"column": {"models": []}, "models": {"rnnsearch": {"settings": TINY}}}


@pytest.fixture(autouse=True)
def _no_workers(monkeypatch):
    run_stages_in_process(monkeypatch)


def lines_of(path):
    return Path(path).read_text().splitlines()


def test_raw_pairs_are_split_scored_and_shipped_as_text():
    write_tmx("memory.tmx", [*sentences(), ("No translation", "")])
    settings = SMALL | {"models": SMALL["models"] | {"right-to-left": False, "cslm": False}}
    options = {"source_lang": "en", "target_lang": "fr", "preset": "demo", "set": settings}
    results = phrase_scorer.run_experiment("out", train="memory.tmx", raw=True, **options)
    train, dev, test = results["data"]
    assert train["dropped"] == {"with an empty side": 1}
    assert [(own["pairs"], own["in_training"]) for own in (dev, test)] == [(16, 0)] * 2

    typed, known = lines_of("out/stages/text.test-test/original.txt"), sentences()
    own = [[target for source, target in known if source == line] for line in typed]
    references = [[each[0] for each in own], [(*each, None)[1] for each in own]]
    assert any(references[1])
    for system, scores in results["tests"]["test"]["systems"].items():
        output = lines_of(f"out/outputs/{system}.test.txt")
        assert scores["bleu"]["score"] == pytest.approx(
            sacrebleu.corpus_bleu(output, references).score
        )
        assert scores["chrf"]["score"] == pytest.approx(
            sacrebleu.corpus_chrf(output, references).score
        )
    assert "case:mixed|eff:no|tok:13a" in results["dev"]["signatures"]["bleu"]
    assert results["tests"]["test"]["systems"]["hybrid"]["bleu"]["score"] > 90

    as_scored = "--model", "out", "--without-training-pairs"
    translated = run("hybrid-mt", "translate", *as_scored, stdin="\n".join(typed)).stdout
    assert translated.splitlines() == lines_of("out/outputs/hybrid.test.txt")
    page = Page("out/report.html")
    page.check_is_inert()
    for text in ("1 with an empty side", "torch 2.", "p(target | source)", "\u202f?"):
        assert text in page.text
    phrase_scorer.export("out", "tested", system="hybrid", as_tested=True)
    assert phrase_scorer.load("tested").translate(typed) == lines_of("out/outputs/hybrid.test.txt")
    phrase_scorer.export("out", "neural", system="neural")
    expected = lines_of("out/outputs/neural.test.txt")
    shutil.rmtree("out")
    assert phrase_scorer.load("neural").translate(typed) == expected


def test_the_shipped_tables_also_hold_the_pairs_that_were_split_off():
    def known(folder):
        return {entry.source[0] for entry in read_table(f"{folder}/phrase-table.gz")}

    names = ["".join(letters) for letters in product("bdfgk", "aeiou", "lmnrs")]
    write_tsv("pairs.tsv", [(f"open {name}", f"ouvrir {name}x") for name in names])
    settings = SMALL | {
        "models": SMALL["models"] | {"right-to-left": False, "cslm": False},
        "held_out": 5,
    }
    options = {"source_lang": "en", "target_lang": "fr", "preset": "demo", "set": settings}
    phrase_scorer.run_experiment("out", train="pairs.tsv", raw=True, **options)
    phrase_scorer.export("out", "all", system="smt")
    phrase_scorer.export("out", "tested", system="smt", as_tested=True)
    assert known("all") == {"open", *names} and len(known("all") - known("tested")) == 10
    typed = lines_of("out/stages/text.test-test/original.txt")
    expected = lines_of("out/stages/text.test-test/reference.txt")
    assert phrase_scorer.load("all").translate(typed) == expected
    assert "the 10 pairs that were held out" in Path("all/README.txt").read_text()
    assert "held out" not in Path("tested/README.txt").read_text()


def test_spellings_are_tuned_for_the_metric_with_a_word_list(caplog):
    pairs = spellings(260)
    for name, own in (("train", pairs[:200]), ("dev", pairs[200:230]), ("test", pairs[230:])):
        write_tsv(f"{name}.tsv", [*own, ("nn", "anna")])
    Path("words").write_text("\n".join(new for _, new in pairs))
    sets = {name: f"{name}.tsv" for name in ("train", "dev", "test")}
    options = {"source_lang": "old", "target_lang": "new", "preset": "demo", "set": SMALL}
    phrase_scorer.run_experiment("out", units="characters", extra_text="words", **sets, **options)
    assert "sources of the test set are also in the training text" in caplog.text
    results, tested = results_of("out"), [*pairs[230:], ("nn", "anna")]
    scores, output = results["tests"]["test"], lines_of("out/outputs/hybrid.test.txt")
    right = sum(line == new for line, (_, new) in zip(output, tested, strict=True))
    assert scores["systems"]["hybrid"]["accuracy"]["score"] == pytest.approx(100 * right / 31)
    assert right >= 29
    assert scores["copying"]["accuracy"] == pytest.approx(100 * sum(a == b for a, b in tested) / 31)
    listed = dict([*pairs[:200], ("nn", "anna")])
    found = sum(listed.get(old, old) == new for old, new in tested)
    assert scores["lookup"]["accuracy"] == pytest.approx(100 * found / 31)
    assert {"ExtraText1", "MemoryShare0"} <= results["weights"]["hybrid"].keys()
    assert "Distortion0" not in results["weights"]["smt"]
    assert "where lower is better" in Page("out/report.html").text

    best = min(own["cer"]["score"] for own in results["dev"]["systems"].values())
    assert results["dev"]["systems"][phrase_scorer.load("out").system]["cer"]["score"] == best
    phrase_scorer.export("out", "shipped", system="hybrid", with_training_pairs=True)
    assert phrase_scorer.load("shipped").translate([old for old, _ in tested]) == output


def test_the_memory_knows_whole_lines():
    Path("memory").write_text("a ||| b\na ||| b\na ||| c\nd ||| e\n")
    Path("list").write_text("".join(f"0 ||| {text} ||| F0= 0 ||| 0\n" for text in "bex"))
    Path("source").write_text("a\n")
    found = run("rescore-nbest", "list", "--source", "source", "--feature", "memory:memory").stdout
    values = [line.split(" ||| ")[2].split()[4::3] for line in found.splitlines()]
    expected = [[2 / 3, 1.098612, 1], [0, 0, 1], [0, 0, 0]]
    assert [list(map(float, row)) for row in values] == [
        pytest.approx(row, 1e-4) for row in expected
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--raw"], "60 distinct source texts are too few to split: it takes 100"),
        (["--raw", "--ini", "moses.ini"], "your own system has its own tokens"),
        (["--alignment", "links"], "an alignment would not fit"),
        (["--dev", "long.tsv", "--test", "test.tsv"], "long.tsv:2: 1,001 words"),
        (["--train", "long.tsv", "--dev", "pairs.tsv", "--test", "test.tsv"], "it takes 20"),
    ],
)
def test_what_cannot_work_is_refused_before_any_stage(options, message):
    write_tsv("pairs.tsv", list(dict(sentences()).items())[:60])
    write_tsv("test.tsv", [("c", "d"), ("e", "f")])
    write_tsv("long.tsv", [("a", "b"), ("a " * 1001, "b")])
    train = [] if "--train" in options else ["--train", "pairs.tsv"]
    arguments = [*train, *options, "--source-lang", "en", "--target-lang", "fr", "-o", "out"]
    assert message in run("hybrid-mt", "experiment", *arguments, status=2).stderr
    assert not Path("out").exists()
