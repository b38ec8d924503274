"""`--fast`: int8 products where the model and the processor allow, and a warning elsewhere."""

from pathlib import Path

import pytest

from phrase_scorer.compute.devices import has_fast_int8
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
    is_int8 = has_fast_int8() and name != "rnnsearch"
    assert ("--fast changes nothing" in result.stderr) != is_int8

    Path("source").write_text("the cat\n")
    inputs = write("list", "0 ||| le chat ||| F= 0 ||| 0\n"), "--source", "source"
    line = run("rescore-nbest", *inputs, "--model", FROZEN / name, "--fast").stdout
    assert float(line.split("Neural0=")[1].split()[0]) == pytest.approx(fast, abs=1e-4)
