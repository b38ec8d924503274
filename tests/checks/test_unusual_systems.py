"""Mixtures, sparse reordering, the old format and hierarchical rules, under check and scoring."""

import shutil
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from tests.moses import moses_answer, run_moses
from tests.support import ROOT, run

FOLDER = ROOT / "tests/faults/moses"
MODELS = ROOT / "tests/frozen/models-1"
MULTI, SPARSE, OLD = (
    (FOLDER / f"{name}.ini").read_text() for name in ("multi", "sparsero", "oldsparse")
)
PLAIN = (FOLDER / "dl.ini").read_text().replace("foo\n", "")
CHART = "[search-algorithm]\n3\n[non-terminals]\nX\n[max-chart-span]\n20\n1000\n"
HIERARCHICAL = f"""{CHART}[input-factors]
0
[mapping]
0 T 0
1 T 1
[feature]
UnknownWordPenalty
WordPenalty
PhraseDictionaryMemory name=TM num-features=1 path=rules input-factor=0 output-factor=0
PhraseDictionaryMemory name=Glue num-features=1 path=glue input-factor=0 output-factor=0
KENLM name=LM0 factor=0 path=lm.arpa order=2
[weight]
WordPenalty0= -1
LM0= 0.5
TM= 0.2
Glue= 1
"""
OLD_HIERARCHICAL = f"""{CHART}[input-factors]
0
[mapping]
0 T 0
1 T 1
[ttable-file]
6 0 0 1 rules
6 0 0 1 glue
[ttable-limit]
20
[weight-t]
0.2
1
[weight-w]
-1
"""
FILES = {
    "rules": "a [X][X] [X] ||| x [X][X] [X] ||| 0.5 ||| 1-1\nb [X] ||| z [X] ||| 0.5 ||| 0-0\n",
    "hiero": "[X] ||| a [X,1] ||| x [X,1] ||| cost=0.5\n[X] ||| b ||| z ||| cost=0.5\n",
    "glue": "<s> [X] ||| <s> [S] ||| 1 ||| ||| 0\n"
    "[X][S] </s> [X] ||| [X][S] </s> [S] ||| 1 ||| 0-0 ||| 0\n"
    "[X][S] [X][X] [X] ||| [X][S] [X][X] [S] ||| 2.718 ||| 0-0 1-1 ||| 0\n",
    "top.src": "a\n",
}


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)
    for name, text in FILES.items():
        Path(name).write_text(text)


def faults(text):
    Path("case.ini").write_text(text)
    return [finding.message for finding in check_file("case.ini") if finding.severity != "note"]


def test_check_finds_no_fault_in_systems_that_moses_runs():
    def translation(text):
        Path("case.ini").write_text(text)
        return run_moses("moses", "-f", "case.ini", stdin="a b\n").strip()

    hiero = HIERARCHICAL.replace("=rules", "=hiero")
    texts = [MULTI, SPARSE, OLD, HIERARCHICAL, hiero, OLD_HIERARCHICAL]
    given = [*texts, FILES, *map(Path, ("pt", "pt2", "ro", "lm.arpa"))]
    answers = moses_answer("unusual-systems", lambda: [*map(translation, texts)], given=given)
    assert answers == ["x z"] * len(texts)
    assert [*map(faults, texts)] == [[]] * len(texts)
    assert "hierarchical rule" in run("hybrid-mt", "check", "--strict", "rules").stdout


def test_check_still_finds_real_faults_in_them():
    assert "hierarchical rule" in faults(HIERARCHICAL.replace(CHART, ""))[-1]
    Path("rules").write_text(FILES["rules"].replace("0.5", "-0.5"))
    assert "is negative" in faults(HIERARCHICAL)[0]
    Path("top.src").unlink()
    assert faults(SPARSE) == ["top.src was not found"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MULTI, "a part of TM (PhraseDictionaryMultiModel)"),
        (MULTI.replace("MultiModel", "Group").replace("components", "members"), "a part of TM"),
        (MULTI.replace("=A,B", "=B").replace("0 T 2", "0 T 1"), "[mapping] never uses this table"),
    ],
    ids=range(3),
)
def test_a_column_that_would_not_count_is_refused_before_training(text, message):
    Path("case.ini").write_text(text)
    before = set(Path().iterdir())
    assert message in run("phrase-score", "pt", "--ini", "case.ini", status=2).stderr
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("text", "name"),
    [
        (SPARSE, "sparse-words-source-top="),
        (SPARSE.replace("words-source", "clusters-source"), "sparse-clusters-source-top="),
        (PLAIN + "[monotone-at-punctuation]\ntrue\n", "[monotone-at-punctuation]"),
    ],
    ids=range(3),
)
def test_context_refuses_what_would_find_no_marked_word(text, name):
    Path("case.ini").write_text(text)
    options = ["--ini", "case.ini", "--context", "in.txt", "--model", MODELS / "rnnsearch"]
    assert name in run("phrase-score", "pt", *options, status=2).stderr


@pytest.mark.parametrize(
    ("text", "path"), [(OLD, "lm.arpa"), (SPARSE, "top.src")], ids=["old", "sparse"]
)
def test_their_scored_inis_name_every_file_from_any_folder(text, path):
    Path("case.ini").write_text(text)
    run("phrase-score", "pt", "--ini", "case.ini", "--model", MODELS / "phrase")
    assert str(Path(path).absolute()) in Path("case.scored.ini").read_text()
