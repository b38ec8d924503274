import gzip
import json
import lzma
import subprocess
from pathlib import Path

import pytest

from moses_bridge.checks.check_file import check_file
from tests.moses import moses_answer, run_moses
from tests.support import run

FILES = {
    "moses.ini": """[mapping]
0 T 0
[distortion-limit]
6
[feature]
UnknownWordPenalty
WordPenalty
Distortion
PhraseDictionaryMemory name=TM0 num-features=2 path=table input-factor=0 output-factor=0
LexicalReordering name=LR0 num-features=2 type=wbe-monotonicity-backward-fe-allff path=reordering \
input-factor=0 output-factor=0
[weight]
WordPenalty0= -1
Distortion0= 0.3
TM0= 0.2 0.2
LR0= 0.1 0.1
[input-factors]
0
""",
    "table": "a b ||| x ||| 0.5 0.25 ||| 0-0\na ||| y ||| 0.5 1 ||| 0-0\nb ||| z ||| 1 1 ||| 0-0\n",
    "reordering": "a ||| y ||| 0.5 0.5\nb ||| z ||| 0.9 0.1\n",
    "list": "0 ||| x ||| LM0= -1 ||| -1\n0 ||| y ||| LM0= -2 ||| -2\n1 ||| z ||| LM0= -3 ||| -3\n",
    "source": "a b\nb\n",
}
FATAL = [
    ("moses.ini", "0.2 0.2", "0.2", "moses.ini:14: error: 1 weight(s), but TM0 has 2"),
    ("moses.ini", "LR0= 0.1 0.1", "LR0= 1 1\nLR1= 1", "moses.ini:16: error: there is no feature"),
    ("moses.ini", "TM0= ", "TM0=", "moses.ini:14: error: 'TM0=0.2' is not a name"),
    ("moses.ini", "path=table", "path=lost", "moses.ini:9: error: lost was not found"),
    ("moses.ini", "limit]", "limits]", "moses.ini:3: error: Moses knows no section"),
    ("moses.ini", "[distortion-limit]", "[ttable-limit]", "moses.ini:3: error: [ttable-limit]"),
    ("moses.ini", "T 0", "T 1", "moses.ini:2: error: there is no table 1"),
    ("moses.ini", "name=LR0", "name=TM0", "moses.ini:10: error: line 9 already has"),
    ("moses.ini", "monotonicity", "msd", "moses.ini:10: error: type=wbe-msd"),
    ("table", "0.25", "0.25 1", "moses.ini:9: error: 2 features are declared, but table has 3"),
    ("table", "1 1", "1", "table:3: error: 1 scores, but the first entry has 2"),
    ("table", "0.25", "nan", "table:1: error: the score 'nan' is not a number"),
    ("table", "\nb", "\n\nb", "table:3: error: a blank line"),
]
SILENT = [
    ("moses.ini", "Distortion0= 0.3", "", "moses.ini:8: error: Distortion0 has no weights"),
    ("moses.ini", "LR0= 0.1 0.1", "LR0= 1 1\nLR0= 1 1", "moses.ini:15: warning: line 16 silently"),
    (
        "moses.ini",
        "[distortion-limit]\n6",
        "",
        "moses.ini: warning: there is no [distortion-limit]",
    ),
    ("moses.ini", "TM0", "my_table", "moses.ini:9: warning: Moses cannot tune my_table"),
    ("table", "0.5", "-0.7", "table:1: error: the score -0.7 in column 0 (from 0) is negative"),
    ("table", "0.25", "0", "table:1: warning: the score 0 in column 1"),
    ("table", "0.25", "1e39", "table:1: error: the score 1e+39 in column 1 (from 0) is infinite"),
    ("table", "a b", "c", "table:2: warning: out of order"),
    ("table", " x ", " x|y ", "table:1: warning: 'x|y' has 2 factor(s), not 1"),
    ("table", "a b", "\ufeffa b", "table:1: error: Moses takes the byte order mark"),
    ("reordering", "0.1\n", "0.1", "reordering: error: the last line has no newline"),
]
OTHERS = [
    ("table", "0.25 ||| 0-0", "0.25 ||| 0-1", "table:1: error: the link 0-1 lies outside"),
    ("reordering", "0.9 0.1", "1", "reordering:2: error: 1 scores, but the first entry has 2"),
    ("list", "LM0=", "lm:", "list:1: error: Moses's extractor silently reads old labels"),
    ("list", " ||| -", " rnn_fwd= 1 ||| -", "list:1: warning: every line has rnn_fwd"),
    ("list", "LM0= -2", "LM0= -2 1", "list:2: error: the features are LM0(2)"),
    ("list", "LM0= -2", "LM0= 1e+06", "list:2: warning: mert-moses.pl aborts on the number 1e+06"),
    ("list", "0 ||| x", "1 ||| x", "list:2: error: the ids do not ascend"),
    ("list", "1 ||| z", "2 ||| z", "list:3: error: id 2 is past the end"),
    ("list", "1 ||| z", "0 ||| z", "list: warning: no entry for 1 sentence(s), first id 1"),
    ("list", "||| -2", "||| 2", "list:2: warning: the total rises"),
    ("list", " y ", " y |0-1| ", "list:2: warning: Moses's extractor counts span markers"),
]


@pytest.fixture(autouse=True)
def _files(_work_in_a_scratch_folder):
    for name, text in FILES.items():
        Path(name).write_text(text)


def report(*files):
    findings = (finding for file in files for finding in check_file(file, source="source"))
    return "\n".join(map(str, findings)).replace(f"{Path.cwd()}/", "")


def test_sound_files_pass():
    assert run("hybrid-mt", "check", "--strict", "moses.ini", "table", "list").stdout == ""


def test_what_moses_made_passes(sample, monkeypatch):
    assert "only when it is run from the ini's folder (2 more" in report(sample / "moses.ini")
    monkeypatch.chdir(sample)
    assert check_file("dev.nbest.gz", source="dev.en") == check_file("reordering-table.gz") == []


@pytest.mark.parametrize(("file", "old", "new", "expected"), FATAL + SILENT + OTHERS)
def test_each_fault_is_found_on_its_line(file, old, new, expected):
    Path(file).write_text(FILES[file].replace(old, new))
    assert any(line.startswith(expected) for line in report("moses.ini", "list").splitlines())


def test_moses_agrees_on_what_is_fatal():
    systems = {"sound": FILES} | {
        fault: FILES | {file: FILES[file].replace(old, new)}
        for file, old, new, fault in FATAL + SILENT
    }

    def stops(files):
        for name, text in files.items():
            Path(name).write_text(text)
        try:
            run_moses("moses", "-f", "moses.ini", "-i", "source")
        except subprocess.CalledProcessError:
            return True
        return False

    verdicts = moses_answer(
        "fatal-faults",
        lambda: [stops(files) for files in systems.values()],
        given=[text for files in systems.values() for text in files.values()],
    )
    fatal = [fault for fault, verdict in zip(systems, verdicts, strict=True) if verdict]
    assert fatal == [fault for *_, fault in FATAL]


@pytest.mark.parametrize(
    ("store", "expected"),
    [
        (gzip.compress, "only by a .gz suffix"),
        (lzma.compress, "no compression but gzip"),
        (lambda data: data.decode().encode("utf-16"), "cannot read UTF-16"),
        (lambda data: gzip.compress(data)[:-9], "truncated"),
        (lambda data: b"", "empty"),
    ],
)
def test_storage_that_only_our_readers_forgive(store, expected):
    Path("table").write_bytes(store(FILES["table"].encode()))
    assert expected in report("moses.ini")


def test_a_stale_binarised_reordering_table_is_noticed():
    Path("reordering.minlexr").touch()
    assert "moses.ini:10: warning: Moses silently loads the binarised" in report("moses.ini")


def test_statuses_json_and_recurrences():
    table = "b ||| x ||| 0\na ||| x ||| 0\n"
    assert (
        "standard input:2: warning: out of order"
        in run("hybrid-mt", "check", "-", stdin=table).stdout
    )
    findings = json.loads(
        run("hybrid-mt", "check", "-", "--strict", "--json", stdin=table, status=2).stdout
    )
    assert [(f["path"], f["line"], f["count"]) for f in findings] == [
        ("standard input", 1, 2),
        ("standard input", 2, 1),
    ]
    assert "neither a moses.ini" in run("hybrid-mt", "check", "source", status=2).stdout


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("syntax-rules.table", "hierarchical rule"),
        ("compact-head.minphr", "binarised table"),
        ("colon-labels.nbest.gz", "old labels"),
        ("span-markers.nbest", "span markers"),
    ],
)
def test_other_peoples_files(shared, name, expected):
    assert expected in report(shared / "wild" / name)


@pytest.mark.parametrize("name", ["old-format", "several-models", "two-feature-sections"])
def test_other_peoples_inis_lack_only_their_models(shared, name):
    errors = [f for f in check_file(shared / f"wild/{name}.ini") if f.severity == "error"]
    assert errors
    assert all("was not found" in error.message for error in errors)


def test_a_table_whose_lines_end_in_a_lone_cr_is_an_error():
    Path("joined").write_bytes(b"a ||| b ||| 1 ||| 0-0 ||| 1 1 1\r" * 2)
    assert "lone carriage returns" in run("hybrid-mt", "check", "joined", status=2).stdout


def test_overwriting_weights_on_purpose_is_no_fault():
    Path("moses.ini").write_text(FILES["moses.ini"] + "[weight-overwrite]\nTM0= 0.1 x\n")
    assert report("moses.ini") == ""


def test_an_old_inis_reordering_model_has_the_size_that_it_declares():
    Path("old.ini").write_text(
        "[ttable-file]\n0 0 0 2 table\n[distortion-limit]\n6\n"
        "[distortion-file]\n0-0 orientation-unidirectional-fe 2 reordering\n"
        "[weight-d]\n0.3\n0.1\n0.1\n[weight-t]\n0.2\n0.2\n[weight-w]\n-1\n"
    )
    [note] = check_file("old.ini")
    assert note.severity == "note"
    assert "old format" in note.message
