import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moses_bridge.checks.check_file import check_file
from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.core.errors import InputError
from moses_bridge.formats.table.phrase_table import (
    EntryParser,
    open_table,
    read_table,
    refuse_unusable_scores,
)
from moses_bridge.formats.table.source_filter import SourceFilter
from moses_bridge.formats.table.table_rows import TableRows
from moses_bridge.io.blocks import Block
from moses_bridge.io.reading import ReadOptions
from tests.support import ROOT, run

with_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
GAP = st.text(" \t", min_size=1, max_size=2)
PHRASE = st.lists(st.text("aé&;\xa0\u2028\x85", min_size=1, max_size=3), max_size=3)
SCORE = st.sampled_from(["0.5", "1", "2.718", "1e-05", "3.E+2", ".25"])


@with_files
@given(
    PHRASE, PHRASE, st.lists(SCORE, min_size=1, max_size=5), GAP, st.integers(0, 4), st.booleans()
)
def test_a_column_lands_after_the_last_score_and_moves_nothing(
    source, target, scores, gap, more, cr
):
    head = f"{gap.join(source)} |||{gap}{gap.join(target)}||| {gap.join(scores)}"
    tail = "".join([gap, "||| 0-0 ", "|||", "||| x 1 "][:more]) + "\r" * cr
    Path("table").write_bytes(f"{head}{tail}\n".encode())
    (entry,) = read_table("table")
    assert (entry.source, entry.target) == (tuple(source), tuple(target))
    assert entry.scores == list(map(float, scores))
    first, (block,) = open_table("table")
    rows, _ = TableRows.parse(block, EntryParser("table", first=first))
    assert rows.with_scores(np.log([[0.125]])) == f"{head} 0.125{tail}\n"


FIRST_LINE = "a ||| b ||| 1 2"
WORD = st.sampled_from(["a", "é", "\udce9", "a|b", "|", "a\rb", "\r", "[X]", "]", "\xa0", "1"])
ODD_SCORE = st.sampled_from(
    [
        "-1",
        "-0",
        "1e39",
        "1e+039",
        "1e38",
        "9" * 39,
        "+.5",
        "1.",
        "1e",
        "1e+",
        "e5",
        "1.2.3",
        "nan",
        "1\r",
        "\r",
        "1|",
    ]
)
LINE = st.one_of(
    st.builds(
        lambda fields, gap, bars, tail: bars.join(map(gap.join, fields)) + tail,
        st.tuples(
            st.lists(WORD, max_size=4),
            st.lists(WORD, max_size=4),
            st.tuples(SCORE, SCORE) | st.lists(SCORE | ODD_SCORE, max_size=3),
        ),
        GAP,
        st.sampled_from(["|||", " ||| "]),
        st.lists(st.sampled_from([" ", "\r", "|||", " ||| x ", "|||" * 4]), max_size=3).map(
            "".join
        ),
    ),
    st.text(" \t\r|a", max_size=5),
)


@settings(max_examples=600)
@given(st.lists(LINE, max_size=3))
def test_the_compiled_reader_equals_the_plain_one(lines):
    block = Block.at(1, "".join(f"{line}\n" for line in [FIRST_LINE, *lines]))
    parser = EntryParser("table", ReadOptions(max_words=3))
    try:
        parsed = {}
        for number, line in block.lines():
            parsed[number] = entry = parser.parse(number, line)
            refuse_unusable_scores(entry.scores if entry else [], "table", number)
    except InputError as error:
        with pytest.raises(InputError) as raised:
            TableRows.parse(block, parser)
        assert str(raised.value) == str(error)
        return
    rows, blanks = TableRows.parse(block, parser)
    entries = [entry for entry in parsed.values() if entry]
    assert blanks == [number for number, entry in parsed.items() if not entry]
    assert rows.lines.tolist() == [entry.line for entry in entries]
    assert list(rows.pairs) == [(entry.source, entry.target) for entry in entries]
    for entry in entries:
        kept = entry.fields[2].rstrip(" \t\r")
        entry.fields[2] = f"{kept} 1 1{entry.fields[2][len(kept) :]}"
    expected = "".join("|||".join(entry.fields) + "\n" for entry in entries)
    assert rows.with_scores(np.zeros((len(entries), 2))) == expected


@with_files
@given(
    st.lists(st.sampled_from([*" \t\r\n[]X1.e-", "|||", "|||", "nan", "\0", "\u0661"])).map("".join)
)
def test_any_text_is_either_read_or_refused_by_name(text):
    Path("table").write_bytes(text.encode())
    try:
        counts = {len(entry.scores) for entry in read_table("table")}
    except InputError as error:
        assert error.path == "table"
    else:
        assert len(counts) == 1


@given(st.floats(allow_nan=False))
def test_moses_reads_every_written_score_as_a_positive_finite_float32(log_score):
    parser = EntryParser("table")
    rows, _ = TableRows.parse(Block.at(1, f"{FIRST_LINE}\n"), parser)
    written = rows.with_scores(np.array([[log_score]])).split()[-1]
    assert 0 < np.float32(written) < np.inf
    assert math.log(float(written)) == pytest.approx(np.clip(log_score, -100, 88), abs=1e-5)


def test_unescaped_brackets_are_not_taken_for_rules():
    Path("table").write_text("[...] ||| [...] ||| 1\nsee [ 1 ] ||| voir [ 1 ] ||| 1\n")
    assert len(list(read_table("table"))) == 2


SENTENCE = st.lists(st.sampled_from("ab"), max_size=14).map(tuple)


@given(st.lists(SENTENCE, max_size=4), SENTENCE.filter(len))
def test_the_filter_equals_a_substring_search(sentences, phrase):
    source_filter = SourceFilter(sentences)
    assert (phrase in source_filter) == any("".join(phrase) in "".join(s) for s in sentences)
    phrases = [phrase, ("c",), phrase[:1]]
    assert source_filter.contains(EncodedText.of(phrases)).tolist() == [
        p in source_filter for p in phrases
    ]
    assert all(sentence[1:] in source_filter for sentence in sentences if sentence[1:])


def test_entries_that_end_in_a_lone_cr_are_refused_but_a_cr_in_a_word_is_not():
    line = "a\rb ||| c ||| 1 ||| 0-0 ||| 1 1 1 ||| |||"
    Path("table").write_bytes(f"{line}\r\n{line}\r\n".encode())
    assert [entry.source for entry in read_table("table")] == [("a\rb",)] * 2
    Path("table").write_bytes(f"{line}\r{line}\r".encode())
    with pytest.raises(InputError, match=r"table:1: .*lone carriage returns"):
        read_table("table")


@pytest.mark.parametrize("last_line", [None, "a ||| b ||| -0.5", "a ||| b ||| 1e39"])
def test_phrase_score_says_of_unusable_scores_what_check_says(last_line):
    logs = (ROOT / "tests/faults/ini/log-scores.table").read_text()
    Path("table").write_text("a ||| b ||| 1\n" * 200 + last_line if last_line else logs)
    finding = next(f for f in check_file("table") if f.severity == "error")
    model = ROOT / "tests/frozen/models-1/phrase"
    message = run("phrase-score", "table", "--model", model, "-o", "scored", status=2).stderr
    assert f"table:{201 if last_line else 1}: {finding.message}" in message
    assert not Path("scored").exists()
