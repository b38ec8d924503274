"""Every model gives the same scores, or the same refusal, with and without the kenlm package."""

import gzip
import math
import sys
import tracemalloc
from pathlib import Path

import pytest

from moses_bridge.core.errors import InputError
from moses_bridge.io.reading import DEFAULT_READING
from moses_bridge.lm.ngram_loader import KenlmModel, load_for_scoring, load_ngram_model
from moses_bridge.lm.ngram_scorer import LanguageModelScorer
from tests.support import ROOT

FOLDER = ROOT / "tests" / "faults" / "lm"
FORM_FEED = (FOLDER / "form-feed.arpa").read_bytes()
PLAIN = FORM_FEED.replace(b"\f", b"")


@pytest.fixture(params=["kenlm", "ours"])
def score(request, monkeypatch):
    if request.param == "kenlm":
        pytest.importorskip("kenlm")
    else:
        monkeypatch.setitem(sys.modules, "kenlm", None)  # as if it were not installed

    def score(model, *words):
        Path("lm").write_bytes((FOLDER / model).read_bytes() if isinstance(model, str) else model)
        return LanguageModelScorer("lm", "LM0").score([((), words)])[0, 0]

    return score


@pytest.mark.parametrize(("name", "expected"), [("order7", -3.45388), ("spaces", -1.38155)])
def test_models_that_kenlm_refuses_are_read(score, name, expected):
    assert score(f"{name}.arpa", "le", "chat") == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("space", list("\f\v\r\x1c\x85\xa0\u2028"))
def test_white_space_inside_a_word_does_not_divide_it(score, space):
    model = FORM_FEED.replace(b"\f", space.encode())
    assert score(model, f"a{space}b") == pytest.approx(-4.60517, abs=1e-5)
    assert score(model, f"b{space}a") == pytest.approx(-6 * math.log(10))


def test_a_word_does_not_end_at_a_nul(score):
    assert score(PLAIN, "ab\0c") == pytest.approx(-6 * math.log(10))


def test_impossible_and_repeated_ngrams_score_alike(score):
    assert score(PLAIN.replace(b"-5", b"-inf"), "new") == pytest.approx(-101 * math.log(10))
    twice = PLAIN.replace(b"2=1", b"2=2").replace(b"<s> ab\n", b"<s> ab\n-3\t<s> ab\n")
    assert score(twice, "ab") == pytest.approx(-2 * math.log(10))


@pytest.mark.parametrize("spelling", [b"<unk>", b"<UNK>"])
def test_the_last_line_for_the_unknown_word_counts(score, spelling):
    model = PLAIN.replace(b"1=4", b"1=5").replace(b"-99", b"-3\t%s\t0\n-99" % spelling)
    assert score(model, "new") == pytest.approx(-4 * math.log(10))


REFUSED = {
    "^lm:16: the model ends among its 2-grams": "noend.arpa",
    "^lm: .*intermediate.*compile-lm": "intermediate.iarpa",
    "quantised.*compile-lm": b"qARPA 2 256 256\n\n" + PLAIN,
    "IRSTLM's binary.*compile-lm": b"blmt 2 4 1\n4\n<s> 1\n" + bytes(40),
    "quantised binary.*compile-lm": gzip.compress(b"Qblmt 2 4 1\n" + bytes(40)),
    "SRILM's binary.*-write-lm": b"SRILM_BINARY_NGRAM_002\nmaxorder 3\n",
    "^lm:14: .*counts": PLAIN.replace(b"2=1", b"2=40000000000"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(score, message):
    with pytest.raises(InputError, match=message):
        score(REFUSED[message], "le")


@pytest.mark.parametrize("place", [0, PLAIN.index(b"-99")])
def test_an_endless_line_is_refused_without_reading_it(score, place):
    model = gzip.compress(PLAIN[:place]) + gzip.compress(b"a" * 10**6) * 100
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the line is longer than 1 MiB"):
            score(model)
        assert tracemalloc.get_traced_memory()[1] < 3 * 10**7
    finally:
        tracemalloc.stop()


def test_kenlm_scores_an_ordinary_arpa_file():
    pytest.importorskip("kenlm")
    ours = load_ngram_model(FOLDER / "small.arpa", DEFAULT_READING)
    model = load_for_scoring(FOLDER / "small.arpa", DEFAULT_READING)
    assert isinstance(model, KenlmModel)
    for words in (["le", "fichier"], ["le", "a\fb"]):
        assert model.score(words) == pytest.approx(ours.score(words), abs=1e-4)
