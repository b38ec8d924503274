"""What every `StepModel` must do."""

from itertools import product

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from phrase_scorer.inference.beam import sampled_extensions, search
from phrase_scorer.text.padded import Padded
from phrase_scorer.text.vocabulary import END
from tests.models.support import (
    CONFIGS,
    CPU,
    SOURCE_WORDS,
    TARGET_WORDS,
    pad,
    random_network,
    trie_scores,
)

DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]
SOURCES = st.lists(st.lists(st.integers(1, SOURCE_WORDS - 1), max_size=5), min_size=1, max_size=3)


@pytest.fixture(scope="module", params=product([*CONFIGS, "ensemble"], DEVICES), ids="-".join)
def network(request):
    name, device = request.param
    return random_network(name).to(device)


def stepped_score(network, source, target):
    memory = network.encode(pad([source], network.device))
    state, total = network.start(memory), 0.0
    for previous, word in zip([END, *target], [*target, END], strict=True):
        features, state = network.step(
            memory, state, torch.tensor([previous], device=network.device)
        )
        total += network.log_probs(features)[0, word].item()
    return total


def unrolled_scores(network, sources, targets, extra_padding):
    def padded(sequences):
        ids, lengths = pad(sequences, network.device)
        return Padded(torch.nn.functional.pad(ids, (0, extra_padding)), lengths)

    target = padded(targets)
    features = network.unroll(network.encode(padded(sources)), target.ids.roll(1, 1))
    scores = network.log_probs(features).gather(2, target.ids[..., None])[..., 0]
    return (scores * target.mask).sum(1).tolist()


def run_search(network, sources, limits, *arguments):
    limits = torch.tensor(limits, device=network.device)
    return search(network, pad(sources, network.device), limits, *arguments)


@settings(max_examples=5)
@given(sources=SOURCES, padding=st.integers(0, 3), beam=st.integers(1, 4))
def test_unrolled_stepped_trie_and_beam_scores_agree(network, sources, padding, beam):
    found = run_search(network, sources, [len(source) + 2 for source in sources], beam)
    assert [len(hypotheses) for hypotheses in found] == [beam] * len(sources)
    origins = [origin for origin, hypotheses in enumerate(found) for _ in hypotheses]
    targets = [hypothesis.ids for hypotheses in found for hypothesis in hypotheses]
    expected = pytest.approx([h.log_prob for hypotheses in found for h in hypotheses], abs=1e-4)
    each_source = [sources[origin] for origin in origins]
    assert [
        stepped_score(network, *pair) for pair in zip(each_source, targets, strict=True)
    ] == expected
    assert unrolled_scores(network, each_source, targets, padding) == expected
    assert trie_scores(network, sources, origins, targets) == expected


def every_target(limit):
    return [t for n in range(1, limit + 1) for t in product(range(1, TARGET_WORDS), repeat=n)]


def test_a_wide_beam_equals_brute_force(network):
    sources, limits = [[2, 5, 3], [4]], [3, 2]
    found = run_search(network, sources, limits, 50)
    for source, limit, hypotheses in zip(sources, limits, found, strict=True):
        targets = every_target(limit)
        scores = unrolled_scores(network, [source] * len(targets), targets, 0)
        expected = dict(zip(targets, scores, strict=True))
        assert {tuple(h.ids): h.log_prob for h in hypotheses} == pytest.approx(expected, abs=1e-4)


def test_attention_is_a_distribution_over_each_rows_own_source(network):
    sources = [[2, 5, 3, 6], [4]]
    for source, hypotheses in zip(sources, run_search(network, sources, [3, 3], 3), strict=True):
        for hypothesis in hypotheses:
            assert (hypothesis.attention is not None) == network.attends
            if network.attends:
                assert hypothesis.attention.shape == (len(hypothesis.ids), len(source) + 1)
                assert hypothesis.attention.sum(1) == pytest.approx(1, abs=1e-5)


def plain_beam(network, source, limit, size):
    live, finished = [([], 0.0)], []
    while live:
        extended = [
            ([*ids, word], score + next_word[word])
            for ids, score in live
            for next_word in [next_log_probs(network, source, ids)]
            for word in ([END] if len(ids) == limit else range(not ids, TARGET_WORDS))
        ]
        kept = sorted(extended, key=lambda item: -item[1])[: size - len(finished)]
        finished += [ids[:-1] for ids, _ in kept if ids[-1] == END]
        live = [(ids, score) for ids, score in kept if ids[-1] != END]
    return finished


def next_log_probs(network, source, prefix):
    features = network.unroll(network.encode(pad([source], CPU)), torch.tensor([[END, *prefix]]))
    return network.log_probs(features)[0, -1].tolist()


@settings(max_examples=15)
@given(sources=SOURCES, beam=st.integers(1, 5), limit=st.integers(1, 5))
def test_a_narrow_beam_equals_a_plain_one_sentence_search(sources, beam, limit):
    network = random_network("rnnsearch")
    found = run_search(network, sources, [limit] * len(sources), beam)
    for source, hypotheses in zip(sources, found, strict=True):
        assert sorted(h.ids for h in hypotheses) == sorted(plain_beam(network, source, limit, beam))


def test_samples_follow_the_models_distribution():
    network, source, count = random_network("rnnsearch"), [2, 3], 4000
    policy = sampled_extensions(1.0, torch.Generator().manual_seed(0))
    (samples,) = run_search(network, [source], [2], count, policy)
    first = np.exp(next_log_probs(network, source, []))[1:]
    second = np.exp(next_log_probs(network, source, [2]))
    share = np.mean([sample.ids == [2, 3] for sample in samples])
    assert len(samples) == count
    assert share == pytest.approx(first[1] / first.sum() * second[3], abs=0.02)


def test_an_ensemble_averages_probabilities():
    ensemble = random_network("ensemble")
    members = [np.exp(next_log_probs(member, [2, 3], [1])) for member in ensemble.members]
    assert np.exp(next_log_probs(ensemble, [2, 3], [1])) == pytest.approx(
        np.mean(members, 0), abs=1e-6
    )
