import math
import random
import subprocess
import sys
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.formats.table.phrase_table import read_table
from phrase_scorer.models.storage import load_model
from tests.models import equations
from tests.support import run
from tests.tables.support import LINES, TABLE, TINY_FLAGS, contents, take_columns, write


def test_the_bare_command_trains_scores_and_says_what_comes_next():
    result = run("phrase-score", write("data/table.gz"))
    assert sorted(file.name for file in Path().iterdir()) == [
        ".phrase-scorer.json",
        "data",
        "table.model",
        "table.scored.gz",
    ]
    logs, rest = take_columns("table.scored.gz")
    assert rest == TABLE
    assert all(-100 < score < 0 for score in logs)
    for expected in (
        "Scored 5 pairs",
        "Unknown words: 0.00%",
        "floor: 0",
        "-nscores 3",
        "--num-scores 3",
    ):
        assert expected in result.stderr
    assert result.stdout == ""


def test_one_seed_gives_one_result_and_a_rerun_reuses_or_replaces_the_model():
    def scored(name, *options):
        result = run("phrase-score", write("table"), "-o", name, *TINY_FLAGS, *options)
        return Path(name).read_bytes(), "Reusing" in result.stderr

    first = scored("a.gz")[0]
    assert scored("b.gz", "--save-model", "other") == (first, False)
    assert scored("c.gz") == (first, True)
    assert scored("d.gz", "--seed", 2, "--overwrite")[0] != first
    assert scored("e.gz", "--overwrite") == (first, False)


def test_the_column_is_the_papers_probability():
    run(
        "phrase-score",
        write("table"),
        "--preset",
        "paper",
        *TINY_FLAGS,
        "--set",
        "initial_scale=0.5",
    )
    model = load_model("table.model")
    weights, config = equations.weights_of(model.network), model.manifest.recipe.model
    ids = [
        (model.source.vocabulary.encode(entry.source), model.target.vocabulary.encode(entry.target))
        for entry in read_table("table")
    ]
    expected = [equations.log_probability(weights, config, *pair) for pair in ids]
    assert take_columns("table.scored.gz")[0] == pytest.approx(expected, abs=1e-4)


def test_training_prefers_true_pairs_and_scores_do_not_depend_on_company(sample):
    table = sample / "phrase-table.gz"
    sizes = {"embedding": 32, "hidden": 32, "maxout": 32, "updates": 250, "learning_rate": 0.02}
    summary = phrase_scorer.score_table(table, set=sizes | {"sampled_words": 100}, threads=1)
    assert (summary.pairs, summary.columns) == (41_304, 5)
    chosen = random.Random(0).sample(list(read_table(summary.output)), 300)
    pairs = [(entry.source, entry.target) for entry in chosen]
    in_table = pytest.approx([math.log(entry.scores[-1]) for entry in chosen], abs=1e-4)
    scorer = phrase_scorer.load_scorer(summary.models[0])
    shuffled = scorer.score(pairs)[:, 0]
    assert shuffled == in_table
    assert [scorer.score([pair])[0, 0] for pair in pairs] == in_table
    wrong_sources = [(pairs[i - 1][0], target) for i, (_, target) in enumerate(pairs)]
    assert (shuffled > scorer.score(wrong_sources)[:, 0]).mean() > 0.8


def test_the_inverse_column_is_a_model_of_the_swapped_table():
    run("phrase-score", write("table"), "--inverse", *TINY_FLAGS)
    inverse = load_model("table.model.inverse")
    weights, config = equations.weights_of(inverse.network), inverse.manifest.recipe.model
    assert inverse.source.vocabulary.knows("homme")
    expected = [
        equations.log_probability(
            weights,
            config,
            inverse.source.vocabulary.encode(e.target),
            inverse.target.vocabulary.encode(e.source),
        )
        for e in read_table("table")
    ]
    logs, rest = take_columns("table.scored.gz", 2)
    assert (logs[1::2], rest) == (pytest.approx(expected, abs=1e-4), TABLE)
    run(
        "phrase-score",
        "table",
        "-o",
        "again",
        "--model",
        "table.model",
        "--model",
        "table.model.inverse",
    )
    assert contents("again") == contents("table.scored.gz")


def test_normalisation_the_unknown_count_and_the_floor(phrase_model):
    table = write("table", f"the ||| le ||| 1\nthe ||| le x y ||| 1\nthe ||| {'x ' * 200}||| 1\n")
    result = run("phrase-score", table, "-o", "plain", "--model", phrase_model)
    run(
        "phrase-score",
        table,
        "-o",
        "more",
        "--model",
        phrase_model,
        "--normalize",
        "--unknown-count",
    )
    plain, more = take_columns("plain")[0], take_columns("more", 2)[0]
    assert more[:4] == pytest.approx([plain[0] / 2, 0, plain[1] / 4, -2], abs=1e-4)
    assert plain[2] == pytest.approx(-100)
    assert "floor: 1." in result.stderr


def test_a_factored_table_is_scored_on_the_chosen_factor(phrase_model):
    def logs(text, *options):
        run("phrase-score", write("table", text), "-o", "out", "--model", phrase_model, *options)
        return take_columns("out")[0]

    plain = logs("the man ||| l' homme ||| 1")
    assert logs("the|D man|N ||| l'|D homme|N ||| 1") == plain
    assert logs("D|the N|man ||| D|l' N|homme ||| 1", "--factor", 1) == plain
    assert logs("the man ||| D|x|l' N|y|homme ||| 1", "--factor", "0,2") == plain
    result = run("phrase-score", "table", "--model", phrase_model, "--factor", 2, status=2)
    assert "table:1: 'the' has no factor 2" in result.stderr


def test_the_filter_keeps_the_lines_that_a_text_can_use(phrase_model):
    text = write("text", "man the\n\na cafe\u0301 .\n")
    run("phrase-score", write("table"), "-o", "out", "--model", phrase_model, "--filter", text)
    assert take_columns("out")[1].decode().splitlines() == [LINES[0], LINES[2], LINES[3]]
    result = run("phrase-score", "table", "--filter", write("other", "nothing\n"), status=2)
    assert "can use no line" in result.stderr
    assert not Path("table.model").exists()


def test_a_filter_text_with_markup_filters_nothing(phrase_model):
    text = write("text", '<np translation="x">the</np> man\n')
    arguments = [write("table"), "-o", "out", "--model", phrase_model, "--filter", text]
    assert "line 1 holds markup" in run("phrase-score", *arguments).stderr
    assert take_columns("out")[1] == TABLE


def test_standard_streams(phrase_model):
    run("phrase-score", write("table"), "-o", "out", "--model", phrase_model)
    result = run("phrase-score", "-", "--model", phrase_model, "--quiet", stdin=TABLE)
    assert (result.stdout_bytes, result.stderr) == (contents("out"), "")
    write("trained", run("phrase-score", "-", *TINY_FLAGS, stdin=TABLE).stdout_bytes)
    assert take_columns("trained")[1] == TABLE


def test_max_minutes_cuts_training_short():
    run("phrase-score", write("table"), *TINY_FLAGS, "--set", "epochs=1e6", "--max-minutes", 0.002)
    last = Path("table.model/learning-curve.tsv").read_text().splitlines()[-1]
    assert int(last.split()[0]) < 3000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "hiden=3"], "has no setting 'hiden'"),
        (["--set", "hidden=-3"], "hidden"),
        (["--set", "posunk=true"], "PosUnk"),
        (["--max-minutes", "nan"], "positive"),
        (["--device", "cuda:63"], "Use --device cpu"),
        (["--device", "tpu"], "unknown device"),
        (["--encoding", "klingon"], "unknown encoding"),
        (["--model", "."], "not a model"),
        (["--save-model", "data"], "holds files but no model"),
        (["--save-model", "data/table"], "this is a file"),
        (["--ini-out", "x.ini"], "needs --ini"),
        (["-o", "missing/out"], "does not exist"),
        (["-o", "table.model"], "would replace"),
    ],
)
def test_bad_options_are_refused_before_any_work(options, message):
    assert message in run("phrase-score", write("data/table"), *options, status=2).stderr
    assert [str(file) for file in sorted(Path().rglob("*"))] == ["data", "data/table"]


@pytest.mark.parametrize("command", ["phrase_score", "rescore_nbest", "tune_weights", "hybrid_mt"])
def test_help_imports_nothing_heavy(command):
    program = f"from phrase_scorer.cli.{command} import main; main(['--help'])"
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", program], capture_output=True, text=True
    )
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert result.stdout.startswith("Usage:")
    assert "click" in imported
    assert not imported & {"torch", "numba", "sacrebleu", "sacremoses"}
