"""`--fast`: training a self-normalised model, and scoring without its softmax."""

import itertools
from pathlib import Path

import numpy as np
import pytest

from phrase_scorer.models.softmax import Softmax
from tests.support import ROOT, run
from tests.tables.support import TINY_FLAGS, take_columns, write

FROZEN = ROOT / "tests" / "frozen" / "models-1" / "self-normalised"


def test_a_model_trained_for_the_fast_mode_needs_no_normaliser(monkeypatch):
    pairs = itertools.product("abcd", "efg", range(3))
    lines = (
        f"{x} {y} ||| {x * (1 + n * (x < 'c'))} {y.upper()}{n * (y < 'f')} ||| 1\n"
        for x, y, n in pairs
    )
    write("table", "".join(lines))
    with monkeypatch.context() as patch:
        patch.setattr(Softmax, "pick", None)
        settings = ["--set=epochs=400", "--set=learning_rate=0.02"]
        run("phrase-score", "table", "--fast", "-o", "fast", *TINY_FLAGS, *settings)
    run("phrase-score", "table", "--model", "table.fast.model", "-o", "exact")
    fast, exact = (np.array(take_columns(name)[0]) for name in ("fast", "exact"))
    assert exact.std() > 0.4
    assert 0 < np.abs(fast - exact).max() < 0.1


def test_other_models_are_refused(phrase_model):
    result = run("phrase-score", write("table"), "--model", phrase_model, "--fast", status=2)
    assert f"{phrase_model}: --fast needs a self-normalised model" in result.stderr


def test_lists_get_the_scores_that_tables_get():
    write("table", "the cat ||| le chat ||| 1\n")
    run("phrase-score", "table", "--model", FROZEN, "--fast", "-o", "out")
    Path("source").write_text("the cat\n")
    arguments = [
        write("list", "0 ||| le chat ||| F= 0 ||| 0\n"),
        "--source",
        "source",
        "--model",
        FROZEN,
    ]
    fast, exact = (
        float(run("rescore-nbest", *arguments, *flags).stdout.split("Neural0=")[1].split()[0])
        for flags in (["--fast"], [])
    )
    assert fast == pytest.approx(take_columns("out")[0][0], abs=1e-4) != exact
