import csv
import math
from pathlib import Path

import numpy as np
import pytest

from moses_bridge.io.reading import DEFAULT_READING
from phrase_scorer.models.architectures import ARCHITECTURES
from phrase_scorer.models.storage import load_model
from phrase_scorer.report.table_survey import TableSurvey
from phrase_scorer.report.vectors import phrase_vectors
from tests.report.pages import Page
from tests.support import ROOT, run

MODELS = ROOT / "tests" / "frozen" / "models-1"
TABLE = """\
the red cat ||| <b>chat</b> $^$ ||| 0.1 1 0.25 1 ||| 0-0 ||| 1 8 2
the red cat ||| le chat ||| 0.2 1 0.75 1 ||| 0-0 ||| 1 8 6
a cat ||| un chat ||| 1 1 0 1 ||| 0-0 ||| 1 20 20
a dog ||| un chien ||| 1 1 1 1 ||| 0-0 ||| 1 1 1
cat ||| chat ||| 1 1 1 1 ||| 0-0 ||| 90 90 90
"""


def inspect(model, *options, status=0):
    Path("table").write_text(TABLE)
    arguments = ["--model", MODELS / model, "--table", "table", "-o", "out", *options]
    return run("hybrid-mt", "inspect", *arguments, status=status)


def rows_of(name):
    return [line.split("\t") for line in Path("out", name).read_text().splitlines()]


@pytest.mark.parametrize("model", [*ARCHITECTURES, "phrase"])
def test_any_model_gets_a_page_on_which_the_table_stays_text(model):
    inspect(model)
    page = Page("out/inspection.html")
    page.check_is_inert()
    assert "<b>chat</b> $^$" in page.text
    if model == "cslm":  # it reads no source
        assert not Path("out/vectors.tsv").exists()
    else:
        vectors = {label: np.array(row, float) for label, *row in rows_of("vectors.tsv")}
        assert vectors.keys() == {"the red cat", "a cat", "a dog", "cat"}
        assert np.isfinite(list(vectors.values())).all()


def test_phrases_stay_text_in_a_spreadsheet():
    plain, marked = ['" the cat', "a,=1", "a;=1", "2 cats"], ["=1+1", "- a", "@a", "'a", "007"]
    Path("phrases").write_text("\n".join(plain + marked))
    inspect("phrase", "--phrases", "phrases")
    for name, columns in {"vectors.tsv": [0], "neighbours.tsv": [0, 1]}.items():
        with Path("out", name).open(newline="") as file:
            rows = list(csv.reader(file, delimiter="\t", strict=True))
        for column in columns:
            assert {row[column] for row in rows} == {*plain, *(f"'{text}" for text in marked)}


def test_exported_neighbours_are_the_nearest_by_cosine():
    phrases = ["the cat", "a dog", "the red cat", "cat", "a red dog"]
    Path("phrases").write_text("\n".join(phrases))
    inspect("deep-ed", "--phrases", "phrases", "--neighbours", 2)
    vectors = {label: np.array(row, float) for label, *row in rows_of("vectors.tsv")}
    assert list(vectors) == phrases
    for label, vector in vectors.items():
        norm = np.linalg.norm
        cosines = [vector @ v / norm(vector) / norm(v) for n, v in vectors.items() if n != label]
        found = [float(row[2]) for row in rows_of("neighbours.tsv") if row[0] == label]
        assert found == pytest.approx(sorted(cosines)[:-3:-1], abs=1e-3)


@pytest.mark.parametrize("name", [name for name in ARCHITECTURES if name != "cslm"])
def test_a_phrases_vector_does_not_depend_on_its_batch(name):
    model, phrases = (
        load_model(MODELS / name),
        [("the", "red", "cat", "sees"), ("dog",), ("a", "cat")],
    )
    alone = np.vstack([phrase_vectors(model, [phrase]) for phrase in phrases])
    assert phrase_vectors(model, phrases) == pytest.approx(alone, abs=1e-5)


def test_the_survey_ranks_sources_by_count_and_targets_by_score():
    Path("table").write_text(TABLE)
    survey = TableSurvey.read("table", DEFAULT_READING, None, inverse=False, seed=1)
    assert [(" ".join(group.source), group.seen) for group in survey.frequent] == [
        *(("a cat", 20), ("the red cat", 8), ("a dog", 1), ("cat", 90))
    ]
    scores = [[line.log_score for line in group.lines] for group in survey.frequent[:2]]
    assert scores == [[-100], [math.log(0.75), math.log(0.25)]]
    assert TableSurvey.read("table", DEFAULT_READING, None, inverse=True, seed=1).column == 0


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("cho", ["--column", 4], "table: no column 4"),
        ("cho", ["--source", "table"], "need a model with attention"),
        ("cslm", ["--phrases", "table"], "has no vectors"),
        ("cho", ["-o", "table"], "must be a folder"),
    ],
)
def test_impossible_requests_are_refused(model, options, message):
    assert message in inspect(model, *options, status=2).stderr
