"""The files of `phrase-score --context`, with a made-up scorer whose preferences are known."""

import gzip
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.context.context_scorer import Option
from moses_bridge.context.sentence_lines import Marks
from moses_bridge.formats.ini.moses_ini import MosesIni
from tests.moses import moses_answer, run_moses
from tests.support import ROOT, run, weights_in
from tests.tables.support import contents

TABLE = """\
bank ||| banque ||| 0.6 ||| 0-0 ||| 5 5 3
bank ||| rive ||| 0.4 ||| 0-0 ||| 2 5 2
money ||| argent ||| 1 ||| 0-0 ||| 1 1 1
of course ||| évidemment ||| 1 ||| 0-0 1-0 ||| 1 1 1
river ||| rivière ||| 1 ||| 0-0 ||| 1 1 1
unused ||| inutile ||| 1 ||| 0-0 ||| 1 1 1
"""
REORDERING = "".join(
    f"{' ||| '.join(line.split(' ||| ')[:2])} ||| 0.8 0.1 0.1 0.6 0.2 0.2\n"
    for line in TABLE.splitlines()
)
WORDS = ["<s>", "</s>", "<unk>", "banque", "rive", "argent", "évidemment", "rivière", "fleuve"]
ARPA = "\\data\\\nngram 1=9\nngram 2=1\n\n\\1-grams:\n"
ARPA += "".join(f"-1\t{word}\n" for word in WORDS) + "\n\\2-grams:\n-1\t<s> banque\n\n\\end\\\n"
INI = """\
[input-factors]
0
[mapping]
0 T 0
[distortion-limit]
6
[feature]
UnknownWordPenalty
WordPenalty
Distortion
PhraseDictionaryMemory name=TM0 num-features=1 path=table input-factor=0 output-factor=0
LexicalReordering name=LR0 num-features=6 type=wbe-msd-bidirectional-fe-allff \
input-factor=0 output-factor=0 path=reordering
KENLM name=LM0 factor=0 path=lm.arpa order=2
[weight]
UnknownWordPenalty0= 1
WordPenalty0= -1
Distortion0= 0.3
TM0= 0.2
LR0= 0.3 0.3 0.3 0.3 0.3 0.3
LM0= 0.5
"""
TEXT = "money bank\n\nriver bank 1.1@money 3.2@@bank\nof course Zoë\nof bank\nbig river\n"
WANTED = [
    "argent banque",
    "",
    "fleuve rive 1.1@money 3.2@@bank",
    "évidemment Zoë",
    "of banque",
    "big fleuve",
]
COMMAND = "table --model model --context text --context-out marked -o new.gz --ini-out new.ini"


class RiverScorer:
    """Near a river it wants "rive", and "fleuve", which the table lacks. Elsewhere "banque"."""

    columns, unknown_rate = 1, 0.0

    def __init__(self, folders, device, styles):
        pass

    def check(self, words, options, path, line):
        pass

    def read(self, sentences):
        return list(sentences)

    def proposals(self, words):
        own = {"river": ["fleuve", "a|b", "[X]"], "big": ["grand"]}
        return [Option(n, n + 1, (t,)) for n, word in enumerate(words) for t in own.get(word, ())]

    def score(self, words, options):
        unwanted = ("banque", "rivière") if "river" in words else ("rive",)
        return np.array([-9.0 * (each.target[0] in unwanted) for each in options]).reshape(-1, 1)


@pytest.fixture(autouse=True)
def _system(monkeypatch):
    monkeypatch.setattr("phrase_scorer.columns.score_context.AttentionScorer", RiverScorer)
    files = {"table": TABLE, "reordering": REORDERING, "lm.arpa": ARPA, "moses.ini": INI}
    for name, text in (files | {"text": TEXT}).items():
        Path(name).write_text(text)


def prepare(*options, ini="moses.ini", status=0):
    return run("phrase-score", *COMMAND.split(), "--ini", ini, *options, status=status)


def decode(text):
    output = run("hybrid-decoder", "-f", "new.ini", stdin=text).stdout
    return [line.strip() for line in output.splitlines()]


def test_each_sentence_gets_its_own_choice_from_moses_and_no_mark_gets_through():
    prepare("--weight", 1)
    marked = Path("marked").read_text()
    shown = [Path(name) for name in ("new.ini", "new.gz", "new.reordering.gz", "lm.arpa", "marked")]
    answer = moses_answer(
        "context", lambda: run_moses("moses", "-f", "new.ini", stdin=marked), given=shown
    )
    assert [line.strip() for line in answer.splitlines()] == WANTED == decode(marked)
    assert "0 error(s), 0 warning(s)" in run("hybrid-mt", "check", "new.ini").output


def test_any_subset_of_the_marked_lines_decodes_in_any_order():
    prepare("--weight", 1)
    lines = Path("marked").read_text().splitlines(keepends=True)
    assert decode(lines[5] + lines[2] + lines[0]) == [WANTED[5], WANTED[2], WANTED[0]]


def test_lines_keep_their_fields_and_reordering_scores():
    prepare()
    lines = contents("new.gz").decode().splitlines()
    assert lines == sorted(lines)
    assert lines[:2] == [
        "1.1@@@money ||| argent ||| 1 1 1 ||| 0-0 ||| 1 1 1",
        "1.2@@@bank ||| banque ||| 0.6 1 1 ||| 0-0 ||| 5 5 3",
    ]
    assert f"1.2@@@bank ||| rive ||| 0.4 {math.exp(-9):.4g} 1 ||| 0-0 ||| 2 5 2" in lines
    assert "3.1@@@river ||| fleuve ||| 0.368 1 0.3679 ||| 0-0" in lines
    assert not [line for line in lines if "a|b" in line or "[X]" in line or "inutile" in line]
    reordering = contents("new.reordering.gz").decode().splitlines()
    assert [line.split("|||")[:2] for line in reordering] == [
        line.split("|||")[:2] for line in lines
    ]
    assert reordering[0].endswith("||| 0.8 0.1 0.1 0.6 0.2 0.2")


def test_a_tuned_ini_keeps_its_weights_for_new_text_after_its_tables_are_gone():
    prepare()
    Path("tuned.ini").write_text(Path("new.ini").read_text().replace("0.01 0.01", "0.7 0.02"))
    for name in ("new.gz", "new.reordering.gz", "new.ini"):
        Path(name).unlink()
    Path("text").write_text("bank river\n")
    prepare(ini="tuned.ini")
    assert weights_in(MosesIni.read("new.ini"))["TM0"] == [0.2, 0.7, 0.02]
    assert Path("new.ini").read_text().count("is made from") == 2
    assert decode(Path("marked").read_text()) == ["rive fleuve"]


def test_tuning_keeps_the_notes_that_name_the_original_tables():
    prepare()
    Path("reference").write_text("\n".join(WANTED) + "\n")
    tuning = "--ini new.ini --source marked --ref reference --rounds 3 -o tuned.ini"
    run("tune-weights", *tuning.split())
    prepare(ini="tuned.ini")
    assert weights_in(MosesIni.read("new.ini")) == weights_in(MosesIni.read("tuned.ini"))


@pytest.mark.parametrize("translation", ["rivière banque", "fleuve rive"])
def test_tuning_falls_back_to_the_plain_system_unless_the_columns_beat_it(translation):
    Path("text").write_text("money river bank money\n" * 60)
    Path("reference").write_text(f"argent {translation} argent\n" * 60)
    prepare()
    tuning = "--ini new.ini --source marked --ref reference --rounds 4 -o new.ini.tuned"
    messages = run("tune-weights", *tuning.split()).stderr
    Path("new.ini.tuned").replace("new.ini")
    assert set(decode(Path("marked").read_text())) == {f"argent {translation} argent"}
    is_useless = translation == "rivière banque"
    assert ("translates as that system does" in messages) == is_useless
    assert (list(weights_in(MosesIni.read("new.ini"))["TM0"][1:]) == [0, 10]) == is_useless


def test_the_original_reordering_table_is_found_beside_an_ini_that_has_moved():
    prepare()
    text = Path("new.ini").read_text()
    Path("tuned.ini").write_text(text.replace(f"from {Path.cwd()}/", "from /old/place/"))
    prepare(ini="tuned.ini")
    assert Path("new.ini").read_text() == text
    Path("reordering").unlink()
    assert "tuned.ini:2: /old/place/reordering was not" in prepare(ini="tuned.ini", status=2).stderr


def test_a_proposal_in_another_spelling_is_the_tables_pair():
    Path("table").write_text("river ||| fleuve\u0301 ||| 1\n")
    Path("text").write_text("river\n")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(RiverScorer, "proposals", lambda *_: [Option(0, 1, ("fleuvé",))])
        prepare()
    assert contents("new.gz").count(b"\n") == 1


def test_an_ini_of_the_first_format_is_read():
    shutil.copy(ROOT / "tests" / "frozen" / "context-1.ini", "tuned.ini")
    prepare(ini="tuned.ini")
    assert decode(Path("marked").read_text()) == WANTED


def test_a_text_that_can_use_no_line_still_decodes():
    Path("text").write_text("nothing known\n\n")
    assert "can use no line" in prepare().stderr
    assert decode(Path("marked").read_text()) == ["nothing known", ""]


def test_the_result_does_not_depend_on_shards_threads_or_the_tables_order(monkeypatch):
    prepare()
    expected = [contents(name) for name in ("new.gz", "new.reordering.gz", "marked")]
    monkeypatch.setattr("phrase_scorer.columns.score_context.SHARD_SENTENCES", 2)
    shuffled = "".join(sorted(TABLE.splitlines(keepends=True), key=lambda line: line[8:]))
    Path("table").write_bytes(gzip.compress(shuffled.encode()))
    prepare("--threads", 2, "--overwrite")
    assert [contents(name) for name in ("new.gz", "new.reordering.gz", "marked")] == expected


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("text", "big river", "a ||| b", "text:6"),
        ("moses.ini", "[mapping]", "[inputtype]\n2\n[mapping]", "needs plain text"),
        ("moses.ini", "Distortion\n", "Distortion\nOpSequenceModel path=lm.arpa\n", "renames"),
        ("moses.ini", "path=reordering", "path=gone", "gone"),
        (
            "moses.ini",
            "[input-",
            "# phrase-score --context, format 2: A is made from b\n[input-",
            "later",
        ),
        ("table", "0.4", "-0.4", "table:2"),
    ],
)
def test_what_cannot_be_marked_is_refused_and_nothing_is_written(file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    assert message in prepare(status=2).stderr
    assert not [*Path().glob("new*"), *Path().glob("marked")]


@pytest.mark.parametrize("name", ["text", "table", "reordering", "new.gz"])
def test_the_marked_text_replaces_no_other_file(name):
    assert "also" in prepare("--context-out", name, status=2).stderr


def test_the_ini_is_needed_for_its_reordering_tables():
    result = run("phrase-score", "table", "--model", "model", "--context", "text", status=2)
    assert "--context needs --ini" in result.stderr


def test_options_without_a_meaning_in_context_are_refused():
    assert "--fast or --keep" in prepare("--keep", 0.5, "--fast", status=2).stderr
    assert "needs --context" in run("phrase-score", "table", "--context-out", "x", status=2).stderr
    assert "--model" in run("phrase-score", "table", "--context", "text", status=2).stderr


@given(st.lists(st.lists(st.text("12.@a", min_size=1, max_size=6), max_size=4).map(tuple)))
def test_marked_words_differ_from_each_other_and_from_every_word_of_the_text(sentences):
    marks = Marks.for_text(sentences)
    marked = [word for line, own in enumerate(sentences, 1) for word in marks.marked(own, line)]
    assert len(set(marked)) == len(marked)
    assert set(marked).isdisjoint(word for own in sentences for word in own)
