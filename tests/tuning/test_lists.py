import gzip
import random
import re
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Weights
from moses_bridge.evaluation.objectives import FOR_BLEU
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.tuning.development_set import References
from moses_bridge.tuning.optimiser import Optimiser
from moses_bridge.tuning.tune_lists import ListTuner, tune_lists
from tests.support import ROOT, run

METHODS = ["mira", "mert", "pro"]


def write_task(feature, name="list", sentences=30):
    """Lists whose decoder ranks at random. `feature(errors)` is added to each hypothesis."""
    generator = random.Random(1)
    lines = []
    for sentence in range(sentences):
        scores = sorted((generator.gauss(0, 1) for _ in range(5)), reverse=True)
        for score, errors in zip(scores, generator.sample(range(5), 5), strict=True):
            text = " ".join("abcdefgh"[: 8 - errors] + "x" * errors)
            features = f"TM0= {score:.4f} {generator.random():.4f} {feature(errors)}"
            lines.append(f"{sentence} ||| {text} ||| {features} ||| {score:.4f}\n")
    Path(name).write_text("".join(lines))
    Path("ref").write_text("a b c d e f g h\n" * sentences)


def tune(method="mira", frozen=(), lists=("list",), **keywords):
    return tune_lists(lists, ["ref"], method=method, freeze=frozen, restarts=2, **keywords)


@pytest.mark.parametrize("method", METHODS)
def test_the_bleu_reported_is_that_of_reranking(sample, method):
    nbest, ini = sample / "dev.nbest.gz", sample / "moses.ini"
    arguments = ["--ref", sample / "dev.fr", "--ini", ini, "--method", method, "--restarts", 2]
    arguments.append("--no-shrink")
    messages = run("tune-weights", "--nbest", nbest, *arguments, "-o", "weights").stderr
    run("rescore-nbest", nbest, "--source", sample / "dev.en", "--weights=weights", "--best=best")
    references = [(sample / "dev.fr").read_text().splitlines()]
    before, after = (
        BLEU(tokenize="none").corpus_score(path.read_text().splitlines(), references).score
        for path in (sample / "dev.best", Path("best"))
    )
    assert f"BLEU before {before:.2f}, after {after:.2f}." in messages
    assert after > before + 0.5
    assert sum(abs(w) for row in read_weights("weights").values() for w in row) == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("unit", [0.001, 1000])
def test_a_new_feature_gets_its_due_whatever_its_unit(method, unit):
    write_task(lambda errors: f"Neural0= {-errors * unit}")
    tuned = tune(method)
    assert tuned.before < 80
    assert tuned.after == 100


@pytest.mark.parametrize("method", ["mira", "pro"])
def test_sparse_features_are_tuned(method):
    write_task(lambda errors: f"word_x= {errors}" if errors else "")
    tuned = tune(method)
    assert tuned.after == 100
    assert tuned.weights["word_x"][0] < 0


def test_mert_says_that_it_leaves_sparse_features(caplog):
    write_task(lambda errors: f"word_x= {errors}")
    assert tune("mert").weights["word_x"] == (0,)
    assert "MERT leaves sparse features" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_frozen_weights_keep_their_values(method):
    write_task(lambda errors: f"Neural0= {-errors} a_1= {errors % 2} a_2= {errors % 3}")
    Path("start").write_text("TM0= 3 0.5\na_1= 0.25\n")
    tuned = tune(method, ["TM0:0,0", "a_*"], weights="start")
    assert (tuned.weights["TM0"][0], tuned.weights["a_1"], tuned.weights["a_2"]) == (
        3,
        (0.25,),
        (0,),
    )
    assert tuned.after == 100


@pytest.mark.parametrize("method", METHODS)
def test_a_start_that_cannot_be_beaten_is_returned(method):
    write_task(lambda errors: f"Neural0= {-errors}")
    Path("start").write_text("TM0= 0 0\nNeural0= 7\n")
    assert tune(method, weights="start").weights == {"TM0": (0, 0), "Neural0": (7,)}


def test_a_worse_result_is_dropped(monkeypatch):
    write_task(lambda errors: f"Neural0= {-errors}")
    monkeypatch.setattr("moses_bridge.tuning.optimiser.pro", lambda _, start, __: start * 0 - 1)
    tuned = tune("pro")
    assert tuned.after == tuned.before


@pytest.mark.parametrize("method", METHODS)
def test_a_hypothesis_with_more_unknown_words_cannot_be_won(method):
    Path("ref").write_text("a b c d e\n")
    Path("list").write_text("0 ||| a b c d x ||| F= 2 ||| 2\n0 ||| a b c d e ||| F= 1 ||| -99\n")
    assert tune(method).after == pytest.approx(100 * (1 / 5) ** 0.25)


def test_lists_are_pooled_and_all_references_count():
    Path("one").write_text("0 ||| a b c x ||| F= -1 ||| -1\n")
    Path("two").write_text("0 ||| a b c x ||| F= -1 ||| -1\n0 ||| a b c x ||| F= -2 ||| -2\n")
    Path("three").write_text("0 ||| e f g h ||| F= -3 ||| -3\n0 ||| e ||| F= -2.5 ||| -2.5\n")
    Path("ref").write_text("a b c d\n")
    Path("ref2").write_text("e f g h\n")
    arguments = ["--nbest", "one", "two", "three", "--ref", "ref", "ref2", "--method", "mert"]
    result = run("tune-weights", *arguments)
    assert "4 distinct hypotheses" in result.stderr
    assert "before 0.00, after 100.00" in result.stderr
    assert result.stdout.splitlines()[-1] == "F= -1.0"


def test_a_sentence_without_entries_counts_as_empty(caplog):
    Path("ref").write_text("a b c d\ne f g h\n")
    Path("list").write_text("1 ||| e f g h ||| F= 1 ||| 1\n1 ||| e ||| F= 0 ||| 0\n")
    assert tune().after == pytest.approx(36.788, abs=1e-3)
    assert "no entry for 1 of the 2" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_the_seed_alone_decides(sample, method):
    lines = gzip.decompress((sample / "dev.nbest.gz").read_bytes()).splitlines(keepends=True)
    Path("list").write_bytes(b"".join(line for line in lines if int(line.split()[0]) < 150))
    Path("ref").write_bytes(b"".join((sample / "dev.fr").read_bytes().splitlines(True)[:150]))
    arguments = ["--nbest", "list", "--ref", "ref", "--method", method, "--restarts", 3, "--seed"]
    first, again, other = (
        run("tune-weights", *arguments, seed, "--threads", threads).stdout
        for seed, threads in [(1, 1), (1, 3), (2, 1)]
    )
    assert first == again
    assert first != other or method == "mert"  # whose restarts may all lose to the start


def test_runs_report_their_spread_and_keep_the_best(caplog):
    write_task(lambda errors: f"Weak0= {errors % 3}")
    caplog.set_level("INFO")
    tuned = tune("mert", runs=3, seed=5)
    assert tuned.runs == tuple(tune("mert", seed=seed).after for seed in (5, 6, 7))
    assert tuned.after == max(tuned.runs)
    assert f"BLEU over 3 runs: mean {sum(tuned.runs) / 3:.2f}" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--nbest", "other"], "other:1: the features are TM0(2) B(1), but list has TM0(2) A(1)"),
        (["--ref", "short"], "short: 1 lines, but ref has 30"),
        (["--freeze", "LM0"], "cannot freeze LM0: the features are TM0(2) A(1)"),
        (["--freeze", "TM0:2"], "cannot freeze TM0:2"),
        (["--freeze", "*"], "no feature is left"),
        (["-o", "list"], "also an input"),
        (["--rounds", "3"], "--rounds is for tuning around a decoder"),
    ],
)
def test_bad_usage(arguments, message):
    write_task(lambda errors: "A= 1")
    write_task(lambda errors: "B= 1", "other")
    Path("short").write_text("a\n")
    assert message in run("tune-weights", "--nbest=list", "--ref=ref", *arguments, status=2).stderr


def test_a_list_with_old_labels(shared):
    nbest, reference = (shared / f"wild/colon-labels.{end}" for end in ("nbest.gz", "ref"))
    tuned = tune_lists([nbest], [reference], method="mert", restarts=2)
    assert {name: len(row) for name, row in tuned.weights.items()} == {
        "d": 7,
        "lm": 2,
        "tm": 5,
        "w": 1,
    }
    assert tuned.after > tuned.before > 0


def test_weights_of_format_1_still_open():
    weights = read_weights(ROOT / "tests/frozen/weights-1.txt")
    assert weights == {"LM0": (0.25,), "TranslationModel0": (0.5, -1e-05), "word_#": (0.125,)}


def test_weights_of_a_later_format_are_refused():
    Path("weights").write_text("# phrase-scorer weights, format 3\nLM0= 1\n")
    with pytest.raises(InputError, match=r"weights:1: .* later release"):
        read_weights("weights")


def test_the_output_of_show_weights_is_read():
    Path("weights").write_text(
        "LM0= 0.5\nUnknownWordPenalty0 UNTUNEABLE\nT= 1 UNTUNEABLECOMPONENT\n"
    )
    assert read_weights("weights") == {"LM0": (0.5,), "T": (1,)}


def test_a_comment_may_follow_weights():
    Path("weights").write_text("LM0= 0.5 # was 0.3\nword_#= 2 #note\n")
    assert dict(read_weights("weights")) == {"LM0": (0.5,), "word_#": (2,)}


def test_features_that_the_ini_lacks_are_named_and_its_files_are_safe():
    write_task(lambda errors: f"Neural0= {-errors}")
    Path("table").write_text("a ||| b ||| 1 1\n")
    Path("ini").write_text("[feature]\nProbingPT name=TM0 path=table\n[weight]\nTM0= 1 0\n")
    arguments = ["tune-weights", "--nbest=list", "--ref=ref", "--ini=ini", "-o"]
    assert "also an input" in run(*arguments, "table", status=2).stderr
    assert "No starting weight for Neural0," in run(*arguments, "weights").stderr


FAULTS = ROOT / "tests" / "faults"


def reranked_bleu(nbest, source, reference):
    best = run("rescore-nbest", nbest, "--source", source, "--weights=weights", "--best=-").stdout
    references = [Path(reference).read_text().splitlines()]
    return BLEU(tokenize="none").corpus_score(best.splitlines(), references).score


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", ["normalised", "costs", "no totals", "totals in no order"])
@pytest.mark.parametrize("start", [None, "start"])
def test_tuning_is_never_worse_than_the_lists_own_order(method, form, start):
    source, reference, nbest = (FAULTS / f"lists/normalised.{end}" for end in ("en", "fr", "nbest"))
    text = nbest.read_text()
    forms = {
        "normalised": text,
        "costs": text.replace("||| -", "||| "),
        "no totals": re.sub(r"(?m)\S+$", "0", text),
        "totals in no order": re.sub(r"(?m)(\S+) \|\|\| \S+$", r"\1 ||| \1", text),
    }
    Path("list").write_text(forms[form])
    Path("start").write_text("F0= 1\n")
    tuned = tune_lists(
        "list", reference, output="weights", method=method, restarts=2, weights=start
    )
    assert tuned.after == 100
    assert reranked_bleu("list", source, reference) == pytest.approx(100)


def test_an_added_feature_is_weighed_against_totals_divided_by_length():
    generator, lines = random.Random(1), []
    for sentence in range(40):
        rows = []
        for length in range(4, 9):
            average = generator.gauss(length / 8 - 2, 0.1)
            features = f"F0= {average * length} Neural0= {generator.gauss(length, 1)}"
            rows.append((average, f"{' '.join('abcdefgh'[:length])} ||| {features}"))
        lines += (f"{sentence} ||| {row} ||| {total}\n" for total, row in sorted(rows)[::-1])
    Path("list").write_text("".join(lines))
    Path("ref").write_text("a b c d e f g h\n" * 40)
    tuned = tune("mert", output="weights")
    firsts = [line.split(" ||| ")[1] for line in lines[::5]]
    own = BLEU(tokenize="none").corpus_score(firsts, [["a b c d e f g h"] * 40]).score
    assert tuned.before == pytest.approx(own)
    assert tuned.after > own + 1
    assert reranked_bleu("list", "ref", "ref") == pytest.approx(tuned.after)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ((FAULTS / "lists/empty.nbest").read_text(), "every hypothesis is empty"),
        ("0 ||| le ||| F= 1 ||| 1\n1 ||| un ||| F= 2 ||| 2\n", "more than one hypothesis"),
        ("0 ||| le ||| F= 1 ||| 1\n" * 2 + "1 ||| un ||| F= 2 ||| 2\n", "more than one hypothesis"),
        ("0 ||| le ||| F= 1 ||| 1\n0 ||| un ||| F= 1 ||| 1\n", "have equal scores"),
    ],
)
def test_lists_without_a_choice_are_refused(text, cause):
    Path("list").write_text(text)
    arguments = ["--nbest=list", "--ref", FAULTS / "lists/empty.fr", "-o", "weights"]
    assert re.search(
        f"list: there is nothing to tune: .*{cause}",
        run("tune-weights", *arguments, status=2).stderr,
    )
    assert not Path("weights").exists()


def test_a_caller_may_ask_for_the_start_where_there_is_no_choice():
    Path("list").write_text("0 ||| a ||| F= 1 G= 1 ||| 1\n")
    Path("ref").write_text("a\n")
    tuner = ListTuner(["list"], References.read(["ref"]), FOR_BLEU, Optimiser())
    assert tuner.tune(Weights({"F": [3]}), seed=1).weights == {"F": (3,), "G": (0,)}


def test_a_blank_reference_does_not_reward_short_translations():
    folder = FAULTS / "references"
    tuned = tune_lists(folder / "list.nbest", [folder / "ref1", folder / "ref2"], method="mert")
    assert (tuned.before, tuned.after) == pytest.approx((54.88, 100), abs=0.01)
    assert tuned.weights["Len"][0] < 0
