import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from moses_bridge.core.encoded_text import PairBatch
from moses_bridge.core.parallel import chunks
from phrase_scorer.models.architectures import ARCHITECTURES, sentence_recipe
from phrase_scorer.models.dropout import Dropout
from phrase_scorer.text.sequences import IdSequences
from phrase_scorer.training.batching import Corpus, epoch_batches
from phrase_scorer.training.gradients import Gradients
from phrase_scorer.training.initialisation import initialise
from phrase_scorer.training.losses import (
    cross_entropy,
    sample_words,
)
from phrase_scorer.training.phrase_training import PairSample
from phrase_scorer.training.soap import Soap
from phrase_scorer.training.updater import Updater, rate_factor
from tests.models.support import PAPER, build_network


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_tiled_loss_and_gradients_equal_torchs(smoothing):
    torch.manual_seed(0)
    inputs = [
        torch.randn(shape).double().requires_grad_() for shape in ((150, 5), (20000, 5), 20000)
    ]
    words = torch.randint(20000, (150,))
    ours = cross_entropy(*inputs, words, smoothing)
    logits = functional.linear(*inputs)
    theirs = functional.cross_entropy(logits, words, reduction="sum", label_smoothing=smoothing)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss / 3, inputs) for loss in (ours, theirs)))


@pytest.mark.parametrize("rate", [0.05, 0.3])
def test_quick_dropout_drops_its_share_of_units_independently_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout = Dropout(sentence_recipe("transformer", "default", {"dropout": rate}).model)
    units = dropout(torch.ones(50_001, 5))
    assert units.unique().tolist() == pytest.approx([0, 1 / (1 - rate)], abs=1e-4)
    assert (units == 0).float().mean(0) == pytest.approx([rate] * 5, abs=0.007)
    assert units.T.corrcoef().numpy() == pytest.approx(np.eye(5), abs=0.02)
    assert dropout.eval()(torch.ones(9)).all()


def test_sampled_softmax_keeps_the_true_words_and_estimates_the_normaliser():
    torch.manual_seed(0)
    weight, bias, features = torch.randn(500, 4) / 2, torch.randn(500), torch.randn(4)
    words, estimates = torch.tensor([499, 3, 77, 77]), []
    for _ in range(400):
        kept, factors, places = sample_words(bias, words, 60)
        assert torch.equal(kept[places], words)
        assert (factors[places] == 1).all()
        estimates.append((weight @ features + bias)[kept].exp() @ factors)
    assert np.mean(estimates) == pytest.approx(
        (weight @ features + bias).exp().sum().item(), rel=0.04
    )


def least_squares(make_optimiser, steps):
    """The error left in a noisy regression on correlated inputs, which is hard for Adam."""
    torch.manual_seed(0)
    mixing = torch.logspace(0, -2, 12)[:, None] * torch.linalg.qr(torch.randn(12, 12)).Q
    goal, weight = torch.randn(5, 12), torch.zeros(5, 12, requires_grad=True)
    optimiser = make_optimiser([{"params": [weight], "lr": 0.02, "weight_decay": 0.001}])
    for _ in range(steps):
        optimiser.zero_grad()
        errors = torch.randn(16, 12) @ mixing @ (weight - goal).T + 0.03 * torch.randn(16, 5)
        errors.square().mean().backward()
        optimiser.step()
    return (weight - goal).detach()


def adam(groups):
    return torch.optim.AdamW(groups, betas=(0.9, 0.99), eps=1e-9)


def test_soap_without_rotations_is_adam():
    unrotated = least_squares(lambda groups: Soap(groups, max_axis=0), 40)
    torch.testing.assert_close(unrotated, least_squares(adam, 40), atol=1e-4, rtol=0)


def test_soap_beats_adam_on_correlated_inputs():
    rotated = least_squares(lambda groups: Soap(groups, max_axis=100), 400)
    assert rotated.norm() < least_squares(adam, 400).norm() / 2


def test_sutskevers_rate_halves_every_half_epoch_after_the_fifth():
    config = sentence_recipe("seq2seq", "paper", {}).training
    rates = [0.7 * rate_factor(config, 0, epoch, 1) for epoch in (0, 4.9, 5, 5.4, 5.5, 7.4)]
    assert rates == pytest.approx([0.7, 0.7, 0.35, 0.35, 0.175, 0.7 / 32])


def test_vaswanis_rate_follows_his_equation_3():
    config, updates = sentence_recipe("transformer", "paper", {}).training, (1, 900, 4000, 70_000)
    rates = [config.learning_rate * rate_factor(config, 0, 0, update) for update in updates]
    expected = [512**-0.5 * min(update**-0.5, update * 4000**-1.5) for update in updates]
    assert rates == pytest.approx(expected, rel=0.002)


def test_sutskevers_preset_has_his_384_million_weights():
    recipe = sentence_recipe("seq2seq", "paper", {})
    with torch.device("meta"):
        network = build_network(recipe.model, 160_000, 80_000)
    assert sum(weight.numel() for weight in network.parameters()) // 10**6 == 384


def initialised(name):
    torch.manual_seed(0)
    network = build_network(PAPER[name], 500, 500)
    initialise(network, sentence_recipe(name, "paper", {}).training)
    return network.requires_grad_(False)


def test_paper_initialisations():
    cho, search, deep, lstm = map(initialised, ("cho", "rnnsearch", "deep-att", "seq2seq"))
    for block in cho.decoder.recurrent.chunk(3):
        torch.testing.assert_close(block @ block.T, torch.eye(4))
    assert cho.softmax.weight.std().item() == pytest.approx(0.01, rel=0.1)
    assert not cho.summary.bias.any()
    assert not search.attention.vector.any()
    assert search.attention.key.weight.std().item() == pytest.approx(0.001, rel=0.5)
    assert not deep.decoder.cells[0].recurrent.any()
    assert deep.projection.weight.std().item() == pytest.approx(0.07, rel=0.2)
    assert 0.079 < max(weight.abs().max() for weight in lstm.parameters()) <= 0.08


@given(
    st.lists(st.tuples(st.integers(0, 200), st.integers(0, 40)), min_size=1),
    st.sampled_from([0, 4]),
)
def test_an_epoch_holds_each_pair_once_in_batches_within_the_limit(lengths, pairs):
    corpus = Corpus(*(IdSequences.of([2] * n for n in side) for side in zip(*lengths, strict=True)))
    config = sentence_recipe("cho", "default", {"batch_words": 100, "batch_pairs": pairs}).training
    batches = epoch_batches(corpus, config, seed=1, epoch=0)
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    for rows in batches:
        assert len(rows) <= (pairs or max(100 // corpus.widths[rows].max(), 1))


def test_a_table_sample_is_distinct_bounded_even_and_blind_to_order_and_counts():
    pairs = [((f"s{n}",), (f"t{n}",)) for n in range(2000)]

    def sample(lines, size, seed=1):
        return list(PairSample(map(PairBatch.of, chunks(lines, 300)), seed, 30, size).side(0))

    assert len(sample(pairs * 2, 5000)) == 2000
    chosen = sample(pairs, 400)
    assert len(set(chosen)) == 400
    assert chosen == sample(pairs[:50] * 30 + pairs[::-1], 400) != sample(pairs, 400, seed=2)
    assert sum(int(word[1:]) < 1000 for (word,) in chosen) == pytest.approx(200, abs=35)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_bfloat16_gradients_point_the_way_of_float32_ones(architecture):
    changes = {"embedding": 16, "hidden": 16, "dropout": 0, "word_dropout": 0}
    recipe = sentence_recipe(architecture, "default", changes)
    torch.manual_seed(0)
    master = build_network(recipe.model, 30, 30)
    initialise(master, recipe.training)
    data = Corpus(*(IdSequences.of(torch.randint(1, 30, (8, 5)).tolist()) for _ in range(2)))

    def gradient(precision):
        config = recipe.updated({"precision": precision}).training
        Gradients(master, config, data, seed=1).compute(1, np.arange(8))
        return torch.cat([weight.grad.flatten() for weight in master.parameters()])

    exact, rounded = gradient("float32"), gradient("bfloat16")
    assert 0 < (exact - rounded).norm() < 0.15 * exact.norm()


@pytest.mark.parametrize("optimiser", ["soap", "sparse-soap", "adam"])
def test_a_weight_without_a_gradient_stays_as_it_is(optimiser):
    recipe = sentence_recipe(
        "cho", "default", {"optimiser": optimiser, "embedding": 4, "hidden": 4}
    )
    network = build_network(recipe.model, 5, 5)
    before = network.summary.weight.clone()
    network.initial.weight.grad = torch.ones_like(network.initial.weight)
    Updater(network, recipe.training).update(1, 1.0)
    assert torch.equal(network.summary.weight, before)
