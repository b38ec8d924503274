"""The n-best lists of other decoders, and the weight files of Moses's tuners."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from sacrebleu.metrics import BLEU

import phrase_scorer
from moses_bridge.core.errors import InputError
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.weights_file import read_weights
from tests.moses import MOSES_ROOT, moses_answer, run_moses
from tests.scoring.test_rescore import Length, hypotheses
from tests.support import ROOT, run
from tests.tuning.test_lists import write_task

FAULTS = ROOT / "tests" / "faults" / "lists"

# In each list, the first of two sentences is empty. The other has "a b c d" and then "a b c d e".
LISTS = {
    "marian": """0 |||  ||| 0-0 ||| WordScores= -0.1 ||| F0= -0.1 F1= -0.1 ||| -0.2
1 ||| a b c d ||| 0-0 1-1 ||| WordScores= -0.5 -0.5 ||| F0= -1 F1= -1 ||| -2
1 ||| a b c d e ||| 0-1 ||| WordScores= -1 -0.5 ||| F0= -1.5 F1= -1.5 ||| -3
""",
    "marian-soft": """0 |||  ||| 1 ||| F0=-0.2 ||| -0.2
1 ||| a b c d ||| 0.9,0.1 1e-05,1 ||| F0=-2 ||| -2
1 ||| a b c d e ||| 0.5,0.5 0,1 ||| F0=-3 ||| -3
""",
    "joshua": """0 |||  |||  ||| 0.000
1 ||| a b c d ||| tm_pt_0=-1.000 lm_0=-1.000 Glue=1.000 ||| -2.000 ||| 0-0
1 ||| a b c d e ||| tm_pt_0=-2.000 lm_0=-1.000 OOVPenalty=-100.000 Rule_x=1.000 ||| -3.000 ||| 0-1
""",
    "nematus": "0 |||  ||| 0.2\n1 ||| a b c d ||| 2.0\n1 ||| a b c d e ||| 3.0\n",
    "nematus-rescored": "0 |||  ||| 0.2 1\n1 ||| a b c d ||| 2.0 7\n1 ||| a b c d e ||| 3.0 6\n",
    "sockeye": """{"score": -Infinity, "sentence_id": 1, "translation": ""}
{"score": 2.0, "scores": [[2.0, 0.5], [3.0, 0.25], [Infinity, 0]], "sentence_id": 2, \
"text": "u|v", "translation": "a b c d", "translations": ["a b c d", "a b c d e", "x"]}
""",
    "sockeye-1": """{"scores": [0.2], "translations": [""]}
{"alignments": [[[0, 0]], [[0, 1]]], "scores": [2.0, 3.0], "translations": ["a b c d", "a b c d e"]}
""",
}


@pytest.fixture(autouse=True)
def _texts():
    Path("source").write_text("\nu v\n")
    Path("ref").write_text("\na b c d e\n")


def best(nbest, *arguments, source="source"):
    return run("rescore-nbest", nbest, "--source", source, "--best=-", *arguments).stdout


@pytest.mark.parametrize("tool", LISTS)
def test_every_command_reads_the_list(tool):
    Path("list").write_text(LISTS[tool])
    assert best("list") == "\na b c d\n"
    first, oracle = phrase_scorer.evaluate((), "ref", nbest="list", metric="bleu").systems
    assert (first.scores["BLEU"].score, oracle.scores["BLEU"].score) == pytest.approx(
        (77.88, 100), abs=0.01
    )
    (finding,) = phrase_scorer.check_file("list", source="source")
    assert finding.severity == "warning"
    assert f"{tool.partition('-')[0].title()}'s form" in finding.message
    phrase_scorer.rescore_nbest("list", "source", [Length()], output="rescored")
    for old, new in zip(hypotheses("list"), hypotheses("rescored"), strict=True):
        layout, dense = old.layout.extended(["Length"]), (*old.dense, len(old.words))
        assert new == old._replace(layout=layout, dense=dense)
    tuned = phrase_scorer.tune_lists("rescored", "ref", output="weights", method="mert")
    assert (tuned.before, tuned.after) == pytest.approx((77.88, 100), abs=0.01)
    assert best("rescored", "--weights=weights") == "\na b c d e\n"


@pytest.mark.parametrize("tool", LISTS)
def test_an_average_counts_costs_against_a_hypothesis(tool):
    Path("list").write_text(
        LISTS[tool].replace("3.0", "5.0").replace("||| -3\n", "||| -5\n").replace("-3 |", "-5 |")
    )
    phrase_scorer.rescore_nbest("list", "source", [Length()], output="out", average=True)
    totals = [(len(h.words), h.total) for h in hypotheses("out")[1:]]
    assert totals == [(4, (-2 + 4) / 2), (5, (-5 + 5) / 2)]


@pytest.mark.parametrize(
    ("tool", "line"),
    [
        ("marian", "0-1 ||| WordScores= -1 -0.5 ||| F0= -1.5 F1= -1.5 Length= 5 ||| 5"),
        (
            "joshua",
            "tm_pt_0=-2.000 lm_0=-1.000 OOVPenalty=-100.000 Rule_x=1.000 Length=5 ||| 5 ||| 0-1",
        ),
        ("nematus", "Score0= 3.0 Length= 5 ||| 5"),
        (
            "sockeye",
            'Score0= 3.0 Length= 5 ||| 5 ||| {"text": "u\\u007cv", "factor_scores": [0.25]}',
        ),
        ("sockeye-1", 'Score0= 3.0 Length= 5 ||| 5 ||| {"alignments": [[0, 1]]}'),
    ],
)
def test_optional_fields_stay_with_their_hypothesis(tool, line):
    Path("list").write_text(LISTS[tool])
    weights = Weights({name: [0] for name in hypotheses("list")[0].layout.names} | {"Length": [1]})
    phrase_scorer.rescore_nbest("list", "source", [Length()], output="out", weights=weights)
    assert Path("out").read_text().splitlines()[1] == f"1 ||| a b c d e ||| {line}"


@pytest.mark.parametrize("name", ["marian-alignment", "joshua", "nematus", "costs"])
def test_without_weights_the_first_line_is_the_best(name):
    nbest = FAULTS / f"{name}.nbest"
    assert best(nbest, source=FAULTS / "src.en") == nbest.read_text().split(" ||| ")[1] + "\n"
    assert not [f for f in phrase_scorer.check_file(nbest) if "form" not in f.message]


@pytest.mark.parametrize("table", ["0 ||| zéro ||| 0.5\na ||| un ||| 1\n", "1 ||| un ||| 0.5 1\n"])
def test_a_table_that_starts_with_a_number_is_no_list(table):
    Path("table").write_text(table)
    assert phrase_scorer.check_file("table") == []


def sockeye(**changes):
    return json.dumps({"scores": [1], "translations": ["a"]} | changes) + "\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sockeye() + sockeye()[:-4], "2: not a line of Sockeye's JSON"),
        (sockeye(scores=[1, 2]), '1: .* as many "scores"'),
        (sockeye(scores=["1"]), "1: .* its score a number"),
        (sockeye(scores=[float("inf")]), "1: the feature value 'inf'"),
        (sockeye(scores=[10**400]), "1: .* too large"),
        (sockeye(translations=["a ||| b"]), "1: .* holds"),
        (sockeye(translations=["\ud800"]), "1: .* encode"),
        (sockeye(sentence_id=1) + sockeye(sentence_id=3), "2: sentence_id 3 follows 1"),
        ('{"a": ' + "[" * 100_000, "1: not a line of Sockeye's JSON"),
        ("0 ||| a ||| b ||| F= 1 ||| 1", "1: the feature value 'b'"),
        ("0 ||| a ||| 0-0 ||| F= 1 ||| 1\n0 ||| a ||| F= 1 ||| 1", "2: 4 field"),
        ("0 ||| a ||| F= 1 ||| 1\n0 ||| a ||| 1", "2: 3 field"),
        ("0 ||| a ||| F=1 ||| 1\n0 ||| a ||| 1 ||| 1", "2: '1' is not name=value"),
        (f"0 ||| a ||| F={' 1' * 10_001} ||| 1", "1: 10,001 dense values, over the limit"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_list_is_refused_by_line(text, message):
    Path("list").write_text(text)
    with pytest.raises(InputError, match=f"^list:{message}"):
        list(read_nbest("list"))


def test_a_huge_sentence_id_allocates_nothing():
    Path("list").write_text(f"{10**17} ||| a ||| F= 1 ||| 1\n")
    assert f"no entry for {10**17:,} sentence(s)" in phrase_scorer.check_file("list")[0].message
    with pytest.raises(InputError, match="past the end of ref"):
        phrase_scorer.tune_lists("list", "ref")


LAYOUT = FeatureLayout((("LM0", 1), ("TranslationModel0", 2)))


@pytest.mark.parametrize("name", ["kbmira.out", "mert-weights.txt", "run1.dense"])
def test_the_files_of_moses_tuners_rerank(name):
    assert (
        best(FAULTS / "moses.nbest", "--weights", FAULTS / name, source=FAULTS / "src.en")
        == "le chat\n"
    )
    other = 0.25 if name == "mert-weights.txt" else 0.2
    assert read_weights(FAULTS / name, layout=LAYOUT) == {
        "LM0": (0.5,),
        "TranslationModel0": (other, other),
    }


@pytest.mark.parametrize(
    "text",
    ["0.5 0 -2\n0 0 0\n1 1 1\nw_a 3\n", "**BIAS** 0.0\nF2 -2.0\nw_a= 3\nF0 0.5\n"],
    ids=["init.opt", "megam"],
)
def test_weights_by_position(text):
    Path("weights").write_text(text)
    expected = {"LM0": (0.5,), "TranslationModel0": (0, -2), "w_a": (3,)}
    assert read_weights("weights", layout=LAYOUT) == expected


def test_a_feature_named_like_a_position_keeps_its_name():
    Path("weights").write_text("F0 2\n")
    assert read_weights("weights", layout=LAYOUT.extended(["F0"])) == {"F0": (2,)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2", r"1: 2 weight\(s\), but the features have 3"),
        ("1 2 3\n4 5 6", "2: 2 rows of numbers"),
        ("F0 1\nF1 1", " F2 has no weight"),
        (f"F2 1\nF{10**12} 1", "2: F1000000000000 has a weight, but"),
        ("F2 1\nF2 1", "2: F2 is given twice"),
        ("F2 1 2", "1: F2 is one column"),
        ("A= 1\nB= 1\nA= 1", "3: A is given twice"),
        ("not used", "1: .* mert.out"),
    ],
)
def test_weights_that_do_not_fit_are_refused(text, message):
    Path("weights").write_text(text)
    with pytest.raises(InputError, match=f"^weights:{message}"):
        read_weights("weights", layout=LAYOUT)


@pytest.mark.parametrize("tuner", ["kbmira", "mert"])
def test_the_weights_of_moses_tuners_give_the_bleu_that_they_report(tuner):
    write_task(lambda errors: f"Weak0= {-(errors // 3)}")
    Path("run1.dense").write_text("TM0= 0.1\nTM0= 0.1\nWeak0= 0.1\n")
    Path("init.opt").write_text("0.1 0.1 0.1\n0 0 0\n1 1 1\n")
    files = "--ffile features --scfile scores"
    options = {
        "kbmira": "--dense-init run1.dense -r 1 -o weights.txt",
        "mert": "-d 3 --ifile init.opt -n 1 -r 1",
    }

    def ask():
        run_moses("extractor", *files.split(), "-r", "ref", "-n", "list")
        command = [MOSES_ROOT / "bin" / tuner, *f"{files} {options[tuner]}".split()]
        log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
        score = re.findall(r"(?:Best BLEU =|Best point: .* =>) ([0-9.]+)", log)[-1]
        return Path("weights.txt").read_text(), float(score)

    given = [Path("list"), Path("ref"), Path("run1.dense"), Path("init.opt"), options[tuner]]
    weights, score = moses_answer(f"{tuner}-weights", lambda: list(ask()), given=given)
    Path("theirs").write_text(weights)
    output = best("list", "--weights=theirs", source="ref").splitlines()
    ours = BLEU(tokenize="none").corpus_score(output, [["a b c d e f g h"] * 30]).score
    assert ours == pytest.approx(100 * score, abs=1e-3)
    assert phrase_scorer.tune_lists("list", "ref", weights="theirs").before == pytest.approx(ours)


def test_kbmira_gives_sparse_weights_by_name():
    write_task(lambda errors: f"word_x= {errors}" if errors else "")
    Path("run1.dense").write_text("TM0= 0.1\nTM0= 0.1\n")
    files = ["--ffile", "features", "--scfile", "scores"]

    def ask():
        run_moses("extractor", *files, "-r", "ref", "-n", "list")
        run_moses("kbmira", *files, "--dense-init", "run1.dense", "-r", 1, "-o", "theirs")
        return Path("theirs").read_text()

    text = moses_answer("kbmira-sparse", ask, given=list(map(Path, ("list", "ref", "run1.dense"))))
    Path("theirs").write_text(text)
    weights = list(map(float, text.split()[1::2]))
    run("rescore-nbest", "list", "--source=ref", "--weights=theirs", "-o", "out")
    for h in hypotheses("out"):
        values = zip((*h.dense, h.sparse.get("word_x", 0)), weights, strict=True)
        assert h.total == pytest.approx(sum(value * weight for value, weight in values), abs=1e-3)
