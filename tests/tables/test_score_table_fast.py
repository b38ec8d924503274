"""`--fast`: products of small integers; and scoring without torch."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, run
from tests.tables.support import take_columns, write

FROZEN = ROOT / "tests" / "frozen" / "models-1"


@pytest.mark.parametrize("name", ["phrase", "classes", "self-normalised", "rnnsearch"])
def test_scores_stay_close_in_tables_and_lists(name):
    write("table", "the cat ||| le chat ||| 1\n")
    run("phrase-score", "table", "--model", FROZEN / name, "-o", "exact")
    result = run("phrase-score", "table", "--model", FROZEN / name, "--fast", "-o", "fast")
    fast, exact = (take_columns(output)[0][0] for output in ("fast", "exact"))
    assert fast == pytest.approx(exact, abs=0.05)
    assert fast != exact and "changes nothing" not in result.stderr

    Path("source").write_text("the cat\n")
    inputs = write("list", "0 ||| le chat ||| F= 0 ||| 0\n"), "--source", "source"
    line = run("rescore-nbest", *inputs, "--model", FROZEN / name, "--fast").stdout
    assert float(line.split("Neural0=")[1].split()[0]) == pytest.approx(fast, abs=1e-4)


def test_it_warns_where_it_changes_nothing():
    write("table", "the cat ||| le chat ||| 1\n")
    result = run("phrase-score", "table", "--model", FROZEN / "cslm", "--fast", "-o", "fast")
    assert "--fast changes nothing" in result.stderr


def test_a_stored_phrase_model_scores_without_torch():
    write("table", "the cat ||| le chat ||| 1\n")
    program = f"""
import sys
from phrase_scorer.cli.phrase_score import main
main(["table", "--model", {str(FROZEN / "classes")!r}, "-o", "out"], standalone_mode=False)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)
    assert -100 < take_columns("out")[0][0] < 0
