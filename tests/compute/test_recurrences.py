"""Compiled training gives the gradients of torch's own differentiation, in float64."""

import copy

import numpy as np
import pytest
import torch

from phrase_scorer.compute import torch_products
from phrase_scorer.compute.devices import torch_threads
from phrase_scorer.models.architectures import ARCHITECTURES, sentence_recipe
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.gradients import Gradients
from tests.models.support import build_network


@pytest.mark.parametrize("slow_blas", [False, True])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_gradients_are_those_of_plain_torch(architecture, slow_blas, monkeypatch):
    monkeypatch.setattr(torch_products, "has_slow_blas", lambda: slow_blas)
    sizes = {"embedding": 24, "hidden": 40, "dropout": 0, "word_dropout": 0, "precision": "float32"}
    recipe, random = sentence_recipe(architecture, "default", sizes), np.random.default_rng(1)
    sides = ([random.integers(2, 70, random.integers(1, 7)) for _ in range(13)] for _ in "st")
    data = Corpus(*map(IdSequences.of, sides))
    torch.manual_seed(1)
    compiled = build_network(recipe.model, 70, 70)
    for weight in compiled.parameters():
        torch.nn.init.normal_(weight, std=0.2)
    plain = copy.deepcopy(compiled).double()
    with torch_threads(1):
        ours, expected = (
            Gradients(network, recipe.training, data, 1).compute(1, np.arange(13))
            for network in (compiled, plain)
        )
    assert ours == pytest.approx(expected, rel=1e-5)
    for found, wanted in zip(compiled.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(found.grad, wanted.grad, rtol=1e-3, atol=1e-5, check_dtype=False)
