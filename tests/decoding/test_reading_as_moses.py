"""Odd sections and markup that Moses accepts, and sections at which it stops."""

import shutil
import subprocess
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from tests.decoding.small_system import moses_list, our_list
from tests.moses import moses_answer, run_moses
from tests.support import ROOT, run

FOLDER = ROOT / "tests/faults/moses"
MODELS = [FOLDER / "pt", FOLDER / "lm.arpa"]
INI = (FOLDER / "dl.ini").read_text().replace("foo\n", "")
PREFERS_SWAPS = INI.replace("Distortion0= 0.3", "Distortion0= -9")
ACCEPTED = [
    (FOLDER / "dl.ini").read_text(),
    (FOLDER / "showw.ini").read_text(),
    INI + "[show-weights]\nfalse\n",
    PREFERS_SWAPS + "[distortion-limit]\n0\n",
    "[distortion-limit]\n0\n" + PREFERS_SWAPS,
    PREFERS_SWAPS.replace("\n6\n", "\n0 words\n"),
    INI + "[stack]\n10\n[stack]\n20\n[threads]\n1\n2\n[search-algorithm]\n1\n0\n",
    INI + "[xml-input]\nexclusive\n[xml-input]\ninclusive\n",
    INI + "[mark-unknown]\ntrue\n",
    INI + "[mark-unknown]\ntrue\ntrue\n",
    INI + "[minimum-bayes-risk]\ntrue\ntrue\n",
    INI + "[report-segmentation]\nfalse\n",
    INI + "[config]\nother.ini\n",
]
FATAL = [
    INI + "[drop-unknown]\nperhaps\n",
    INI + "[minimum-bayes-risk]\nperhaps\n",
    INI + "[threads]\n0\n",
    INI + "[threads]\nmany\n",
    INI + "[input-file]\nlost\n",
    INI + "[xml-brackets]\n{\n}\n",
]
MARKUP = """<n translation="q" prob="">a</n> b
<n translation="q||r" prob="">a</n> b
<n prob="" translation="q">a</n> b
<n translation="q" span="">a</n> b
<n translation="">a</n> b
"""


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    shutil.copytree(FOLDER, ".", dirs_exist_ok=True)


def test_the_decoder_and_check_read_sections_as_moses_does():
    def output(text):
        Path("case.ini").write_text(text)
        try:
            return run_moses("moses", "-f", "case.ini", stdin="a b c\n")
        except subprocess.CalledProcessError:
            return None

    texts = [*ACCEPTED, *FATAL]
    answers = moses_answer("odd-inis", lambda: [*map(output, texts)], given=[*texts, *MODELS])
    for text, answer in zip(texts, answers, strict=True):
        Path("case.ini").write_text(text)
        errors = [finding for finding in check_file("case.ini") if finding.severity == "error"]
        assert (text in FATAL) == (answer is None) == bool(errors), text
        if answer is not None:
            assert run("hybrid-decoder", "-f", "case.ini", stdin="a b c\n").stdout == answer, text


@pytest.mark.parametrize(
    ("text", "severity", "message"),
    [
        (ACCEPTED[0], "warning", "only the first line of [distortion-limit]"),
        (ACCEPTED[1], "warning", "translates nothing"),
        (INI.replace("\n6\n", "\nsix\n"), "error", "takes a whole number"),  # Moses reads 0
        (INI + "[n-best-list]\nlist 9\n", "error", "lines of their own"),  # it writes no list
        (INI + "[stack]\n2000000\n", "note", "Use real Moses"),
    ],
    ids=range(5),
)
def test_check_tells_of_values_that_moses_takes_in_silence(text, severity, message):
    Path("case.ini").write_text(text)
    [finding] = check_file("case.ini")
    assert finding.severity == severity
    assert message in finding.message


def test_empty_attributes_count_as_in_moses():
    Path("case.ini").write_text(INI + "[xml-input]\nexclusive\n")
    given = [Path("case.ini"), MARKUP, *MODELS]
    answer = moses_answer("odd-markup", lambda: moses_list("case.ini", MARKUP), given=given)
    assert sorted(our_list("case.ini", MARKUP)) == sorted(answer)
