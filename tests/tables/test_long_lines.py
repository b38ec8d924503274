"""A line that is too long is refused before any model is loaded, which can take minutes."""

import os
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from moses_bridge.io.writing import write_lines
from phrase_scorer import InputError
from tests.promises.support import FROZEN
from tests.support import SAMPLE

LINES = ["a b", "a " * 5000]


def unloadable_model():
    shutil.copytree(FROZEN / "models-1" / "cho", "model")
    Path("model/weights.safetensors").write_bytes(b"")
    return phrase_scorer.translate, "model"


def unloadable_system():
    shutil.copy(SAMPLE / "moses.ini", "moses.ini")
    for name in ("phrase-table.gz", "reordering-table.gz", "lm.arpa.gz"):
        write_lines(name, ["damaged"])
    return phrase_scorer.translate, "moses.ini"


@pytest.mark.parametrize("unloadable", [unloadable_model, unloadable_system])
def test_anywhere_in_a_file(unloadable):
    translate, model = unloadable()
    write_lines("source", ["a b"] * 50_000 + LINES)
    with pytest.raises(InputError, match="source:50002: 5,000 words"):
        translate(model, "source", "out")


@pytest.mark.parametrize("unloadable", [unloadable_model, unloadable_system])
def test_on_a_pipe_and_a_silent_pipe_does_not_delay_loading(unloadable, monkeypatch):
    translate, model = unloadable()
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w") as pipe:
        monkeypatch.setattr("sys.stdin", stdin)
        with pytest.raises(InputError, match=r"safetensors|\.gz"):
            translate(model, "-", "out")
        print(*LINES, sep="\n", file=pipe, flush=True)
        with pytest.raises(InputError, match="standard input:2: 5,000 words"):
            translate(model, "-", "out")
