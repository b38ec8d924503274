import math
import re
from pathlib import Path

import pytest

from moses_bridge.formats.ini.moses_ini import MosesIni
from tests.moses import MOSES_ROOT, moses_answer, run_moses
from tests.support import SAMPLE_MODELS, run, weights_in
from tests.tables.support import TABLE, contents, take_columns, write

NEW = """# tuned by hand
[feature]
PhraseDictionaryCompact num-features=1 path=first input-factor=0 output-factor=0
PhraseDictionaryMemory  name=TM\tnum-features=2 path=table tuneable-components=1,0 # ours
KENLM factor=0 path=lm
[weight]
TM= 9 9
TM= 0.30000000001  -2e-1 # the last line counts
[mapping]
0 T 0
1 T 1
"""
OLD = """[ttable-file]
0 0 0 2 table
0 0 0 1 first
[lmodel-file]
8 0 3 lm
[weight-t]
0.1
0.2
0.3
"""


@pytest.fixture
def edit(phrase_model):
    """Score system/table from outside its folder, and return the ini with that folder as `~`."""

    def edited(ini, *options, table="system/table", status=0):
        for name in ("table", "lm", "first.minphr"):
            write(f"system/{name}")
        arguments = ["--model", phrase_model, "--ini", write("system/moses.ini", ini)]
        result = run("phrase-score", table, *arguments, "--weight", 0.5, *options, status=status)
        if status:
            assert not Path("table.scored.gz").exists()
            return result.stderr
        assert contents("system/moses.ini").decode() == ini
        text, _ = contents("moses.scored.ini").decode().split("# phrase-scorer table")
        return text.replace(str(Path.cwd()), "~")

    return edited


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_path_count_and_weight_change_together_and_all_else_stays(edit, end):
    expected = (
        NEW.replace("=2 path=table", "=3 path=~/table.scored.gz")
        .replace("=1,0", "=1,0,1")
        .replace("9 9", "9 9 0.5")
        .replace("-2e-1", "-2e-1 0.5")
        .replace("path=first", "path=~/system/first")
        .replace("path=lm", "path=~/system/lm")
    )
    assert edit(NEW.replace("\n", end)) == expected.replace("\n", end)


def test_the_old_format_stays_old(edit):
    expected = (
        OLD.replace("2 table", "4 ~/table.scored.gz")
        .replace("0.2\n", "0.2\n0.5\n0.5\n")
        .replace("first", "~/system/first")
        .replace("3 lm", "3 ~/system/lm")
    )
    assert edit(OLD, "--unknown-count") == expected


def test_a_binarised_table_becomes_a_text_one_and_every_name_stays(edit):
    edit(
        "[feature]\nPhraseDictionaryCompact num-features=2 path=elsewhere/table.minphr\n"
        "PhraseDictionaryMemory num-features=1 path=other\n"
    )
    ini = MosesIni.read("moses.scored.ini")
    assert [(feature.kind, feature.name) for feature in ini.features] == [
        ("PhraseDictionaryMemory", "PhraseDictionaryCompact0"),
        ("PhraseDictionaryMemory", "PhraseDictionaryMemory0"),
    ]
    assert weights_in(ini) == {"PhraseDictionaryCompact0": [1, 1, 0.5]}


@pytest.mark.parametrize(
    ("ini", "options", "message"),
    [
        (NEW.replace("=2", "=4"), [], "moses.ini:4: the table is declared with 4 scores"),
        (NEW.replace("  -2e-1", ""), [], "moses.ini:8: [weight] gives TM 1 weight(s)"),
        (NEW.replace("-2e-1", "x"), [], "moses.ini:8: [weight] gives TM the weight 'x'"),
        (NEW.replace("path=table", "path=third"), [], "cannot tell which"),
        (NEW.replace("path=lm", "path=my lm"), [], "moses.ini:5: 'lm' is not key=value"),
        (
            NEW.replace("=table", "=x")
            .replace("KENLM", "LexicalReordering")
            .replace("=lm", "=table"),
            [],
            "reordering table",
        ),
        (OLD.removesuffix("0.3\n"), [], "[weight-t] has 2 weights"),
        (TABLE.decode(), [], "not a moses.ini"),
        (NEW, ["-o", "out.zst"], "Moses could not load"),
        (NEW, ["-o", "my table.gz"], "space"),
        (NEW, ["-o", "system/lm"], "also an input"),
        (NEW, ["--ini-out", "system/moses.ini"], "also an input"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_an_ini_that_would_not_work_is_refused_before_scoring(edit, ini, options, message):
    assert message in edit(ini, *options, status=2)


@pytest.mark.parametrize(
    ("name", "columns"), [("old-format", 5), ("several-models", 4), ("two-feature-sections", 12)]
)
def test_other_peoples_inis_change_in_two_places(shared, phrase_model, name, columns):
    original = shared / "wild" / f"{name}.ini"
    table = write("table", f"the ||| le ||| {'0.5 ' * columns}\n")
    run(
        "phrase-score",
        table,
        "--model",
        phrase_model,
        "--ini",
        original,
        "--ini-out",
        "new",
        "--weight",
        7,
    )
    before, after = original.read_text().split("\n"), Path("new").read_text().split("\n")
    assert after.pop(-2).startswith("# phrase-scorer table")
    declaration, weights = [line for line in after if line not in before]
    assert str(Path("table.scored.gz").resolve()) in declaration
    assert re.search(rf"^0 0 0 {columns + 1} |Memory .*num-features={columns + 1} ", declaration)
    assert weights.split()[-1] == "7"
    assert len(after) == len(before) + (name == "old-format")


def without_the_new_scores(table):
    """The table as Moses is given it, but for the digits that depend on a trained model."""
    logs, rest = take_columns(table)
    assert all(-101 < log <= 0 for log in logs)
    return rest


def test_moses_reads_the_column_and_ignores_it_at_weight_zero(sample, phrase_model):
    text = "".join((sample / "dev.en").read_text().splitlines(True)[:40])
    options = ["--ini", sample / "moses.ini", "--weight", 0, "--filter", write("text", text)]
    run("phrase-score", sample / "phrase-table.gz", "--model", phrase_model, *options)
    ini, table = Path("moses.scored.ini").resolve(), "phrase-table.scored.gz"

    def ask():
        nbest = run_moses("moses", "-f", ini, "-n-best-list", "-", 1, stdin="add\n")
        _, target, features, *_ = nbest.split(" ||| ")
        lines = contents(table).decode().split("\n")
        line = next(line for line in lines if line.startswith(f"add ||| {target}|||"))
        written = float(line.split(" ||| ")[2].split()[-1])
        return {
            "before": run_moses("moses", "-f", "moses.ini", stdin=text, cwd=sample),
            "after": run_moses("moses", "-f", ini, stdin=text, cwd="/"),
            "read / written": round(math.exp(float(features.split()[-1])) / written, 3),
        }

    given = [ini, without_the_new_scores(table), sample / "moses.ini", *SAMPLE_MODELS, text]
    answer = moses_answer("added-column", ask, given=given)
    assert answer["after"] == answer["before"]
    assert answer["after"].count("\n") == 40
    assert answer["read / written"] == 1


@pytest.mark.parametrize("has_alignments", [True, False])
@pytest.mark.parametrize(
    ("program", "feature"),
    [
        ("processPhraseTableMin", "PhraseDictionaryCompact path=scored"),
        ("CreateProbingPT", "ProbingPT path=scored.probing"),
    ],
    ids=["compact", "probing"],
)
def test_the_printed_binariser_commands_work(phrase_model, program, feature, has_alignments):
    if MOSES_ROOT and not (MOSES_ROOT / "bin" / program).exists():
        pytest.skip(f"this Moses was built without {program}")
    lines = sorted(TABLE.splitlines())
    lines = [line if has_alignments else b" ||| ".join(line.split(b" ||| ")[:3]) for line in lines]
    advice = run("phrase-score", write("table", b"\n".join(lines)), "--model", phrase_model).stderr
    [command] = [line.split() for line in advice.splitlines() if program in line]
    ini = (
        "[input-factors]\n0\n[mapping]\n0 T 0\n[feature]\nUnknownWordPenalty\nWordPenalty\n"
        f"Distortion\n{feature} num-features=3 input-factor=0 output-factor=0\n"
    )

    def ask():
        run_moses(*command)
        return run_moses("moses", "-f", write("binary.ini", ini), stdin="a café\n")

    name = f"{program}-{'with' if has_alignments else 'without'}-alignments"
    given = [*command, without_the_new_scores("table.scored.gz"), ini]
    assert moses_answer(name, ask, given=given) == "un café \n"
