"""Stored models and checkpoints. The frozen ones must always open."""

import json
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from phrase_scorer.models import storage
from phrase_scorer.models.architectures import ARCHITECTURES, sentence_recipe
from tests.promises.support import unpack
from tests.support import ROOT, run

FROZEN = ROOT / "tests" / "frozen" / "models-1"
EXPECTED = json.loads((FROZEN / "expected.json").read_text())
TEXT = {"source": FROZEN / "source.txt", "target": FROZEN / "target.txt"}


@pytest.mark.parametrize(
    "name", [*ARCHITECTURES, "phrase", "self-normalised", "classes", "local-bias"]
)
def test_a_frozen_model_scores_as_it_did_when_it_was_stored(name):
    scores = phrase_scorer.score_text(FROZEN / name, **TEXT)
    assert scores.sentences == pytest.approx(EXPECTED[name], abs=1e-4)


def repeat_training(folder):
    recipe = json.loads(Path(folder, "model.json").read_text())["recipe"]
    settings = {**recipe["model"], **recipe["vocabulary"], **recipe["training"]}
    for name in ("r_drop", "self_normalised", "frequent_words"):
        settings.pop(name, None)
    phrase_scorer.train(settings.pop("architecture"), folder, **TEXT, set=settings)


def test_a_frozen_checkpoint_resumes_to_the_model_that_its_run_would_have_given(caplog):
    caplog.set_level("INFO", "phrase_scorer")
    repeat_training(shutil.copytree(FROZEN / "interrupted", "model"))
    scores = phrase_scorer.score_text("model", **TEXT)
    assert scores.sentences == pytest.approx(EXPECTED["interrupted"], abs=1e-3)
    assert "Resuming" in caplog.text and "already trained" not in caplog.text
    repeat_training("model")
    assert "already trained" in caplog.text


def test_a_model_of_format_2_scores_as_it_did_and_is_not_trained_again(caplog):
    """It is the frozen checkpoint, trained to its end."""
    caplog.set_level("INFO", "phrase_scorer")
    unpack("model-2")
    scores = phrase_scorer.score_text("model", **TEXT)
    assert scores.sentences == pytest.approx(EXPECTED["interrupted"], abs=1e-3)
    repeat_training("model")
    assert "already trained" in caplog.text


def edit_manifest(old, new):
    return lambda data: data.replace(old, new)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.json", edit_manifest(b'"format": 1', b'"format": 99'), "Upgrade"),
        ("model.json", edit_manifest(b'"training"', b'"other"'), "model.json: missing or damaged"),
        ("model.json", edit_manifest(b'"hidden": 2', b'"hidden": 5'), "does not fit"),
        ("model.json", edit_manifest(b'"hidden": 2', b'"hidden": 99999999999999999999'), "65536"),
        ("model.json", edit_manifest(b'"rnnsearch"', b'"unheard-of"'), "unheard-of"),
        ("model.json", lambda data: data[:40], "model.json:4: damaged JSON"),
        ("target.json", lambda data: b"[]", "target.json: missing or damaged"),
        ("source.spm", lambda data: data[:30], "source.spm: missing or damaged"),
        ("source.spm", lambda data: b"", "source.spm: missing or damaged"),
        ("weights.safetensors", lambda data: data[:-4], "weights.safetensors: missing or damaged"),
        ("weights.safetensors", lambda data: data[:-4] + b"\xff" * 4, "not finite"),
    ],
)
def test_a_damaged_model_is_refused_by_file(file, damage, message):
    path = Path(shutil.copytree(FROZEN / "rnnsearch", "model"), file)
    path.write_bytes(damage(path.read_bytes()))
    assert message in run("hybrid-mt", "translate", "--model", "model", stdin="", status=2).stderr


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_papers_sizes_are_within_the_limit(name):
    recipe = sentence_recipe(name, "paper", {})
    storage.check_size(recipe.model, recipe.vocabulary.source_words, recipe.vocabulary.target_words)


@pytest.mark.parametrize("option", ["beam", "nbest"])
def test_a_huge_search_is_refused(option):
    with pytest.raises(phrase_scorer.InputError, match=f"--{option} must be from 1 to 10,000"):
        phrase_scorer.translate(FROZEN / "cho", TEXT["source"], **{option: 100_000_000})
