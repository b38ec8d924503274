"""Inputs that would give a wrong result stop the command, and their rightful relatives do not."""

import random
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.formats.pairs.sides import read_sides
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.io.writing import write_lines
from tests.support import SAMPLE, run
from tests.training.commands import small

ENGLISH, FRENCH = ((SAMPLE / f"train.{code}").read_text().splitlines() for code in ("en", "fr"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("english-french") / "model"
    files = ["--source", SAMPLE / "dev.en", "--target", SAMPLE / "dev.fr"]
    run("hybrid-mt", "train", *small("rnnsearch", 8), *files, "--set=updates=1", "-o", folder)
    return folder


def write_inputs(sources, targets):
    pairs = list(zip(sources[:60], targets, strict=False))
    write_lines("source", sources[:60])
    write_lines("target", targets[:60])
    write_lines("table", [f"{source} ||| {target} ||| 1" for source, target in pairs])
    write_lines("list", [f"{n} ||| {pair[1]} ||| F0= 1 ||| 1" for n, pair in enumerate(pairs)])


@pytest.mark.parametrize(
    "command",
    [
        "phrase-score table",
        "rescore-nbest list --source source",
        "hybrid-mt score --source source --target target",
        "hybrid-mt translate --source source --beam 1",
    ],
)
def test_a_model_of_the_wrong_direction_is_refused(model, command):
    arguments = [*command.split(), "--model", model, "-o", "out"]
    english, french = ((SAMPLE / f"dev.{code}").read_text().splitlines() for code in ("en", "fr"))
    write_inputs(french, english)
    for _ in range(2):  # the second run must not resume the first one's work
        assert "the wrong direction" in run(*arguments, status=2).stderr
        assert not Path("out").exists()
    write_inputs(english, french)
    run(*arguments)


def test_a_model_of_another_language_is_refused():
    files = ["--source", SAMPLE / "train.en", "--target", SAMPLE / "train.fr"]
    run("hybrid-mt", "train", *small("cho", 8), *files, "--set=updates=1", "-o", "model")
    write_inputs(ENGLISH, ["der Mann und die Frau sind nicht im Haus"] * 60)
    assert "'der'" in run("phrase-score", "table", "--model", "model", status=2).stderr
    # Rare words alone are no sign of it.
    write_lines("table", [f"word{number} ||| mot{number} ||| 1" for number in range(300)])
    assert "words are unknown" in run("phrase-score", "table", "--model", "model").stderr


def test_a_language_model_of_another_language_is_refused():
    write_inputs(FRENCH, ["der Mann und die Frau sind nicht im Haus"] * 60)
    arguments = ["list", "--source", "source", "--lm", SAMPLE / "lm.arpa.gz", "-o", "out"]
    assert "unknown to the model" in run("rescore-nbest", *arguments, status=2).stderr


def test_swapped_dev_files_are_refused():
    files = ["--source", SAMPLE / "dev.en", "--target", SAMPLE / "dev.fr"]
    files += ["--dev-source", SAMPLE / "test.fr", "--dev-target", SAMPLE / "test.en"]
    result = run("hybrid-mt", "train", *small("cho", 8), *files, "-o", "out", status=2)
    assert "the wrong direction" in result.stderr


def test_a_list_that_was_cut_short_is_refused():
    write_inputs(ENGLISH, FRENCH[:50])
    result = run("rescore-nbest", "list", "--source", "source", "--best", "out", status=2)
    assert "the list ends at id 49, but source has 60 lines" in result.stderr


def test_totals_that_the_features_do_not_explain_are_not_reranked_blindly():
    generator = random.Random(1)
    write_lines("source", ["a"])
    entry = "0 ||| le ||| Distortion0= {} ||| {}".format
    write_lines("list", [entry(-generator.random(), -total) for total in range(20)])
    write_lines("weights", ["Distortion0= 1"])
    command = ["rescore-nbest", "list", "--source", "source", "--best", "out"]
    average = ["--lm", SAMPLE / "lm.arpa.gz", "--average"]
    assert "give --normalize" in run(*command, *average, status=2).stderr
    assert "give the --ini" in run(*command, "--weights", "weights", status=2).stderr
    write_lines("weights", ["Distortion0= 1", "ListScore0= 0"])
    run(*command, "--weights", "weights")
    run(*command, *average, "--normalize")


def check(sources, targets):
    write_lines("source", sources)
    write_lines("target", targets)
    assert len(list(read_sides("source", "target", DEFAULT_READING))) == len(sources)


def test_training_text_with_a_lost_line_is_refused():
    with pytest.raises(InputError, match=r"target:2001: .* source that are 1 line\(s\) later"):
        check(ENGLISH[:-1], FRENCH[:2000] + FRENCH[2001:])


def test_sorted_or_unrelated_lengths_are_no_sign_of_a_lost_line():
    pairs = sorted(zip(ENGLISH, FRENCH, strict=True), key=lambda pair: len(pair[0]))
    check(*zip(*pairs, strict=True))
    check(ENGLISH, random.Random(1).sample(FRENCH, len(FRENCH)))
    check(["a"] * 400, FRENCH[:400])


def test_a_side_that_holds_both_languages_is_refused():
    both = ["\t".join(pair) for pair in zip(ENGLISH, FRENCH, strict=True)]
    with pytest.raises(InputError, match="source: the lines hold two texts"):
        check(both, FRENCH)


@pytest.mark.parametrize(
    ("target", "message"),
    [("source", "both the source and the target"), ("target", "50 of 60 pairs are without links")],
)
def test_build_refuses(target, message):
    write_inputs(ENGLISH, FRENCH)
    write_lines("links", ["0-0"] * 10 + [""] * 50)
    arguments = ["--source", "source", "--target", target, "--alignment", "links", "-o", "out"]
    assert message in run("hybrid-mt", "build", *arguments, status=2).stderr


@pytest.mark.parametrize(
    ("dev", "test", "seen"),
    [("dev", "train", "train"), ("dev", "dev", "dev"), ("train", "test", "train")],
)
def test_an_experiment_refuses_one_text_in_two_roles(dev, test, seen):
    sets = ["--train", SAMPLE / "train", "--dev", SAMPLE / dev, "--test", SAMPLE / test]
    languages = ["--source-lang", "en", "--target-lang", "fr"]
    result = run("hybrid-mt", "experiment", *sets, *languages, "-o", "out", status=2)
    assert f"this is also the {seen} text" in result.stderr
