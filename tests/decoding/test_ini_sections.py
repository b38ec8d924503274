"""Sections and switches that change features or weights, and those that change nothing."""

import math
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from moses_bridge.decoding.builtin import switches
from moses_bridge.decoding.flags import absorb_model_flags
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.table.phrase_table import read_table
from moses_bridge.scoring.ini_columns import declare_columns
from moses_bridge.tuning.tune_system import tune_system
from tests.decoding.small_system import FOLDER, INI, MODELS, copy_system, moses_list, our_list
from tests.moses import moses_answer
from tests.support import ROOT, run

TEXT = "see house\n"
OTHER_TABLE = "house ||| maison ||| 0.5\nsee ||| voir ||| 0.9\nsee ||| vois ||| 0.2\n"
TABLE_LINE = next(line for line in INI.splitlines() if line.startswith("PhraseD"))
ADDED = "[feature-add]\nPhrasePenalty\n[weight-add]\nPhrasePenalty0= 0.7\n"
RENAMED = "[feature-name-overwrite]\nPhraseDictionaryCompact PhraseDictionaryMemory\n"
BINARISED = INI + "[feature-name-overwrite]\nPhraseDictionaryMemory PhraseDictionaryCompact\n"
NAMELESS = INI.replace("name=TM0 ", "").replace("TM0=", "PhraseDictionaryMemory0=")
OWN_CASES = {"alternate-weight-setting", "weight-file"}
NO_EFFECT = sorted(set(switches._WITHOUT_EFFECT.split()) - OWN_CASES)

INIS = {
    "weight-overwrite": (FOLDER / "overwrite.ini").read_text(),
    "weight-overwrite with x": INI + "[weight-overwrite]\nLM0= 0.1 TM0= x\n",
    "weight-add": INI.replace("TM0= 0.2\n", "") + "[weight-add]\nTM0= 3\n",
    "weight-file": INI + "[weight-file]\nsparse\n",
    "feature-add": ADDED + INI,
    "added table": INI.replace(TABLE_LINE, "") + f"[feature-add]\n{TABLE_LINE}\n",
    "feature-overwrite": INI.replace("=pt", "=lost") + "[feature-overwrite]\nTM0 path=pt\n",
    "overwritten twice": INI + "[feature-overwrite]\nTM0 path=other\nTM0 path=pt cache-size=0\n",
    "feature-name-overwrite": NAMELESS.replace("Memory n", "Compact n") + RENAMED,
    "alternate": INI + "[alternate-weight-setting]\nid=other\nTM0= 5\n",
    "ignored keys": INI.replace("=pt", "=pt filterable=false cache-size=9 verbosity=0"),
    "pathless": (FOLDER / "pathless.ini").read_text(),
}
CASES = {name: (text, []) for name, text in INIS.items()} | {
    "switches add": (INI, ["-feature-add", "PhrasePenalty", "-weight-add", "PhrasePenalty0= 2"]),
    "switch replaces a line": (ADDED + INI, ["-weight-add", "PhrasePenalty0= 2"]),
    "switch overwrites": (INI, ["-feature-overwrite", "TM0 path=other", "LM0 tuneable=false"]),
    "switch overwrites weights": (INIS["weight-overwrite"], ["-weight-overwrite", "LM0= -1"]),
    "switch renames": (INI.replace("KENLM", "SRILM"), ["-feature-name-overwrite", "SRILM KENLM"]),
    "short form wins": (INI, ["-distortion-limit", "6", "-dl", "0"]),
    "table-limit": (INI + "[feature-overwrite]\nTM0 table-limit=1\n", []),
    "default scores": (INIS["pathless"].replace("LR0 ", "LR0 default-scores=.5,1,1,.2,1,1 "), []),
    "short section": (INI + "[mbr]\n1\n[s]\n1\n", []),
    "ems": (INI, ["-text-type", "test", "-xb", "{ }", "-fd", "|", "-mbr", "false", "-mp", "0"]),
    "no effect": (INI, [word for name in NO_EFFECT for word in (f"-{name}", "1")]),
}


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()
    Path("other").write_text(OTHER_TABLE)
    Path("sparse").write_text("TM0 9\nTM0_rare 1\n")


def test_the_decoder_and_an_ini_that_absorbed_the_flags_agree_with_moses():
    for name, (text, _) in CASES.items():
        Path(f"{name}.ini").write_text(text)

    def ask():
        return {name: moses_list(f"{name}.ini", TEXT, *flags) for name, (_, flags) in CASES.items()}

    answers = moses_answer("ini-sections", ask, given=[CASES, OTHER_TABLE, *MODELS])
    for name, (_, flags) in CASES.items():
        assert our_list(f"{name}.ini", TEXT, *flags) == answers[name], name
        ini, others = absorb_model_flags(MosesIni.read(f"{name}.ini"), flags)
        ini.write("absorbed.ini")
        assert our_list("absorbed.ini", TEXT, *others) == answers[name], name
        assert [f for f in check_file("absorbed.ini") if f.severity != "warning"] == [], name


@pytest.mark.parametrize("name", INIS)
def test_a_tuned_ini_decodes_with_the_tuned_weights(name):
    Path("case.ini").write_text(INIS[name])
    Path("source").write_text("see house ! ! !\n")
    Path("ref").write_text("voir maison ! ! !\n")
    tuned = tune_system("case.ini", "source", "ref", output="tuned.ini", method="mert", restarts=1)
    assert tuned.before < tuned.after == pytest.approx(100)
    assert our_list("tuned.ini", "see house ! ! !\n")[0][0] == "voir maison ! ! !"


def test_the_ini_of_phrase_score_decodes_with_the_new_column():
    options = ["--model", ROOT / "tests/frozen/models-1/phrase", "--weight", 0.25]
    run("phrase-score", "pt", "-o", "scored", "--ini", "overwrite.ini", *options)
    column = {" ".join(e.target): math.log(e.scores[1]) for e in read_table("scored")}
    totals = {words: total for words, _, total in our_list("overwrite.ini", TEXT)}
    for words, _, total in our_list("overwrite.scored.ini", TEXT):
        added = 0.25 * sum(column[word] for word in words.split())
        assert total == pytest.approx(totals[words] + added, abs=2e-3)


def test_moses_uses_a_new_column_under_every_section():
    lines = (line.split(" ||| ") for line in Path("pt").read_text().splitlines())
    Path("scored").write_text("".join(f"{s} ||| {t} ||| {p} 0.5\n" for s, t, p, _ in lines))
    inis = INIS | {"binarised by renaming": BINARISED}
    for name, text in inis.items():
        Path("case.ini").write_text(text)
        declare_columns(MosesIni.read("case.ini"), "pt", "scored", 1, [0.25]).write(f"{name}.ini")
    given = [Path("scored"), *MODELS, *(Path(f"{name}.ini") for name in inis)]
    answers = moses_answer(
        "scored-inis", lambda: {name: moses_list(f"{name}.ini", TEXT) for name in inis}, given=given
    )
    for name in inis:
        assert our_list(f"{name}.ini", TEXT) == answers[name], name
        Path("case.ini").write_text(INIS.get(name, INI))
        before = our_list("case.ini", TEXT)[0][2]
        assert answers[name][0][2] == pytest.approx(before + 0.5 * math.log(0.5), abs=2e-3), name


@pytest.mark.parametrize("kind", ["SRILM", "IRSTLM dub=1000000"])
def test_an_arpa_file_is_decoded_under_any_name_up_to_the_stated_order(kind):
    text = (FOLDER / "srilm.ini").read_text().replace("SRILM", kind)
    Path("case.ini").write_text(text)
    assert our_list("case.ini", TEXT) == our_list("moses.ini", TEXT)
    Path("case.ini").write_text(text.replace("order=2", "order=1"))
    features = our_list("case.ini", TEXT)[0][1]
    assert features[features.index("LM0=") + 1] == round(-3 * math.log(10), 3)
