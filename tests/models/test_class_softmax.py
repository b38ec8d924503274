"""The class-factored output layer, beside its definition in plain numpy."""

from functools import partial
from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from phrase_scorer import InputError
from phrase_scorer.inference.engines import StepEngine, engine_for
from phrase_scorer.models.architectures import phrase_recipe, sentence_recipe
from phrase_scorer.models.phrase_model import ChoConfig
from phrase_scorer.models.softmax import ClassSoftmax
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.training.losses import output_loss
from tests.models.equations import log_softmax
from tests.models.support import build_network

TRAINING = phrase_recipe("default", {}).training


def randomised(module):
    torch.manual_seed(0)
    for weight in module.parameters():
        torch.nn.init.normal_(weight)
    return module.eval()


def layer_of(words, size):
    return randomised(ClassSoftmax(torch.nn.Parameter(torch.empty(words, 5)), size, frequent=12))


def by_definition(layer, vector):
    w = {name: weight.detach().double().numpy() for name, weight in layer.named_parameters()}
    logits, frequent = w["weight"] @ vector + w["bias"], min(12, len(w["bias"]))
    classes = log_softmax(np.r_[logits[:frequent], w["class_weight"] @ vector + w["class_bias"]])
    result = list(classes[:frequent])
    for number, first in enumerate(range(frequent, len(logits), layer.size)):
        result += list(classes[frequent + number] + log_softmax(logits[first : first + layer.size]))
    return result


@given(st.integers(2, 70), st.integers(1, 9), st.sampled_from([1, 40]))
def test_every_way_to_a_probability_follows_the_definition_and_sums_to_one(words, size, scale):
    layer = layer_of(words, size).requires_grad_(False)
    features = torch.randn(3, 5) * scale
    expected = np.ravel([by_definition(layer, row) for row in features.double().numpy()])
    rows, ids = torch.tensor(list(product(range(3), range(words)))).T
    found = [layer.log_probs(features).flatten(), layer.pick(features, rows, ids)]
    found.append(layer.double().pick(features.double(), rows, ids))  # as on a GPU
    for logs in found:
        assert logs.numpy() == pytest.approx(expected, rel=1e-5, abs=1e-4)
        assert logs.exp().view(3, words).sum(1).numpy() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("words", [3, 23, 24])
def test_training_follows_the_gradient_of_the_exact_likelihood(words):
    layer = layer_of(words, 3)
    features, ids = torch.randn(60, 5, requires_grad=True), torch.arange(60) % words
    exact = -layer.log_probs(features)[range(60), ids].sum()
    loss, inputs = output_loss(layer, features, ids, TRAINING), [features, *layer.parameters()]
    assert loss.item() == pytest.approx(exact.item(), rel=1e-5)
    for ours, theirs in zip(*(torch.autograd.grad(x, inputs) for x in (loss, exact)), strict=True):
        torch.testing.assert_close(ours.to_dense(), theirs, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("engine", [engine_for, partial(engine_for, fast=True), StepEngine])
@pytest.mark.parametrize("embedding", [3, 6])  # with 6, the last layer joins the softmax
def test_the_probabilities_of_all_the_targets_of_a_source_sum_to_one(engine, embedding):
    """Every target either ends within two words, or has one of the prefixes of three."""
    config = ChoConfig(embedding=embedding, hidden=4, maxout=5, class_size=3, frequent_words=4)
    network = randomised(build_network(config, 7, 17)).requires_grad_(False)
    targets = [ids for length in range(4) for ids in product(range(1, 17), repeat=length)]
    rows = np.arange(len(targets))
    sources = IdSequences.of([[2, 5]]).matrix(rows * 0)
    scores = engine(network).score(sources, IdSequences.of(targets).matrix(rows))
    assert np.exp(scores[:, :3].sum(1, dtype=float)).sum() == pytest.approx(1, abs=1e-5)


def test_the_default_has_classes_unless_a_setting_needs_the_whole_vocabulary():
    assert phrase_recipe("default", {}).model.class_size
    assert not phrase_recipe("paper", {}).model.class_size
    for settings in ({"class_size": "0"}, {"subwords": 9}):
        assert not phrase_recipe("default", settings).model.class_size
    with pytest.raises(InputError, match="class_size needs whole words"):
        sentence_recipe("rnnsearch", "default", {"class_size": 8})
    assert phrase_recipe("default", {"tied": "true"}).training.embedding_rate_factor == 1
