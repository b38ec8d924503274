"""The system of tests/faults/ini, and what Moses and the built-in decoder make of its variants."""

import shutil
from pathlib import Path

from tests.moses import run_moses
from tests.support import ROOT, run

FOLDER = ROOT / "tests" / "faults" / "ini"
INI = (FOLDER / "moses.ini").read_text()
MODELS = [FOLDER / "pt", FOLDER / "lm.arpa"]


def copy_system():
    for file in FOLDER.iterdir():
        shutil.copyfile(file, file.name)


def moses_list(ini, text, *flags):
    return _entries(run_moses("moses", "-f", ini, "-n-best-list", "-", 9, *flags, stdin=text))


def our_list(ini, text, *flags):
    Path("input").write_text(text)
    arguments = ["-f", ini, "-i", "input", "-n-best-list", "-", 9, *flags]
    return _entries(run("hybrid-decoder", *arguments).stdout)


def _entries(nbest):
    """Each line's translation, features and total, to three decimals."""
    lines = (line.split("|||")[1:4] for line in nbest.splitlines())
    return [
        [words.strip(), [_rounded(word) for word in features.split()], _rounded(total)]
        for words, features, total in lines
    ]


def _rounded(word):
    return word if word.endswith("=") else round(float(word), 3)
