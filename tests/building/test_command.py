"""`hybrid-mt build` on odd and bad input, and when it is interrupted."""

import bz2
import errno
import gzip
import lzma
import unicodedata
from pathlib import Path

import pytest

from moses_bridge.building import system_writer as system
from moses_bridge.io.work_folder import locked
from tests.building.builds import (
    LINKS,
    MODELS,
    SOURCE,
    TARGET,
    build,
    lines_of,
    models_in,
    read_arpa,
)
from tests.support import run

VARIANTS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "bz2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "tabs": lambda text: text.replace(" ", "\t"),
}


@pytest.fixture
def clean():
    build(output="clean")
    return models_in("clean")


def recoded(models, change):
    return [[change(line) for line in lines] for lines in models]


def files_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_writes_four_files_and_nothing_to_standard_output():
    result = build(output="new/system")
    assert files_in("new/system") == sorted([*MODELS, "moses.ini", ".phrase-scorer.json"])
    assert not result.stdout
    line = b"black cat ||| chat noir ||| 1 1 1 1 ||| 1-0 0-1 ||| 1 1 1 ||| |||"
    assert line in lines_of("new/system/phrase-table.gz")


@pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)
def test_other_forms_of_the_same_text(clean, variant):
    build(source=variant(SOURCE), target=variant(TARGET), links=variant(LINKS))
    assert models_in("system") == clean


def test_decomposed_accents_keep_their_spelling_and_scores(clean):
    build(source=unicodedata.normalize("NFD", SOURCE), target=unicodedata.normalize("NFD", TARGET))
    decomposed = recoded(clean, lambda line: unicodedata.normalize("NFD", line.decode()).encode())
    assert models_in("system") == decomposed


@pytest.mark.parametrize("inside", ["\u00a0", "\u0085", "\u2028", "\r"])
def test_odd_spaces_are_part_of_a_word(inside):
    build(target=TARGET.replace("noir", f"no{inside}ir"))
    head = f"black ||| no{inside}ir ||| ".encode()
    assert any(line.startswith(head) for line in lines_of("system/phrase-table.gz"))
    assert (f"no{inside}ir".replace("\r", "&#13;"),) in read_arpa("system/lm.arpa.gz")


@pytest.mark.parametrize("options", [(), ("--encoding", "latin-1")])
def test_other_encodings_are_copied_unchanged(clean, options):
    result = build(*options, source=SOURCE.encode("latin-1"), target=TARGET.encode("latin-1"))
    assert ("source: 1 line(s) hold bytes that are not UTF-8" in result.stderr) == (not options)
    assert models_in("system") == recoded(clean, lambda line: line.decode().encode("latin-1"))


@pytest.mark.parametrize(
    ("word", "escaped"),
    [("|||", "&#124;" * 3), ("a|b", "a&#124;b"), ("[x]", "&#91;x&#93;"), ("<s>", "&lt;s&gt;")],
)
def test_words_that_moses_would_misread_are_escaped(word, escaped):
    build(target=TARGET.replace("chat", escaped), output="escaped")
    result = build(target=TARGET.replace("chat", word, 1).replace("chat", escaped))
    assert f"such as {word} (now {escaped})" in result.stderr
    assert models_in("system") == models_in("escaped")


def test_pairs_with_an_empty_side_are_dropped_and_counted(clean):
    result = build(source=f"\nlost\n{SOURCE}", target=f"perdu\n \n{TARGET}", links=f"\n\n{LINKS}")
    assert "dropped 2 of 5 pairs: 2 with an empty side (first on line 1)" in result.stderr
    assert models_in("system") == clean


def test_a_given_alignment_keeps_long_pairs_unless_asked(clean):
    texts = {"source": SOURCE + "x " * 90, "target": TARGET + "y " * 90, "links": LINKS + "0-0"}
    assert "dropped" not in build(**texts).stderr
    result = build("--max-length", 80, "--overwrite", **texts)
    assert "1 of over 80 words (first on line 4)" in result.stderr
    assert models_in("system") == clean


def test_the_order_and_repetition_of_links_do_not_matter(clean):
    build(links=LINKS.replace("0-0 1-1\n", "1-1 0-0 1-1\n"))
    assert models_in("system") == clean


def test_language_model_text_replaces_the_target_side():
    Path("one").write_text("x y\n\n")
    Path("two").write_text("z\n")
    result = build("--lm-text", "one", "--lm-text", "two")
    assert "one: skipped 1 blank line(s)" in result.stderr
    model = read_arpa("system/lm.arpa.gz")
    assert {ngram[-1] for ngram in model} == {"<unk>", "<s>", "</s>", "x", "y", "z"}
    assert "order=4" in Path("system/moses.ini").read_text()  # the text has no 5-gram


def test_one_input_may_be_standard_input(clean):
    build("--source", "-", source=None, stdin=SOURCE)
    assert models_in("system") == clean


def test_two_inputs_cannot_both_be_standard_input():
    result = build("--lm-text", "-", "--lm-text", "-", stdin=TARGET, status=2)
    assert "standard input is given twice" in result.stderr


def test_a_folder_that_an_ini_cannot_name_gets_relative_paths():
    assert "run Moses from my system" in build(output="my system").stderr
    assert " path=lm.arpa.gz " in Path("my system/moses.ini").read_text()


@pytest.mark.parametrize(
    ("options", "texts", "message"),
    [
        ((), {"target": TARGET + "plus\n"}, "target: 4 lines, but source has 3"),
        ((), {"links": "9-9\n"}, "alignment: 1 lines, but source has 3"),
        ((), {"links": LINKS.replace("2-1", "3-1")}, "alignment:2: the link 3-1 lies outside"),
        ((), {"links": LINKS.replace("2-1", "2:1")}, "alignment:2: '2:1' is not a link"),
        ((), {"links": "\n\n\n"}, "alignment: all 3 pair(s) are without links"),
        ((), {"source": "a\tb\n" * 3, "target": "a\tb\r\n" * 3}, "a tab, as in a TSV file"),
        ((), dict.fromkeys(("source", "target"), "a ||| b\n" * 3), "most lines hold |||"),
        (("--sort-memory", 10**9), {}, "--sort-memory must be from 1 to 1,048,576"),
        ((), {"source": ""}, "source:1: the file is empty"),
        ((), {"source": "\n\n\n"}, "no pair is left to train on: 3 with an empty side"),
        ((), {"source": gzip.compress(SOURCE.encode())[:-12]}, "truncated"),
        ((), {"source": "a " * 1001}, "source:1: 1,001 words"),
        ((), {"source": "a" * (2**20 + 1)}, "source:1: the line is longer than 1 MiB"),
        (("--lm-text", "absent"), {}, "absent: cannot be read"),
        (("--order", 1), {}, "--order must be from 2 to 20"),
        (("--max-phrase-length", 0), {}, "--max-phrase-length must be from 1 to 20"),
        (("-o", "source"), {}, "the output must be a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_leaves_no_file(options, texts, message):
    assert message in build(*options, **texts, status=2).stderr
    assert not list(Path().glob("system/*"))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        ({"links": "0-0\n\n\n"}, "alignment: 2 of 3 pairs have no links, first on line 2."),
        ({"target": SOURCE}, "target: the target is the same text as the source, source, so"),
        ({"source": SOURCE.replace("\n", "\t0.9\n")}, "source: most lines hold a tab"),
        (
            {"source": "A cat.\n" * 9, "target": "un chat .\n" * 9, "links": "0-0\n" * 9},
            "source: The text does not look tokenised.",
        ),
    ],
)
def test_doubtful_text_gets_a_warning(texts, message):
    assert message in build(**texts).stderr
    assert message not in build(output="clean").stderr


def test_a_dropped_pair_does_not_count_as_unlinked():
    texts = {"source": SOURCE + "x " * 90, "target": TARGET + "y " * 90, "links": LINKS + "\n"}
    assert "no links" not in build("--max-length", 80, **texts).stderr


def test_an_input_is_never_overwritten():
    Path("lm.arpa.gz").write_text(TARGET)
    assert "is also an input" in build("--lm-text", "lm.arpa.gz", output=".", status=2).stderr
    assert Path("lm.arpa.gz").read_text() == TARGET


def fail_late(monkeypatch, error):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(system, "write_language_model", fail)


@pytest.mark.parametrize(
    ("error", "message"),
    [(KeyboardInterrupt(), "Aborted!"), (OSError(errno.ENOSPC, "No space left"), "No space left")],
)
def test_a_failure_spares_the_earlier_system_and_a_rerun_goes_on(
    clean, monkeypatch, error, message
):
    build("--max-phrase-length", 1)
    earlier = models_in("system")
    with monkeypatch.context() as patch:
        fail_late(patch, error)
        assert message in build("--overwrite", status=1).stderr.splitlines()[-1]
    assert models_in("system") == earlier != clean
    monkeypatch.delattr(system, "write_tables")
    assert "Keeping phrase-table.gz" in build("--overwrite").stderr
    assert models_in("system") == clean
    assert files_in("system") == files_in("clean")


@pytest.mark.parametrize(
    ("options", "texts"),
    [
        (("--max-phrase-length", 1), {}),
        ((), {"source": SOURCE.replace("cat", "dog")}),
        ((), {"links": LINKS.replace("2-1 1-2", "1-1 2-2")}),
    ],
)
def test_stages_of_another_build_are_not_reused(clean, monkeypatch, options, texts):
    with monkeypatch.context() as patch:
        fail_late(patch, KeyboardInterrupt())
        assert build(*options, **texts, status=1).stderr.endswith("Aborted!\n")
    build()
    assert models_in("system") == clean
    assert files_in("system") == files_in("clean")


def test_two_builds_cannot_share_a_folder():
    with locked(Path("system/.unfinished-build"), "system"):
        assert "another run" in build(status=2).stderr


def test_help_states_the_defaults():
    assert "[default: 5]" in run("hybrid-mt", "build", "--help").stdout
