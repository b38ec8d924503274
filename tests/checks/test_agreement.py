"""`check` calls an error just what stops Moses, and says why a system needs real Moses."""

import gzip
import shutil
import subprocess
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from tests.decoding.small_system import FOLDER, INI, MODELS, copy_system, moses_list
from tests.moses import moses_answer
from tests.support import run

PATHLESS = (FOLDER / "pathless.ini").read_text()
SHORT = (FOLDER / "short-section.ini").read_text()
ALTERNATE = INI + "[alternate-weight-setting]\nid=other\n"
UNMAPPED = INI.replace("0 T 0", "")
SECOND_TABLE = "PhraseDictionaryMemory name=TM1 num-features=1 path=pt\n"
VALID = [
    PATHLESS,
    PATHLESS + "[feature-overwrite]\nLR0 tuneable=false\n",
    INI.replace("order=2", "oov-feature=yes").replace("LM0= 0.5", "LM0= 0.5 1"),
    INI.replace("=lm.arpa", "=zipped.gz"),
    ALTERNATE + "TM0= 1\n",
    SHORT,
    INI.replace("=lm.arpa", "=small.trie.blm"),
    (FOLDER / "xml.ini").read_text(),
]
FATAL = {
    INI.replace("=lm.arpa", "=zipped"): "exactly the name zipped, but there is only zipped.gz",
    INI + "[weight-file]\nzipped\n": "opens exactly the name zipped",
    INI.replace("=lm.arpa", "=intermediate.iarpa"): "compile-lm",
    INI.replace("=lm.arpa", "=pt"): "not an ARPA model",
    INI.replace("=lm.arpa", "=cut.blm"): "its list of words is incomplete",
    INI.replace("=lm.arpa", "=wordless.blm"): "without its list of words",
    INI.replace("0 T 0", "0 T 0\n2 T 0"): "must number its paths",
    INI + "[xml-input]\nalways\n": "takes one of exclusive",
    INI.replace("=pt", "=pt limit=5"): "no limit= for PhraseDictionaryMemory",
    PATHLESS.replace("LR0 ", "LR0 tuneable=false "): "no tuneable= for LexicalReordering",
    INI + "[weight-overwrite]\nTM0= 1\nLM0= 1\n": "only one line",
    INI + "[feature-overwrite]\nTM1 path=pt\n": "no such feature",
    INI + "[feature-overwrite]\nTM0 path=lost\n": "lost was not found",
    INI + "[feature-overwrite]\nTM0 num-features=1\n": "but name= and num-features=",
    INI + "[feature-overwrite]\nLM0 path=lm.arpa\n": "no path= for KENLM",
    INI + "[feature-name-overwrite]\nSRILM\n": "takes pairs",
    INI + "[feature-add]\nKENLM path=lost\n[weight-add]\nKENLM0= 1\n": "lost was not found",
    ALTERNATE + "TM1= 1\n": "no feature named TM1",
    ALTERNATE + "TM0= 1 2\n": "2 weight(s), but TM0 has 1",
    ALTERNATE + "TM0= 1\n[threads]\n2\n": "only one thread",
    ALTERNATE.replace("id=other", "id=other weight-file=lost"): "lost was not found",
}


@pytest.fixture(autouse=True)
def _system(_work_in_a_scratch_folder):
    copy_system()
    Path("zipped.gz").write_bytes(gzip.compress(Path("lm.arpa").read_bytes()))
    for name in ("intermediate.iarpa", "small.trie.blm", "order7.arpa"):
        shutil.copy(FOLDER.parent / "lm" / name, name)
    binary = Path("small.trie.blm").read_bytes()
    Path("cut.blm").write_bytes(binary[:-20])
    Path("wordless.blm").write_bytes(binary[:100] + b"\0" + binary[101:])


def messages(text, severity):
    Path("case.ini").write_text(text)
    return " ".join(f.message for f in check_file("case.ini") if f.severity == severity)


def test_errors_are_what_stops_moses():
    def stops(text):
        Path("case.ini").write_text(text)
        try:
            return not moses_list("case.ini", "see house\n")
        except subprocess.CalledProcessError:
            return True

    texts = [*VALID, *FATAL]
    verdicts = moses_answer("fatal-inis", lambda: [*map(stops, texts)], given=[*texts, *MODELS])
    for text, is_fatal in zip(texts, verdicts, strict=True):
        errors = messages(text, "error")
        assert is_fatal == (text in FATAL) == bool(errors), text
        assert FATAL.get(text, "") in errors


@pytest.mark.parametrize(
    ("text", "severity", "message"),
    [
        (SHORT, "warning", "Write [distortion-limit]."),
        (SHORT, "warning", "reordering is unlimited"),
        (UNMAPPED + "[feature]\n" + SECOND_TABLE, "warning", "[mapping] never uses TM1"),
        (INI + "[cbp]\n400\n", "warning", "[cbp] is ignored"),
        (INI.replace("=lm.arpa", "=order7.arpa"), "warning", "--max-kenlm-order=7"),
        (INI.replace("LM0= 0.5", "LM0= 1e999"), "error", "'1e999', which is no finite number"),
        (ALTERNATE + "LM0= 1e999\n", "error", "'1e999' is not a finite number"),
        ("[ttable-file]\n0 0 0 1 pt\n[weight-w]\n1e39\n", "error", "not a finite number"),
        (INI.replace("\n", "\r"), "error", "carriage return"),
    ],
)
def test_other_findings(text, severity, message):
    assert message in messages(text, severity)


@pytest.mark.parametrize(
    ("text", "why"),
    [
        (INI.replace("0 T 0", "0 T 0\n0 G 0"), "a generation step"),
        ((FOLDER / "plf.ini").read_text(), "the feature InputFeature"),
        (INI.replace("=lm.arpa", "=intermediate.iarpa").replace("KENLM", "IRSTLM"), "only ARPA"),
        (INI.replace("=pt", "=sparse"), "sparse features"),
    ],
)
def test_a_system_that_needs_real_moses_is_told_why_and_passes(text, why):
    Path("sparse").write_text("a ||| b ||| 1 ||| 0-0 ||| 1 1 1 ||| news 1\n")
    note = messages(text, "note")
    assert why in note
    assert "Use real Moses" in note
    assert note in run("hybrid-mt", "check", "--strict", "case.ini").stdout
