"""The file of corrections keeps any text, and every row that `append_correction` has confirmed."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from moses_bridge.core.errors import InputError
from moses_bridge.formats.corrections import (
    Correction,
    append_correction,
    check_appendable,
    read_corrections,
)
from moses_bridge.formats.pairs.pair_files import PairFiles
from moses_bridge.io.reading import ReadOptions
from tests.support import ROOT

HEADING = "source,target,context,word links\n"
TEXTS = st.text("\t\r\n \"',;=+-@#\\\x04\x85\u2028\ufeffaé", max_size=6)
WRITER = """
import itertools, sys
from pathlib import Path
from moses_bridge.formats.corrections import Correction, append_correction
for number in itertools.count():
    append_correction(Path("c.tsv"), Correction(f"{sys.argv[1]} {number}", "x\\n" * 2000))
    print(number, flush=True)
"""


def rows(path):
    return [correction for _, correction in read_corrections(Path(path))]


@pytest.mark.parametrize(("name", "separator"), [("c.tsv", "\t"), ("c.csv", ",")])
@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(*[TEXTS.filter(str.strip)] * 2, TEXTS), min_size=1, max_size=2))
@example(triples=[("=1+1", "'=2", "@a"), ("a\tb\r\nc\r", ' -"d"\n', "'")])
def test_any_text_comes_back_and_none_is_a_formula(name, separator, triples):
    (path := Path(name)).unlink(missing_ok=True)
    for triple in triples:
        append_correction(path, Correction(*triple))
    assert [row[:3] for row in rows(path)] == triples
    pairs = PairFiles.find([path], ["en", "fr"]).read(["en", "fr"], ReadOptions(), exact=True)
    assert [(pair.source, pair.target, pair.context) for pair in pairs.pairs] == triples
    with path.open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)


def test_two_writers_that_are_killed_lose_nothing_that_they_confirmed():
    command = [sys.executable, "-c", f"import sys; sys.path.append({str(ROOT)!r})\n{WRITER}"]
    writers = {name: subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in "ab"}
    confirmed = set()
    try:
        for name, writer in writers.items():
            confirmed |= {f"{name} {int(writer.stdout.readline())}" for _ in range(10)}
    finally:
        for writer in writers.values():
            writer.kill()
    for name, writer in writers.items():
        confirmed |= {f"{name} {int(number)}" for number in writer.communicate()[0].split()}
    append_correction(Path("c.tsv"), Correction("last", "one", "", [(0, 0)]))
    *written, last = rows("c.tsv")
    assert confirmed <= {row.source for row in written}
    assert {row.target for row in written} == {"x\n" * 2000}
    assert last == ("last", "one", "", [(0, 0)])


def test_a_file_that_a_spreadsheet_has_saved_can_grow():
    saved = "Source;Target;Context;Word links;Notes\r\n;;;;\r\né, a;b;;;seen"
    Path("c.csv").write_text(saved, encoding="utf-16")
    append_correction(Path("c.csv"), Correction("c", "d;e"))
    assert [row[:2] for row in rows("c.csv")] == [("é, a", "b"), ("c", "d;e")]


@pytest.mark.parametrize(
    ("content", "line", "cause"),
    [
        (b"cat,chat\n", 1, "not a file of corrections"),
        (HEADING.encode() + b'"a\nb",c\n"d,e\n', 4, "cannot be divided"),
        (HEADING.encode() + b"a,\n", 2, "lacks a source or a translation"),
        (HEADING.encode() + b"a,b,,,c\n", 2, "5 cell"),
        (HEADING.encode() + b"a,b,,0-1\n", 2, "lies outside"),
        (HEADING.encode() + b"a,\xe9\n", 2, "not valid UTF-8"),
    ],
)
def test_a_bad_file_gets_its_line_and_cause(content, line, cause):
    Path("c.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause) as caught:
        rows("c.csv")
    assert caught.value.line == line


@pytest.mark.parametrize("name", ["c.po", "-", "absent/c.tsv"])
def test_a_name_that_cannot_be_written_is_refused_at_once(name):
    with pytest.raises(InputError, match=r"\*\.tsv|does not exist"):
        check_appendable(Path(name))
