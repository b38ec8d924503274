"""The n-gram model against kenlm and against the definition of back-off."""

import gzip
import math
import random
import tomllib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.requirements import Requirement

from moses_bridge.core.errors import InputError
from moses_bridge.formats.corpus import read_sentences
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.lm.ngram_loader import load_ngram_model
from tests.decoding.toy import lm_score, random_lm, write_arpa
from tests.support import ROOT

ARPA = """\
\\data\\
ngram 1=4
ngram 2=2

\\1-grams:
-1\t<s>\t-0.5
-2\t</s>
-3\ta\t-0.25
-4\tb\u00a0c

\\2-grams:
-0.125\t<s> a
-0.75\ta b\u00a0c

\\end\\
"""


def read(content):
    Path("lm").write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_ngram_model("lm", DEFAULT_READING)


def test_sentences_score_as_in_kenlm(sample, monkeypatch):
    kenlm = pytest.importorskip("kenlm")
    monkeypatch.setattr("moses_bridge.lm.automaton._LEAST_ROOM", 1)  # the arrays must grow
    Path("lm").write_bytes(gzip.decompress((sample / "lm.arpa.gz").read_bytes()))
    ours, theirs = load_ngram_model("lm", DEFAULT_READING), kenlm.Model("lm")
    for name in ("dev.fr", "dev.en"):
        for words in [(), *read_sentences(sample / name)]:
            expected = theirs.score(" ".join(words)) * math.log(10)
            assert ours.score(words) == pytest.approx(expected, rel=1e-5)
            assert [word in ours for word in words] == [word in theirs for word in words]


@given(st.integers(0, 10**6), st.integers(1, 6), st.lists(st.text("wxyz", max_size=9), max_size=9))
def test_pruned_models_of_any_order_back_off_by_the_definition(seed, order, sentences):
    lm = random_lm(random.Random(seed), order)
    write_arpa("lm", lm, order)
    model = load_ngram_model("lm", DEFAULT_READING)
    for words in sentences:
        assert model.score(words) == pytest.approx(lm_score(lm, [*words, "</s>"]), abs=1e-4)


@pytest.mark.parametrize(
    "content",
    [
        ARPA,
        gzip.compress(ARPA.encode()),
        ARPA.encode("utf-16"),
        "\ufeff" + ARPA.replace("\n", "\r\n"),
        ARPA.replace("\n", " \n").replace("\t", "  ").rstrip(),
        "# made by hand\n" + ARPA.replace("\n", "\n\n"),
    ],
    ids=["clean", "gzip", "utf-16", "windows", "spaces", "blank lines"],
)
def test_the_spelling_of_a_file_does_not_matter(content):
    model = read(content)
    assert model.score(["a", "b\u00a0c"]) == pytest.approx(-(0.125 + 0.75 + 2) * math.log(10))
    assert model.score(["new"]) == pytest.approx(-(0.5 + 100 + 2) * math.log(10))


def test_an_impossible_word_has_a_finite_score():
    assert math.isfinite(read(ARPA.replace("-2\t", "-inf\t")).score([]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "lm:1: the file is empty"),
        ("a ||| b ||| 1\n", "lm:1: not an ARPA model"),
        (b"mmap lm http://kheafield.com/code format version 5\n\0\0\0", "it has 54 bytes"),
        (b"\0\0\0\1", "binarised language model, but not KenLM's"),
        (ARPA[: ARPA.index("-0.75")], "lm:12: the model ends among its 2-grams"),
        (gzip.compress(ARPA.encode())[:-4], "truncated"),
        (ARPA.replace("1=4", "1=5"), "lm:11: expected a log probability.*counts"),
        (ARPA.replace("1=4", "1=3"), "lm:9: expected .*2-grams.*counts"),
        (ARPA.replace("-3\t", "nan\t"), "lm:8: 'nan' is not a log probability"),
        (ARPA.replace("-3\t", "0.5\t"), "lm:8: '0.5' is not a log probability"),
        (ARPA.replace("-0.25", "high"), "lm:8: 'high' is not a back-off weight"),
        (ARPA.replace("<s> a", "<s> d"), "lm:12: 'd' is not among the 1-grams"),
        (ARPA.replace("</s>", "d"), "</s> is not among"),
        (
            ARPA.replace("2=2", "2=2\nngram 3=1").replace("\\end", "\\3-grams:\n-1\ta a a\n\\end"),
            "lm:17: this n-gram without its last word",
        ),
    ],
)
def test_a_bad_model_is_refused_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@given(st.integers(0, len(ARPA)), st.integers(0, 9), st.text("-1.e \t\n\\a<s>", max_size=4))
def test_a_damaged_model_is_refused_or_gives_finite_scores(start, length, text):
    try:
        model = read(ARPA[:start] + text + ARPA[start + length :])
    except InputError as error:
        assert error.path == "lm"
    else:
        assert math.isfinite(model.score(["a", "a", "new"]))


def test_ids_of_32_bits_get_the_same_scores():
    Path("lm.arpa").write_text(ARPA)
    model = load_ngram_model("lm.arpa", DEFAULT_READING)
    ids, bounds = model.ids(["a", "a", "</s>"]).astype(np.int32), np.array([0, 3], np.int32)
    assert model.score_sentences(ids, bounds) == pytest.approx([model.score(["a", "a"])])


def test_no_numpy_is_allowed_whose_default_integers_have_32_bits():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    [numpy] = (r for r in map(Requirement, project["dependencies"]) if r.name == "numpy")
    assert "1.26.4" not in numpy.specifier
    assert np.arange(1).dtype == np.int64
