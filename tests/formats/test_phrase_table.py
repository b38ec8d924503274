import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moses_bridge.augment.filter import SourceFilter
from moses_bridge.errors import InputError
from moses_bridge.formats.phrase_table import format_log_scores, read_table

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
    assert entry.with_scores("0.125") == f"{head} 0.125{tail}"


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
    written = format_log_scores([log_score])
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
    assert all(sentence[1:] in source_filter for sentence in sentences if sentence[1:])


def test_entries_that_end_in_a_lone_cr_are_refused_but_a_cr_in_a_word_is_not():
    line = "a\rb ||| c ||| 1 ||| 0-0 ||| 1 1 1 ||| |||"
    Path("table").write_bytes(f"{line}\r\n{line}\r\n".encode())
    assert [entry.source for entry in read_table("table")] == [("a\rb",)] * 2
    Path("table").write_bytes(f"{line}\r{line}\r".encode())
    with pytest.raises(InputError, match=r"table:1: .*lone carriage returns"):
        read_table("table")
