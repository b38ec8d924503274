"""Changed bytes in an n-best list or a weights file give a result or an `InputError`.

FUZZ_EXAMPLES sets the number of examples, for a longer run.
"""

import math
import os
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from moses_bridge.checks.check_file import check_file
from moses_bridge.core.errors import InputError
from moses_bridge.formats.nbest.nbest_lines import read_nbest
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.tuning.tune_lists import tune_lists
from phrase_scorer.scorers.rescore_nbest import rescore_nbest
from tests.formats.test_other_lists import FAULTS, LAYOUT, LISTS
from tests.scoring.test_rescore import Length, hypotheses

fuzz = settings(
    max_examples=int(os.environ.get("FUZZ_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)

MOSES_LISTS = [
    "0 ||| a |0-0| b ||| LM0= -2 w_a= 1 TM0= -1 -2 ||| -3 ||| 0=0 ||| 0-0\n"
    "0 ||| c ||| LM0= -3 TM0= -1e-05 -2 ||| -104 ||| 0=0 ||| \n",
    "1 ||| a ||| d: 0 lm: -2 lm: -1 ||| -3\n0 ||| b ||| d: 1 lm: -2 lm: -1 ||| -2\n",
    "0 ||| a ||| 1 2 ||| 3\n0 ||| b ||| 1 1 ||| 2\n",
]
WEIGHTS = [
    "# phrase-scorer weights, format 1\nLM0= 0.5 # old\nTranslationModel0= 1 -2e-05\nw_a= 1\n",
    "LM0= 1\nU UNTUNEABLE\nTranslationModel0= 1 UNTUNEABLECOMPONENT 2\nListScore0= 1\n",
    "LM0= 1\nTranslationModel0= 1\nTranslationModel0= 2\n",
    "**BIAS** 0\nF0 0.5\nF2 0.2\nw_a 1\n",
    "0.5 0.25 0.25 \n0 0 0\n1 1 1\n",
]
PIECES = [
    *(bytes([byte]) for byte in b'\0\t\n\r\f #,-.019:=[]{}"_eF|\\\xff'),
    *b"||| nan NaN -Infinity null true 3e38 1e999 1e-320 99999999999 \xef\xbb\xbf \xd9\xa1".split(),
    b"9" * 5000,
]
EDIT = st.tuples(
    st.integers(0, 999),
    st.sampled_from([0, 0, 1, 1, 2, 5, 20, 1000]),
    st.sampled_from([b"", *PIECES]) | st.binary(max_size=3),
)


@st.composite
def damaged(draw, texts):
    data = draw(st.sampled_from(texts)).encode()
    for place, length, piece in draw(st.lists(EDIT, min_size=1, max_size=3)):
        start = place * 7919 % (len(data) + 1)
        data = data[:start] + piece + data[start + length :]
    return data


@fuzz
@given(damaged([*MOSES_LISTS, *LISTS.values()]))
def test_a_damaged_list(data):
    Path("list").write_bytes(data)
    Path("text").write_text("a b c d\na b c d e\n")
    findings = check_file("list", source="text")
    try:
        lines = list(read_nbest("list"))
    except InputError as error:
        assert error.path == "list"
        assert error.line or findings
        return
    with suppress(InputError):
        rescore_nbest("list", "text", [Length()], output="out", best="best", average=True)
        assert Path("best").read_bytes().count(b"\n") == 2
        assert Path("out").read_bytes().count(b"\n") == len(lines)
        tuned = tune_lists("list", "text", method="mert", restarts=0)
        assert all(math.isfinite(weight) for row in tuned.weights.values() for weight in row)


@fuzz
@given(damaged(WEIGHTS))
def test_a_damaged_weights_file(data):
    Path("weights").write_bytes(data)
    with suppress(InputError):
        read_weights("weights")
    with suppress(InputError):
        weights = read_weights("weights", layout=LAYOUT)
        assert all(math.isfinite(weight) for row in weights.values() for weight in row)
        rescore_nbest(FAULTS / "moses.nbest", FAULTS / "src.en", weights="weights", output="out")
        assert sorted(h.words for h in hypotheses("out")) == [("chat",), ("le", "chat")]
