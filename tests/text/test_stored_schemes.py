"""Models of raw text keep the scheme that they were trained with.

raw-model-1 was made by release 0.1.0 (a580bf5), and the others by the first release with text
versions 2 to 4. Each holds made-up text, a model that has learned it by heart, and that model's
translations and scores. The first also holds the same run, stopped three updates before its end.
Never regenerate them.
"""

import json
from pathlib import Path

import pytest

import phrase_scorer
from tests.promises.support import text_of, unpack

TEXT = {"source": "train.en", "target": "train.fr"}


def assert_as_stored(model):
    phrase_scorer.translate(model, "train.en", "found.fr")
    assert text_of("found.fr") == text_of("expected.fr")
    scores = phrase_scorer.score_text(model, **TEXT).sentences
    assert scores == pytest.approx(json.loads(text_of("expected.json")), abs=1e-3)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_model_translates_and_scores_as_when_it_was_stored(version):
    unpack(f"raw-model-{version}")
    assert_as_stored("model")
    assert (text_of("found.fr") == text_of("train.fr")) == (version > 1)


def test_an_unfinished_run_of_an_earlier_scheme_begins_again(caplog):
    unpack("raw-model-1")
    caplog.set_level("INFO", "phrase_scorer")
    options = {"source_lang": "en", "target_lang": "fr"}
    settings = json.loads(text_of("settings.json"))
    phrase_scorer.train("cho", "interrupted", **TEXT, raw=True, **options, set=settings)
    assert "Training begins again" in caplog.text and "Resuming" not in caplog.text
    phrase_scorer.translate("interrupted", "train.en", "found.fr")
    assert text_of("found.fr") == text_of("train.fr")


def test_a_line_of_few_words_but_very_many_units_is_refused():
    unpack("raw-model-2")
    Path("long").write_text("cat\n" + "ca" * 20_000)
    with pytest.raises(phrase_scorer.InputError, match=r"long:2: .* over the limit of 10,000"):
        phrase_scorer.translate("model", "long", "found")
