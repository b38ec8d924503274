import bz2
import gzip
import lzma
import unicodedata
from pathlib import Path

import pytest

from moses_bridge.io.writing import write_lines
from tests.support import run
from tests.tables.support import LINES, TABLE, TINY_FLAGS, contents, take_columns, write

TEXT = TABLE.decode()


def zstd(_):
    write_lines("made.zst", LINES)
    return Path("made.zst").read_bytes()


# name: (the variant's bytes, whether the output keeps them rather than the clean file's)
VARIANTS = {
    "gzip": (gzip.compress, False),
    "two gzip members": (lambda data: gzip.compress(data[:70]) + gzip.compress(data[70:]), False),
    "bz2": (bz2.compress, False),
    "xz": (lzma.compress, False),
    "zstd": (zstd, False),
    "BOM": (lambda _: TEXT.encode("utf-8-sig"), False),
    "UTF-16": (lambda _: TEXT.encode("utf-16"), False),
    "UTF-16 big-endian": (lambda _: f"\ufeff{TEXT}".encode("utf-16-be"), False),
    "no final newline": (lambda data: data[:-1], False),
    "CRLF": (lambda data: data.replace(b"\n", b"\r\n"), True),
    "trailing spaces": (lambda data: data.replace(b"\n", b"  \n"), True),
    "tabs": (lambda data: data.replace(b"the ", b"the\t"), True),
    "NFD": (lambda _: unicodedata.normalize("NFD", TEXT).encode(), True),
    "unescaped": (lambda data: data.replace(b"&apos;", b"'"), True),
}


@pytest.fixture
def score(phrase_model):
    def scored(data, *options, status=0):
        table = write("table.xz", data)  # the suffix is usually a lie
        return run(
            "phrase-score", table, "-o", "out", "--model", phrase_model, *options, status=status
        )

    return scored


@pytest.mark.parametrize("name", VARIANTS)
def test_a_variant_trains_and_scores_like_the_clean_file(name):
    make, is_kept = VARIANTS[name]
    run("phrase-score", write("clean"), *TINY_FLAGS)
    result = run("phrase-score", write("variant.bz2", make(TABLE)), *TINY_FLAGS)
    expected = take_columns("clean.scored.gz")[0], make(TABLE) if is_kept else TABLE
    assert take_columns("variant.scored.gz") == expected
    assert "Warning" not in result.stderr


@pytest.mark.parametrize("character", ["\xa0", "\x85", "\u2028", "\r"])
def test_odd_spaces_are_part_of_a_word(score, character):
    table = f"the ||| un{character}café ||| 1\nthe ||| unheard-of ||| 1\n"
    score(table)
    logs, rest = take_columns("out")
    assert (logs[0], rest) == (logs[1], table.encode())


def test_other_encodings_are_decoded_when_named(score):
    latin = TEXT.encode("latin-1")
    score(TABLE)
    clean = take_columns("out")[0]
    assert "Warning" not in score(latin, "--encoding", "latin-1").stderr
    assert take_columns("out") == (clean, latin)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("le café ||| the man ||| 1", "wrong direction"),
        ("The Man ||| Un Homme ||| 1", "case differs"),
        ("the man. ||| l'homme ||| 1", "tokenisation differs"),
        ("der mann ||| el hombre ||| 1", "another language"),
    ],
)
def test_many_unknown_words_bring_a_warning_with_rate_and_cause(score, table, cause):
    warnings = [line for line in score(table).stderr.splitlines() if line.startswith("Warning")]
    assert warnings
    assert all("% of the" in warning and cause in warning for warning in warnings)


def test_blank_lines_are_skipped_with_one_warning():
    result = run("phrase-score", write("table", TABLE.replace(b"\n", b"\n \r\n")), *TINY_FLAGS)
    assert result.stderr.count("skipped 5 blank line(s), first on line 2") == 1
    assert take_columns("table.scored.gz")[1] == TABLE


def test_empty_sides_are_scored_and_kept(score):
    score(table := b" ||| le ||| 1\nthe |||  ||| 1\n")
    logs, rest = take_columns("out")
    assert rest == table
    assert [-100 < log < 0 for log in logs] == [True, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (TABLE + b"a ||| b ||| 0.5\n", ":6: 1 scores, but line 1 has 2"),
        (TABLE + b"a ||| b ||| 0.5 0,5\n", ":6: the score '0,5' is not a number"),
        (TABLE + b"a ||| b ||| 0.5 nan\n", ":6: the score 'nan' is not a number"),
        (TABLE + b"a ||| b ||| 0.5 inf\n", ":6: the score 'inf' is not a number"),
        (TABLE + b"# a comment\n", ":6: 1 field(s)"),
        (gzip.compress(TABLE)[:-9], "truncated"),
        (b"", ":1: the file is empty"),
        (b"\n\n", ":1: the file is empty"),
        (b"not [X][X] [X] ||| ne [X][X] pas [X] ||| 0.4 ||| 1-1\n", "syntax or hierarchical"),
        (b"[X] ||| not [X,1] ||| ne [X,1] pas ||| 0.4\n", "syntax or hierarchical"),
        (b"a ||| b ||| 0.6 0.2 0.2 0.2 0.2 0.6\n", "reordering table"),
        (b"\x0a\0\0\0\0\0\0\0\x10" + bytes(90), "binarised table"),
        (b"0 ||| a ||| LM0= -1 ||| -1\n", "n-best list"),
        (TABLE + b"a ||| " + b"b " * 1001 + b"||| 1 1\n", ":6: 1,001 words"),
        (TABLE + b"a" * (2 << 20), ":6: the line is longer than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_table_is_refused_and_the_earlier_output_survives(score, data, message):
    write("out", "earlier")
    error = score(data, status=2).stderr
    assert "table.xz" in error
    assert message in error
    assert sorted(file.name for file in Path().iterdir()) == ["out", "table.xz"]
    assert contents("out") == b"earlier"


def test_the_word_limit_can_be_raised(score):
    score(f"a ||| {'le ' * 1001}||| 1\n", "--max-words", 1001)
    assert take_columns("out")[0] == pytest.approx([-100])


def test_an_output_that_is_an_input_is_refused(phrase_model):
    for output in ("./table", phrase_model / "model.json"):
        result = run(
            "phrase-score", write("table"), "-o", output, "--model", phrase_model, status=2
        )
        assert "also an input" in result.stderr
    assert contents("table") == TABLE


@pytest.mark.parametrize(
    "name",
    [
        "empty-middle-fields.table.gz",
        "factored-sparse.table.gz",
        "latin1-three-fields.table.gz",
        "nbsp-inside-tokens.table.gz",
        "no-final-newline.table",
    ],
)
def test_other_peoples_tables_keep_every_byte(shared, name):
    options = [
        *TINY_FLAGS,
        "--set=updates=1",
        "--encoding",
        "latin-1" if "latin1" in name else "utf-8",
    ]
    run("phrase-score", shared / "wild" / name, "-o", "out", *options)
    assert take_columns("out")[1] == contents(shared / "wild" / name).removesuffix(b"\n") + b"\n"


@pytest.mark.parametrize(
    ("name", "kind"), [("syntax-rules.table", "syntax"), ("compact-head.minphr", "binarised")]
)
def test_other_peoples_rules_and_binaries_are_refused_by_name(shared, name, kind):
    assert f"this is a {kind}" in run("phrase-score", shared / "wild" / name, status=2).stderr
