import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import FeatureLayout
from moses_bridge.formats.nbest.nbest_lines import (
    Hypothesis,
    LineParser,
    format_hypothesis,
    read_nbest,
)


def parse(line):
    return LineParser("list").parse(1, line)


def test_writes_back_what_moses_wrote(sample):
    path = sample / "dev.nbest.gz"
    written = [format_hypothesis(line.hypothesis) for line in read_nbest(path)]
    assert written == gzip.decompress(path.read_bytes()).decode().splitlines()


numbers = st.floats(-1e9, 1e9).map(lambda value: float(f"{value:.6g}"))
words = st.lists(st.text("ab=:é\xa0\u2028\r&;", min_size=1, max_size=4), max_size=5).map(tuple)


@given(
    words,
    st.dictionaries(st.sampled_from(["LM0", "tm", "D"]), st.lists(numbers, min_size=1, max_size=3)),
    st.dictionaries(st.sampled_from(["w_a", "w_b=c", "w_1:2", "w_="]), numbers),
    numbers,
    st.lists(st.sampled_from(["0=0 1-2=1", "0-0 1-1", ""]), max_size=2),
)
def test_any_hypothesis_survives_writing_and_reading(words, dense, sparse, total, extra):
    layout = FeatureLayout(tuple((name, len(row)) for name, row in dense.items()))
    values = tuple(value for row in dense.values() for value in row)
    hypothesis = Hypothesis(7, words, layout, values, total, sparse, tuple(extra))
    line, parser = format_hypothesis(hypothesis), LineParser("list")
    assert "e+" not in line
    for number in (1, 2):  # later lines take a faster path
        assert parser.parse(number, line).hypothesis == hypothesis
    extended = parse(parse(line).edited([("New", -2.5)], 4)).hypothesis
    assert extended == hypothesis._replace(
        layout=layout.extended(["New"]), dense=(*values, -2.5), total=4
    )


@given(st.lists(st.sampled_from(["|||", " ", "0", "-1", "e", "a=", "b_c:", "nan", "|0-1|", "."])))
def test_any_line_is_parsed_or_refused_by_line(pieces):
    parser = LineParser("list")
    parser.parse(1, "0 ||| x ||| a= 1 ||| 2")
    try:
        assert len(parser.parse(2, "".join(pieces)).hypothesis.dense) == 1
    except InputError as error:
        assert str(error).startswith("list:2: ")


def test_old_labels_are_merged_and_rewritten():
    line = parse("0||| a : b ||| d: 0 lm: -9.5 lm: -1 w: -3 ||| -3")
    assert line.hypothesis.layout.features == (("d", 1), ("lm", 2), ("w", 1))
    assert line.edited() == "0||| a : b ||| d= 0 lm= -9.5 lm= -1 w= -3 ||| -3"


def test_span_markers_are_not_words_but_stay_in_the_line():
    text = "0 ||| a b |0-1| c|NN |2-2,wa=0-0 1-1,total=-1.5, LM0= -2|  ||| LM0= 1 ||| 2"
    assert parse(text).hypothesis.words == ("a", "b", "c|NN")
    assert parse(text).edited() == text


def test_values_without_labels_get_one():
    edited = parse("0 ||| a ||| 1 2 ||| 3").edited([("New", 4)])
    assert edited == "0 ||| a ||| Unlabelled0= 1 2 New= 4 ||| 3"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("0 ||| a ||| LM0= 1 2 ||| 1", r"LM0\(2\), but line 1 has LM0\(1\)"),
        ("0 ||| a ||| LM1= 1 ||| 1", r"LM1\(1\), but line 1 has LM0\(1\)"),
        ("0 ||| a ||| LM0= nan ||| 1", "'nan' is not a number"),
        ("0 ||| a ||| LM0= 1.2.3 ||| 1", "'1.2.3' is not a number"),
        ("0 ||| a ||| LM0= 1e999 ||| 1", "infinite"),
        ("0 ||| a ||| LM0= 1 ||| -inf", "the total '-inf' is not a number"),
        ("0 ||| a ||| LM0= 1", "3 field"),
        ("-1 ||| a ||| LM0= 1 ||| 1", "sentence id '-1'"),
        (f"0 ||| {'a ' * 1001}||| LM0= 1 ||| 1", "1,001 words"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_name_file_line_and_cause(line, message):
    Path("list").write_text(f"0 ||| a ||| LM0= 1 ||| 1\n{line}\n")
    with pytest.raises(InputError, match=f"^list:2: .*{message}"):
        list(read_nbest("list"))
