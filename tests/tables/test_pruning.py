"""`phrase-score --keep`: which lines stay, in the phrase table and in the reordering tables."""

import io
import math
import random
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.scoring import pruning, table_columns
from moses_bridge.scoring.line_merit import Evidence, ScoredColumns, merit, read_evidence
from moses_bridge.scoring.pruning import LineChoice
from moses_bridge.scoring.reordering_cuts import ReorderingCut
from phrase_scorer.tables.score_table import score_table
from tests.support import run
from tests.tables.support import TINY, contents, write

SOURCES = ["the", "man", "café", "the man", "a café", "the summer", "a man", "the summer café"]
TARGETS = ["le", "un café", "l&apos; homme", "l&apos; été", "homme"]
PAIRS = [(source, target) for source in SOURCES for target in TARGETS]
COUNTS = [1 + (7 * row) % 5 * (row % 3) for row in range(len(PAIRS))]
ORIENTATIONS = "0.6 0.2 0.2"


def table_lines():
    for row, ((source, target), count) in enumerate(zip(PAIRS, COUNTS, strict=True)):
        total = sum(COUNTS[row - row % 5 :][:5])
        scores = f"{count / 50:g} {1 / (2 + row % 7):g} {count / total:g} {1 / (1 + row % 4):g}"
        yield f"{source} ||| {target} ||| {scores} ||| 0-0 ||| 50 {total} {count} ||| |||\n"


TABLE = "".join(table_lines())
REORDERING = [f"{source} ||| {target} ||| {ORIENTATIONS}" for source, target in PAIRS]


def lines_of(path):
    return contents(path).decode().split("\n")[:-1]


def pairs_of(lines):
    return [tuple(field.strip() for field in line.split("|||")[:2]) for line in lines]


def text(lines):
    return "".join(f"{line}\n" for line in lines)


def best_rows(sources, merits, size):
    """Sort everything: each word's best line first, then the others."""
    order = sorted(range(len(merits)), key=lambda row: -round(1000 * merits[row]))
    words = {source for source in sources if len(source) == 1}
    reserved = [next(row for row in order if sources[row] == word) for word in words]
    return sorted(list(dict.fromkeys(reserved + order))[: max(size, len(words))])


def documented_merit(line, inverse):
    source, target, scores, _, counts = (field.split() for field in line.split("|||")[:5])
    logs = [math.log(float(score)) for score in scores]
    lengths = [len(source if flag else target) + 1 for flag in inverse]
    neural = sum(map(float.__truediv__, logs[4:], lengths)) / len(inverse)
    return math.log(int(counts[2])) + 0.5 * neural + 0.2 * sum(logs[:4]) / 4 - 0.5 * len(source)


def best_lines(scored, size, inverse=(False,)):
    sources = [tuple(source.split()) for source, _ in pairs_of(scored)]
    merits = [documented_merit(line, inverse) for line in scored]
    return [scored[row] for row in best_rows(sources, merits, size)]


@pytest.fixture
def score(phrase_model):
    write("table", TABLE)

    def score(*options, table="table", output="out", **keywords):
        arguments = [table, "-o", output, "--model", phrase_model, "--threads", 1, *options]
        return run("phrase-score", *arguments, **keywords)

    return score


@pytest.mark.parametrize(("share", "size"), [(0.2, 8), (0.33, 13), (1, 40)])
def test_the_best_lines_are_kept_as_they_are(score, share, size):
    write("table", TABLE.replace("\n", "\r\n") + "\n")
    score(output="whole")
    assert f"Kept {size} of 40 lines ({size / 40:.1%}) in out." in score("--keep", share).stderr
    assert lines_of("out") == best_lines(lines_of("whole"), size)
    assert sorted(file.name for file in Path().iterdir()) == ["out", "table", "whole"]


def test_the_model_decides_between_lines_with_equal_evidence(score):
    write("table", text(f"a café ||| {target} ||| 0.5" for target in TARGETS))
    score("--keep", 0.2)
    assert pairs_of(lines_of("out")) == [("a café", "un café")]


def test_every_word_keeps_a_translation_even_beyond_the_share(score):
    write("table", TABLE + "the ||| ||| 1 1 1 1 ||| ||| 1e9 1e9 1e9\n")
    assert "allows 1 line(s), but one translation for each source word takes 3" in (
        score("--keep", 1e-9).stderr
    )
    kept = pairs_of(lines_of("out"))
    assert [source for source, target in kept if target] == ["the", "man", "café"]


@given(
    st.lists(st.tuples(st.sampled_from(["a", "b", "a b", "b c"]), st.integers(-2, 2)), min_size=1),
    st.floats(0, 1, exclude_min=True),
)
def test_the_size_is_exact_despite_ties(lines, share):
    sources, merits = [tuple(s.split()) for s, _ in lines], [value for _, value in lines]
    evidence = [Evidence(source, ("x",), 1, 0, 0) for source in sources]
    choice = LineChoice(zip(evidence, merits, strict=True), share, io.BytesIO())
    kept = [row for row, is_kept in enumerate(choice) if is_kept]
    assert kept == best_rows(sources, merits, max(1, round(share * len(lines))))
    assert choice.kept == len(kept)


@pytest.mark.parametrize("stated", ["", " ||| 0-0 ||| 9 8", " ||| ||| ||| x 1", " ||| ||| a b c"])
@pytest.mark.parametrize("scores", ["{}", "0.3 {}", "0.3 0.1 {} 0.2", "0.3 0.1 {} 0.2 2.718 0"])
def test_missing_counts_are_recovered_from_the_probabilities(scores, stated):
    lines = [f"a ||| b ||| {scores.format(count / 8)} 0.5{stated}" for count in (5, 1, 2)]
    evidence = read_evidence(lines, ScoredColumns(len(scores.split()), [False], False))
    assert [line.pair_count for line in evidence] == pytest.approx([5, 1, 2])


def test_extreme_scores_and_counts_are_ranked():
    odd = ["0 ||| ||| 1 1 0", "-3 ||| ||| 1 1 1e999", "1e999 ||| ||| 1 1 nan", "0 ||| ||| 1 1e-300"]
    lines = [f"a ||| b ||| {rest.replace(' ', ' 0.5 ', 1)}" for rest in odd]
    merits = list(map(merit, read_evidence(lines, ScoredColumns(1, [False], False))))
    assert all(map(math.isfinite, merits))
    assert max(merits) == merits[2]


def test_several_models_count_per_word_whatever_the_columns_hold(phrase_model):
    models = [phrase_model, "inverse"]
    score_table(write("table", TABLE), "whole", model=phrase_model, inverse=True,
                save_model="inverse", set=TINY)  # fmt: skip
    expected = best_lines(lines_of("whole"), 16, inverse=(False, True))
    summary = score_table("table", "out", model=models, keep=0.4)
    assert (lines_of("out"), summary.pruned) == (expected, ((Path("out"), 16, 40),))
    score_table("table", "out", model=models, keep=0.4, normalize=True, unknown_count=True)
    assert pairs_of(lines_of("out")) == pairs_of(expected)


def test_the_share_is_of_what_the_filter_leaves(score):
    score("--filter", write("text", "the man\n"), output="whole")
    score("--filter", "text", "--keep", 0.4)
    assert lines_of("out") == best_lines(lines_of("whole"), 6)


def test_streams_and_other_encodings(score):
    score("--keep", 0.5, output="out.xz")
    options = ["--keep", 0.5, "--encoding", "latin-1"]
    stdin = io.BufferedReader(io.BytesIO(TABLE.encode("latin-1")))
    piped = score(*options, table="-", output="-", stdin=stdin)
    assert piped.stdout_bytes.decode("latin-1") == contents("out.xz").decode()


@pytest.mark.parametrize("share", ["0", "-0.2", "1.01", "20", "nan", "inf"])
def test_a_bad_share_is_refused_before_training(share):
    result = run("phrase-score", write("table", TABLE), "--keep", share, status=2)
    assert "--keep must be above 0 and at most 1" in result.stderr
    assert list(Path().iterdir()) == [Path("table")]


def ini_with(*features, factors="0"):
    table = f"PhraseDictionaryMemory num-features=4 path=table output-factor={factors}"
    return write("moses.ini", text(["[feature]", f"{table} input-factor=0", *features]))


def reordering(path, condition="fe", factor=0):
    kind = f"type=wbe-msd-backward-{condition}-allff"
    return f"LexicalReordering num-features=3 {kind} input-factor=0 path={path}" + (
        f" output-factor={factor}" if condition == "fe" else ""
    )


def paths_in(ini="moses.scored.ini"):
    return [Path(feature.arguments["path"]).name for feature in MosesIni.read(ini).features]


def test_reordering_tables_are_matched_by_pair_not_by_position(score):
    by_pair = [*REORDERING[3:], *REORDERING[5:9], f"other ||| pair ||| {ORIENTATIONS}"]
    random.Random(1).shuffle(by_pair)
    write("fe", text(line.replace(" ", "  ") + "\r" for line in by_pair))
    write("f", text(f"{source} ||| {ORIENTATIONS}" for source in SOURCES[::-1]))
    result = score("--keep", 0.2, "--ini", ini_with(reordering("fe"), reordering("f", "f")))
    kept = pairs_of(lines_of("out"))
    both = zip(lines_of("fe"), pairs_of(by_pair), strict=True)
    expected = [line for line, pair in both if pair in kept]
    assert lines_of("out.reordering.gz") == expected
    sources = [source for source, _ in pairs_of(lines_of("out.reordering2.gz"))]
    assert sources == [source for source in SOURCES[::-1] if source in dict(kept)] != SOURCES[::-1]
    assert paths_in() == ["out", "out.reordering.gz", "out.reordering2.gz"]
    assert f"Kept {len(expected)} of 42 lines" in result.stderr


def test_an_old_ini_names_the_pruned_reordering_table(score):
    write("fe", text(REORDERING))
    sections = "[ttable-file]\n0 0 0 4 table\n[distortion-file]\n0-0 msd-fe 3 fe\n[weight-t]\n"
    score("--keep", 0.2, "--ini", write("moses.ini", sections + "1\n" * 4))
    assert f"0-0 msd-fe 3 {Path.cwd()}/out.reordering.gz" in lines_of("moses.scored.ini")
    assert pairs_of(lines_of("out.reordering.gz")) == pairs_of(lines_of("out"))


def test_a_path_that_feature_overwrite_gives_is_the_one_replaced(score):
    write("fe", text(REORDERING))
    ini = Path(ini_with(reordering("gone")))
    write(ini.name, ini.read_text() + "\n[feature-overwrite]\nLexicalReordering0 path=fe\n")
    score("--keep", 0.2, "--ini", ini)
    assert paths_in() == ["out", "out.reordering.gz"]


def test_the_pairs_of_other_phrase_tables_keep_their_reordering(score):
    write("fe", text(REORDERING))
    write("other", text(f"{source} ||| {target} ||| 1" for source, target in PAIRS[-5:]))
    other = "PhraseDictionaryMemory num-features=1 path=other"
    score("--keep", 0.2, "--ini", ini_with(other, reordering("fe")))
    needed = {*pairs_of(lines_of("out")), *PAIRS[-5:]}
    assert pairs_of(lines_of("out.reordering.gz")) == [pair for pair in PAIRS if pair in needed]


def test_a_reordering_table_may_go_by_one_of_the_factors(score):
    score("--keep", 0.2, output="plain")
    lines = [line.split(" ||| ") for line in TABLE.splitlines()]
    for fields in lines:
        fields[1] = " ".join(f"X|{word}" for word in fields[1].split())
    write("table", text(map(" ||| ".join, lines)))
    write("fe", text(REORDERING))
    ini = ini_with(reordering("fe", factor=2), factors="1,2")
    score("--keep", 0.2, "--factor", "0,1", "--ini", ini)
    assert pairs_of(lines_of("out.reordering.gz")) == pairs_of(lines_of("plain"))


@pytest.mark.parametrize(
    ("features", "reason"),
    [
        ([reordering("binary")], "it is binarised"),
        (["PhraseDictionaryCompact num-features=1 path=binary", reordering("fe")], "uses it too"),
        ([reordering("fe", factor=1)], "it goes by factors"),
    ],
)
def test_a_reordering_table_that_cannot_be_matched_stays_whole(score, features, reason):
    for name in ("fe", "binary", "binary.minlexr"):
        write(name, text(REORDERING))
    assert reason in score("--keep", 0.2, "--ini", ini_with(*features)).stderr
    assert paths_in()[1:] == paths_in("moses.ini")[1:]
    assert len(lines_of("out")) == 8


def test_the_reordering_table_of_another_system_is_refused(score):
    write("fe", f"x ||| y ||| {ORIENTATIONS}\n")
    result = score("--keep", 1, "--ini", ini_with(reordering("fe")), status=2)
    assert "has none of the pairs" in result.stderr
    assert not list(Path().glob("out*"))


@pytest.mark.parametrize(
    ("name", "message"),
    [("fe", "fe:41: 2 scores, but this type has 3"), ("out.reordering.gz", "is also an input")],
)
def test_reordering_tables_are_checked_before_training(name, message):
    write(name, text([*REORDERING, "a ||| b ||| 1 1"]))
    options = ["-o", "out", "--keep", 0.2, "--ini", ini_with(reordering(name))]
    assert message in run("phrase-score", write("table", TABLE), *options, status=2).stderr
    assert not Path("table.model").exists()


@pytest.mark.parametrize(
    ("owner", "step", "calls"),
    [(table_columns, "score_all", 2), (pruning, "merit", 9), (ReorderingCut, "lines", 0)],
)
def test_an_interrupted_run_keeps_earlier_outputs_and_scores_no_line_twice(
    score, monkeypatch, owner, step, calls
):
    write("fe", text(REORDERING))
    options = ["--keep", 0.2, "--ini", ini_with(reordering("fe"))]
    score(*options, output="unbroken")
    outputs = [write(name, "earlier") for name in ("out", "out.reordering.gz", "moses.scored.ini")]
    scored, score_all = [], table_columns.score_all
    monkeypatch.setattr(table_columns, "SHARD_SIZE", 500)
    monkeypatch.setattr(
        table_columns, "score_all", lambda by, pairs: scored.extend(pairs) or score_all(by, pairs)
    )
    original, allowed = getattr(owner, step), iter(range(calls))

    def interrupted(*arguments):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        return original(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(owner, step, interrupted)
        score(*options, "--overwrite", status=1)
    assert set(map(contents, outputs)) == {b"earlier"}
    assert "Resuming after line" in score(*options, "--overwrite").stderr
    assert len(scored) == len(PAIRS)
    assert pairs_of(lines_of("out")) == pairs_of(lines_of("unbroken"))
    assert contents("out.reordering.gz") == contents("unbroken.reordering.gz")
    assert not list(Path().glob(".*.partial"))


def test_choosing_takes_no_memory_for_each_line():
    def peak(size):
        lines = (f"a {row} ||| b ||| 0.{1 + row % 9} 0.5" for row in range(size))
        evidence = read_evidence(lines, ScoredColumns(1, [False], False))
        with Path("scratch").open("w+b") as scratch:
            tracemalloc.start()
            assert sum(LineChoice(((e, merit(e)) for e in evidence), 0.5, scratch)) == size / 2
            used = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
        return used

    peak(4_000)  # fills Python's lists of free objects, which would count as growth
    assert peak(4_000) < peak(500) + 10_000
