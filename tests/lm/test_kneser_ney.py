import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from moses_bridge.core.encoded_text import EncodedText
from moses_bridge.lm import kneser_ney
from moses_bridge.lm.kneser_ney import possible_order, write_language_model
from tests.building.builds import read_arpa
from tests.moses import moses_answer, run_moses


def estimate(sentences, order):
    text = EncodedText.of(sentences)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lm.arpa.gz")
        write_language_model(text, path, order=possible_order(text, order), encoding="utf-8")
        return read_arpa(path)


def log_probability(model, ngram):
    if ngram in model:
        return model[ngram][0]
    return model.get(ngram[:-1], (0, 0))[1] + log_probability(model, ngram[1:])


@given(
    st.lists(st.lists(st.sampled_from("abcde"), min_size=1, max_size=7), min_size=1, max_size=15),
    st.integers(2, 6),
)
def test_holds_the_texts_ngrams_and_every_distribution_sums_to_one(sentences, order):
    model = estimate(sentences, order)
    padded = [("<s>", *sentence, "</s>") for sentence in sentences]
    seen = {s[i : i + n] for s in padded for i in range(len(s)) for n in range(1, order + 1)}
    assert model.keys() == seen | {("<unk>",)}
    assert np.isfinite(list(model.values())).all()
    words = [ngram for ngram in model if len(ngram) == 1 and ngram != ("<s>",)]
    for context in [(), *(ngram for ngram in model if len(ngram) < order)]:
        total = sum(10 ** log_probability(model, context + word) for word in words)
        assert total == pytest.approx(1)


def test_a_model_worked_out_by_hand(caplog):
    model = estimate([["a"], ["a"], ["b"]], 2)
    assert "too small" in caplog.text
    # a and b follow one word and </s> two: discounts of 0.5, 0.5 and 1 free half of 4, which is
    # spread over a, b, </s> and <unk>. After <s>, 1 of a's 2 and 0.5 of b's 1 are freed.
    assert 10 ** model[("<unk>",)][0] == pytest.approx(1 / 8)
    assert 10 ** model[("a",)][0] == pytest.approx(0.5 / 4 + 1 / 8)
    assert 10 ** model[("<s>",)][1] == pytest.approx(1.5 / 3)
    assert 10 ** model["<s>", "a"][0] == pytest.approx(1 / 3 + 0.5 * 0.25)


@pytest.mark.parametrize("order", [2, 5])
def test_other_orders_equal_lmplz(sample, order):
    lines = (sample / "train.fr").read_text("utf-8").splitlines()[::8]
    text = "".join(f"{line}\n" for line in lines)
    arguments = ["-o", order, "-S", "50M", "-T", "."]

    def ask():
        run_moses("lmplz", *arguments, "--arpa", "lm.arpa", stdin=text)
        model = sorted(read_arpa("lm.arpa").items())
        return {" ".join(ngram): [round(x, 4) for x in numbers] for ngram, numbers in model}

    answer = moses_answer(f"lmplz-order-{order}", ask, given=[text, *arguments])
    theirs = {tuple(ngram.split(" ")): numbers for ngram, numbers in answer.items()}
    ours = estimate([line.split(" ") for line in lines], order)
    assert ours.keys() == theirs.keys()
    np.testing.assert_allclose([ours[ngram] for ngram in theirs], list(theirs.values()), atol=1e-3)


def test_the_file_does_not_depend_on_the_memory_for_sorting(sample, monkeypatch):
    text = EncodedText.of(
        line.split() for line in (sample / "dev.fr").read_text("utf-8").splitlines()
    )
    write_language_model(text, "roomy", order=4, encoding="utf-8")
    monkeypatch.setattr(kneser_ney, "_BATCH_WORDS", 100)
    monkeypatch.setattr(kneser_ney, "BLOCK", 37)
    write_language_model(text, "tight", order=4, encoding="utf-8", sort_bytes=20_000)
    assert Path("tight").read_bytes() == Path("roomy").read_bytes()
