import numpy as np
import pytest
import torch

from phrase_scorer.models.cells import PeepholeLSTM, ResetAfterGRU, ResetBeforeGRU
from phrase_scorer.models.softmax import Softmax
from tests.models import equations
from tests.models.support import PAPER, random_network, trie_scores


@pytest.mark.parametrize(
    ("cell", "widths", "reference"),
    [
        (ResetBeforeGRU(4, z_weights_new=False), (12, 4), equations.cho_encoder_cell),
        (ResetBeforeGRU(4, z_weights_new=True), (12, 4), equations.bahdanau_cell),
        (ResetAfterGRU(4), (12, 4, 12), equations.cho_decoder_cell),
        (PeepholeLSTM(4), (16, 4, 4), equations.lstm_cell),
    ],
)
def test_cell_matches_its_equations(cell, widths, reference):
    torch.manual_seed(0)
    for weight in cell.requires_grad_(False).parameters():
        weight.normal_()
    arguments = [torch.randn(1, width) for width in widths]
    weights = equations.weights_of(cell, "cell.")
    expected = reference(weights, "cell", *(a[0].double().numpy() for a in arguments))
    assert np.ravel([part.numpy() for part in cell(*arguments)]) == pytest.approx(
        np.ravel(expected), abs=1e-5
    )


@pytest.mark.parametrize("name", PAPER)
def test_scores_match_the_paper(name):
    network = random_network(name)
    sources = [[2, 3, 4, 5, 6], [6], [], [1, 4]]
    origins, targets = [0, 0, 1, 2, 3, 0], [[2, 3, 1], [2, 3, 3, 2, 2, 1], [3], [2], [], [2, 3]]
    weights = equations.weights_of(network)
    expected = [
        equations.log_probability(weights, PAPER[name], sources[origin], target)
        for origin, target in zip(origins, targets, strict=True)
    ]
    assert trie_scores(network, sources, origins, targets) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (60, 0), (1, 200), (1, -200), (30, -90)])
@pytest.mark.parametrize("sigmoids", [False, True])
def test_tiled_softmax_is_exact_even_where_exponentials_overflow(scale, shift, sigmoids):
    torch.manual_seed(0)
    layer = Softmax(torch.nn.Parameter(torch.randn(2500, 8)), sigmoids).requires_grad_(False)
    layer.bias.normal_(shift, 1)
    features = torch.randn(600, 8) * scale
    rows, words = torch.randint(600, (900,)), torch.randint(2500, (900,))
    logits = features.double() @ layer.weight.double().T + layer.bias.double()
    logits = logits.sigmoid().log() if sigmoids else logits
    expected = logits.log_softmax(-1)[rows, words].numpy()
    assert layer.pick(features, rows, words).numpy() == pytest.approx(expected, rel=1e-5, abs=2e-4)
