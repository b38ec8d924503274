"""Paths that name an open descriptor, as outputs and as inputs."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from moses_bridge.io.reading import read_lines
from phrase_scorer import InputError
from tests.io.commands import COMMANDS
from tests.support import run

NAMES = ["/dev/fd/{}", "/proc/self/fd/{}", f"/proc/{os.getpid()}/fd/{{}}"]


@pytest.mark.parametrize(
    "name",
    ["rescore-nbest", "tune-lists", "tune-system", "hybrid-decoder", "translate", "score", "table"],
)
def test_a_descriptor_gets_the_output_between_what_others_write(name, inputs):
    line = COMMANDS[name][0] if name in COMMANDS else "phrase-score table --model phrase -o out"
    run(*line.split())
    expected = Path("out").read_bytes()
    with Path("log").open("wb", buffering=0) as log:
        log.write(b"before\n")
        Path("link").symlink_to(NAMES[len(name) % 3].format(log.fileno()))
        run(*("link" if word == "out" else word for word in line.split()))
        log.write(b"after\n")
    assert Path("log").read_bytes() == b"before\n" + expected + b"after\n"


def test_standard_streams_that_the_shell_appends_to_a_file():
    program = (
        "import sys, moses_bridge.io.writing as w\nfor p in sys.argv[1:]: w.write_lines(p, [p])"
    )
    script = 'echo before > log; { "$0" -c "$1" /dev/stdout /dev/stderr; echo after; } >> log 2>&1'
    subprocess.run(["sh", "-c", script, sys.executable, program], check=True)
    assert Path("log").read_text().split() == ["before", "/dev/stdout", "/dev/stderr", "after"]


@pytest.mark.parametrize(
    ("file", "mode", "cause"), [("nbest", "ab", "also an input"), ("table", "rb", "cannot be writ")]
)
def test_an_unusable_descriptor_is_refused(inputs, file, mode, cause):
    with Path(file).open(mode) as stream:
        output = f"/dev/fd/{stream.fileno()}"
        result = run("rescore-nbest", "nbest", "--source", "dev.en", "-o", output, status=2)
    assert cause in result.stderr


def test_the_decoder_prints_only_the_list_when_that_goes_to_standard_output(inputs, capfd):
    command = ["hybrid-decoder", "-f", "system/moses.ini", "-i", "dev.en", "-n-best-list"]
    assert run(*command, "/dev/stdout", 2).stdout == ""
    assert capfd.readouterr().out == run(*command, "-", 2).stdout != ""


def test_a_socket_is_read_though_it_cannot_be_opened_and_only_once():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"text\n")
        theirs.close()
        assert list(read_lines(f"/dev/fd/{ours.fileno()}")) == [(1, "text")]
        with pytest.raises(InputError, match="can be read only once"):
            list(read_lines(f"/dev/fd/{ours.fileno()}"))


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("hybrid-mt evaluate --ref -", "dev.fr"),
        ("hybrid-mt check - --source -", "dev.en"),
        ("hybrid-mt score --model rnnsearch --source - --target -", "dev.en"),
        ("hybrid-mt train --arch cho --source - --target - -o out", "dev.en"),
        ("hybrid-mt inspect --model phrase --table - --phrases - -o out", "short.en"),
        ("hybrid-decoder -f -", "system/moses.ini"),
        ("phrase-score - --model phrase --filter -", "table"),
        ("rescore-nbest - --source -", "nbest"),
        ("tune-weights --nbest - --ref -", "dev.fr"),
    ],
)
def test_standard_input_given_twice_is_named(inputs, line, text):
    result = run(*line.split(), stdin=Path(text).read_bytes(), status=2)
    assert "standard input is given twice" in result.output
