"""What makes the default phrase model learn quickly: its start, and its sparse updates."""

import numpy as np
import pytest
import torch

from phrase_scorer import InputError
from phrase_scorer.models.architectures import phrase_recipe, sentence_recipe
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.training.batching import Corpus
from phrase_scorer.training.initialisation import initialise
from phrase_scorer.training.lexical_start import start_from_counts
from phrase_scorer.training.row_optimiser import RowRmsprop
from tests.models.support import build_network


def test_a_word_starts_as_its_translation_and_the_biases_as_the_frequencies():
    random = np.random.default_rng(1)
    phrases = [random.choice(np.arange(2, 20), random.integers(1, 4), False) for _ in range(600)]
    data = Corpus(IdSequences.of(phrases), IdSequences.of(21 - words for words in phrases))
    recipe = phrase_recipe("default", {"frequent_words": 6, "class_size": 4})
    torch.manual_seed(1)
    network = build_network(recipe.model, 21, 20).requires_grad_(False)
    initialise(network, recipe.training)
    start_from_counts(network, data, seed=1)
    likeness = network.source_embedding.weight @ network.softmax.weight.T
    assert likeness[2:20].argmax(1).tolist() == list(range(19, 1, -1))
    assert network.source_embedding.weight[20].std() > 0.1  # it never occurs
    counts = np.bincount(data.target.values) + 1
    found = network.log_probs(torch.zeros(1, recipe.model.embedding))[0].exp()
    assert found.tolist() == pytest.approx(counts / counts.sum(), rel=1e-4)


def test_only_chos_network_can_start_so():
    with pytest.raises(InputError, match="initialisation=lexical needs cho with tied=false"):
        sentence_recipe("rnnsearch", "default", {"initialisation": "lexical"})


@pytest.mark.parametrize("is_sparse", [False, True])
def test_updating_rows_is_adam_without_momentum(is_sparse):
    torch.manual_seed(1)
    ours, theirs = (torch.nn.Parameter(torch.ones(9, 3)) for _ in range(2))
    by_rows = RowRmsprop([{"params": [ours], "lr": 0.1, "weight_decay": 0.0}])
    adam = torch.optim.Adam([theirs], 0.1, betas=(0.0, 0.99))
    for _ in range(60):
        theirs.grad = torch.randn(9, 3) * (torch.rand(9, 1) < 0.2)
        ours.grad = theirs.grad.to_sparse(1) if is_sparse else theirs.grad
        by_rows.step()
        adam.step()
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
