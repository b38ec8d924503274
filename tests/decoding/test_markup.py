"""Broken markup and mappings get their line and cause. `test_system_kinds` has the sound ones."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moses_bridge.checks.check_file import check_file
from moses_bridge.core.errors import InputError
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from tests.decoding.small_system import FOLDER, INI, copy_system
from tests.support import run

BROKEN = {
    '<n translation="a">see': "<n> is never closed",
    "see </n>": "</n> closes no tag",
    "<a> <b> see </a> </b>": "<b> is closed by </a>",
    "see < house": "'< house' lacks its >",
    "see </wall/>": "the tag </wall/> both begins and ends with /",
    "<n translation='a'>see</n>": '<n> needs translation="...", in double quotes',
    '<n translation="a>b">see</n>': "Within the quotes, write > as &gt;",
    '<n translation="a||">see</n>': "<n> has an empty translation",
    '<n translation="a|NN">see</n>': "<n> has a translation with |",
    '<n translation="a||b" prob="1">see</n>': "<n> has 2 translation(s) but 1 prob(s)",
    '<n translation="a" prob="0,5">see</n>': "prob= holds '0,5', which is not a probability",
    '<n translation="a" prob="-1">see</n>': "prob= holds '-1'",
    'see <n translation="a"/>': "<n> has a translation but holds no words",
    'see <wall span="0-999999999"/>': "is no span of these 1 words",
    'see <zone span="first"/>': "is neither a position nor a range",
    "see <zone></zone>": "<zone> holds no words",
    'see <weight-overwrite weights="LM0= 1"/>': "does not support <weight-overwrite>. Use real",
    "see" + "<b/>" * 5001: "over 5,000 tags",
}
PIECES = [
    *[
        "see",
        "house",
        "<",
        ">",
        "/",
        '"',
        "=",
        "||",
        "<n",
        "</n>",
        "<zone>",
        "</zone>",
        "<wall/>",
        'span="1"',
        'span="0-2"',
        'prob="0.5"',
    ],
    *(" ", " ", " see ", " house ", '<n translation="a b">', '<zone span="1-2"/>', "\\", "\udcff"),
]


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()


@pytest.mark.parametrize("line", BROKEN, ids=range(len(BROKEN)))
def test_broken_markup_is_refused_after_the_lines_before_it(line):
    result = run("hybrid-decoder", "-f", "xml.ini", stdin=f"house\n{line}\nsee\n", status=2)
    assert result.stdout == "maison \n"
    assert result.stderr.startswith("Error: standard input:2: ")
    assert BROKEN[line] in result.stderr


def test_a_file_is_checked_before_any_of_it_is_translated():
    Path("input").write_text("house\n<b> see\n")
    result = run("hybrid-decoder", "-f", "xml.ini", "-i", "input", status=2)
    assert (result.stdout, "input:2: <b> is never closed" in result.stderr) == ("", True)


def test_a_search_that_ends_nowhere_gives_an_empty_line_and_no_list_entry():
    """The one hypothesis that is kept begins both zones, and so can finish neither."""
    text = '<zone span="0-2"/> <zone span="2-3"/> see house see <wall/> house\nhouse\n'
    flags = ["-dl", 6, "-s", 1, "-weight-overwrite", "Distortion0= -9", "-n-best-list", "list", 1]
    result = run("hybrid-decoder", "-f", "xml.ini", *flags, stdin=text)
    assert result.stdout == "\nmaison \n"
    assert "standard input:1: the search found no translation" in result.stderr
    assert Path("list").read_text().startswith("1 ||| maison")


@pytest.fixture(scope="module", params=["exclusive", "constraint"])
def decoder(request):
    return BuiltinDecoder(FOLDER / "moses.ini", flags=["-xi", request.param, "-dl", "2"], threads=1)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=9).map("".join))
def test_any_line_is_translated_or_refused(decoder, line):
    try:
        [found] = decoder.decode([("see", *line.split(), "house", "see")], size=3)
    except InputError as error:
        assert error.line == 1
    else:
        assert found and all(hypothesis.words for hypothesis in found)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (INI.replace("0 T 0", "0 T 0\n2 T 0"), "[mapping] must number its paths"),
        (INI.replace("0 T 0", "0 TM0"), "[mapping] takes lines such as '0 T 0'"),
        (INI.replace("0 T 0", "0 T 1"), "table 1"),
        (INI + "[decoding-graph-backoff]\nyes\n", "[decoding-graph-backoff] takes a whole number"),
        (INI + "[xml-input]\nalways\n", "[xml-input] takes one of exclusive, inclusive"),
        (INI + "[xml-brackets]\n{}\n", "[xml-brackets] takes an opening and a closing"),
    ],
    ids=range(6),
)
def test_the_decoder_and_check_refuse_the_same_settings(text, message):
    Path("case.ini").write_text(text)
    assert message in run("hybrid-decoder", "-f", "case.ini", stdin="see\n", status=2).stderr
    [error] = (finding for finding in check_file("case.ini") if finding.severity == "error")
    assert message in error.message
    assert error.line


def test_a_translation_may_look_like_an_attribute():
    line = '<n note=\'x\' translation="prob = \\"1\\"">house</n>\n'
    assert run("hybrid-decoder", "-f", "xml.ini", "-xi", "exclusive", stdin=line).stdout == (
        'prob = \\"1\\" \n'
    )
