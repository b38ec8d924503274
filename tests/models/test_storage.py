"""Stored models and checkpoints. The frozen ones were written by format 1 and must always open."""

import json
import shutil
from pathlib import Path

import pytest

import phrase_scorer
from phrase_scorer.models import storage
from phrase_scorer.models.architectures import ARCHITECTURES, sentence_recipe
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


def test_a_frozen_checkpoint_resumes_to_the_model_that_its_run_would_have_given():
    shutil.copytree(FROZEN / "interrupted", "model")
    settings = json.loads(Path("model/model.json").read_text())["recipe"]
    settings = {**settings["model"], **settings["vocabulary"], **settings["training"]}
    phrase_scorer.train(settings.pop("architecture"), "model", **TEXT, settings=settings)
    scores = phrase_scorer.score_text("model", **TEXT)
    assert scores.sentences == pytest.approx(EXPECTED["interrupted"], abs=1e-3)


def edit_manifest(old, new):
    return lambda data: data.replace(old, new)


@pytest.mark.parametrize(
    ("file", "damage", "message"),
    [
        ("model.json", edit_manifest(b'"format": 1', b'"format": 2'), "Upgrade"),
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


def test_settings_that_the_weights_contradict_allocate_nothing(monkeypatch):
    path = Path(shutil.copytree(FROZEN / "rnnsearch", "model"), "model.json")
    path.write_text(path.read_text().replace('"hidden": 2', '"hidden": 8000'))
    monkeypatch.delattr(storage, "new_network")
    with pytest.raises(phrase_scorer.InputError, match="does not fit the settings"):
        storage.load_model("model")


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_papers_sizes_are_a_quarter_of_the_limit_at_most(monkeypatch, name):
    monkeypatch.setattr(storage, "MAX_WEIGHTS", storage.MAX_WEIGHTS // 4)
    recipe = sentence_recipe(name, "paper", {})
    storage.check_size(recipe.model, recipe.vocabulary.source_words, recipe.vocabulary.target_words)


@pytest.mark.parametrize("option", ["beam", "nbest"])
def test_a_huge_search_is_refused(option):
    with pytest.raises(phrase_scorer.InputError, match=f"--{option} must be from 1 to 10,000"):
        phrase_scorer.translate(FROZEN / "cho", TEXT["source"], **{option: 100_000_000})
