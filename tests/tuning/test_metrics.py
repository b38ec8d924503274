"""Tuning and evaluating by chrF, accuracy and the character error rate."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.evaluation.objectives import objective_for
from moses_bridge.tuning.compiled_scores import row_score
from phrase_scorer import evaluate, tune_lists
from tests.support import run

LINE = st.lists(st.text("abé", min_size=1, max_size=4), min_size=1, max_size=7).map(" ".join)


@cache
def edits(a, b):
    if not (a and b):
        return len(a + b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def plainly(metric, lines, files):
    sets = list(zip(lines, zip(*files, strict=True), strict=True))
    if metric == "accuracy":
        return 100 * np.mean([line in references for line, references in sets])
    if metric == "cer":
        nearest = [min((edits(line, r), len(r)) for r in references) for line, references in sets]
        return 100 * np.divide(*np.sum(nearest, axis=0))
    if metric == "chrf":
        return sacrebleu.corpus_chrf(lines, files).score
    return sacrebleu.corpus_bleu(lines, files, smooth_method="none", tokenize="none").score


@pytest.mark.parametrize("metric", ["bleu", "chrf", "accuracy", "cer"])
@given(rows=st.lists(st.tuples(LINE, LINE, LINE), min_size=1, max_size=4))
def test_the_tuners_counts_give_the_metric(metric, rows):
    objective, (lines, *files) = objective_for(metric), zip(*rows, strict=True)
    words = ([tuple(line.split()) for line in row] for row in rows)
    total = sum(objective.statistics([line], references)[0] for line, *references in words)
    assert objective.value(objective.score(total)) == pytest.approx(plainly(metric, lines, files))
    assert row_score(objective.formula, total.astype(float)) == pytest.approx(
        objective.score(total)
    )


def test_evaluate_gives_accuracy_and_cer(caplog):
    texts = {"out": ["Žena.", "mož", "sin", ""], "a": ["žena.", "moz", "sin", "da"]}
    texts["b"] = ["gospa", "mož", "sinko", "ja"]
    for name, lines in texts.items():
        Path(name).write_text("\n".join(lines) + "\n")
    [system] = evaluate("out", ["a", "b"], metric=["accuracy", "cer"]).systems
    assert system.scores["Accuracy"].score == 50
    assert system.scores["CER"].score == pytest.approx(100 * 3 / 13)
    [system] = evaluate("out", ["a", "b"], metric="accuracy", lowercase=True).systems
    assert system.scores["Accuracy"].score == 75
    assert not caplog.records


@pytest.mark.parametrize("method", ["mira", "mert", "pro"])
def test_each_metric_gets_the_weights_that_suit_it(method):
    """One choice is right twice and far off twice. The other is always one letter off."""
    lines = []
    for number in range(4):
        bold = "abcdefgh" if number % 2 else "zzzzzzzz"
        for text, value in (("yyyyyyyy", 0), (bold, 1), ("abcdefgx", -1)):
            lines.append(f"{number} ||| {text} ||| Bold0= {value} Other0= {-abs(value)} ||| 0\n")
    Path("list").write_text("".join(lines))
    Path("ref").write_text("abcdefgh\n" * 4)
    Path("start").write_text("Other0= 1\n")
    options = {"method": method, "restarts": 2, "weights": "start"}
    by_accuracy = tune_lists("list", "ref", metric="accuracy", **options)
    assert (by_accuracy.before, by_accuracy.after) == (0, 50)
    by_errors = tune_lists("list", "ref", metric="cer", **options)
    assert (by_errors.before, by_errors.after) == (100, 12.5)
    assert by_errors.weights["Bold0"][0] < 0 < by_accuracy.weights["Bold0"][0]
    arguments = ["--nbest", "list", "--ref", "ref", "--weights", "start", "--method", method]
    messages = run("tune-weights", *arguments, "--metric", "chrf").stderr
    expected = plainly("chrf", ["abcdefgx"] * 4, [["abcdefgh"] * 4])
    assert f"chrF before 0.00, after {expected:.2f}." in messages
