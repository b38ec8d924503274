"""Real Moses's answers to small questions, kept so that the tests run where Moses is not.

Without MOSES_ROOT a test gets the stored answer. With it, Moses is asked too and must still agree.
With RECORD_MOSES=1 as well, what Moses says is stored. Never edit the stored answers by hand.
"""

import gzip
import hashlib
import json
import lzma
import os
import re
import subprocess
from pathlib import Path

from tests.support import ROOT, SAMPLE

ANSWERS = ROOT / "tests" / "moses_answers"
MOSES_ROOT = Path(os.environ["MOSES_ROOT"]).absolute() if os.environ.get("MOSES_ROOT") else None
_HOW_TO_RECORD = "Run this test with MOSES_ROOT set and RECORD_MOSES=1."


def moses_answer(name, ask, *, given):
    """What `ask()` returns, which runs real Moses. It must be JSON, and the same on any machine.

    `given` lists all that Moses is shown: paths stand for their contents, and the rest is text.
    Its digest is stored with the answer, so the answer is never used for input Moses has not seen.
    """
    file, digest = ANSWERS / f"{name}.json.xz", _digest(given)
    if os.environ.get("RECORD_MOSES") == "1":
        assert MOSES_ROOT, _HOW_TO_RECORD
        text = json.dumps({"given": digest, "answer": ask()}, indent=1)
        file.write_bytes(lzma.compress(text.encode()))
    assert file.exists(), f"There is no answer named {name}. {_HOW_TO_RECORD}"
    stored = json.loads(lzma.decompress(file.read_bytes()))
    assert stored["given"] == digest, f"Moses has not seen this input. {_HOW_TO_RECORD}"
    if MOSES_ROOT:
        assert ask() == stored["answer"], f"Moses no longer gives the answer {name}."
    return stored["answer"]


def run_moses(program, *arguments, stdin="", cwd=None):
    """Run one of Moses's programs and return its output. A failure raises CalledProcessError."""
    command = [MOSES_ROOT / "bin" / program, *map(str, arguments)]
    result = subprocess.run(command, input=stdin.encode(), cwd=cwd, capture_output=True)
    if result.returncode:
        error = subprocess.CalledProcessError(result.returncode, command)
        error.add_note(result.stderr.decode(errors="replace")[-2000:])
        raise error
    return result.stdout.decode()


def _digest(given):
    """Blind to gzip, to our records in an ini's comments, and to where the files are."""
    digest = hashlib.sha256()
    for item in given:
        data = item.read_bytes() if isinstance(item, Path) else str(item).encode()
        data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
        data = re.sub(rb"(?m)^# phrase-scorer (table|text pipeline), .*\n", b"", data)
        for folder, mark in ((Path.cwd(), b"<here>"), (SAMPLE, b"<sample>")):
            data = data.replace(bytes(folder), mark)
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()
