"""The engines of single architectures, the fast mode, and batching."""

from functools import partial
from itertools import chain

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from msgspec.structs import replace

from moses_bridge.core.encoded_text import EncodedText
from phrase_scorer import RunError, load_scorer
from phrase_scorer.inference.beam import search
from phrase_scorer.inference.engines import StepEngine, engine_for, for_search
from phrase_scorer.inference.trie import Engine
from phrase_scorer.text.sequences import IdSequences, split_by_area
from phrase_scorer.text.vocabulary import VocabularyConfig, learn_vocabularies
from tests.models import equations
from tests.models.support import (
    CONFIGS,
    SOURCE_WORDS,
    TARGET_WORDS,
    build_network,
    pad,
    random_network,
    trie_scores,
    with_random_weights,
)
from tests.support import ROOT

PAIRS = st.lists(
    st.tuples(
        st.lists(st.integers(SOURCE_WORDS - 3, SOURCE_WORDS - 1), max_size=4),
        st.lists(st.integers(1, TARGET_WORDS - 1), max_size=4),
    ),
    min_size=1,
    max_size=12,
)


def scores_of(network, pairs, engine):
    sources, targets = zip(*pairs, strict=True)
    return trie_scores(network, sources, range(len(pairs)), targets, engine)


@pytest.mark.parametrize("name", ["cho", "cho-self-normalised"])
@given(PAIRS)
def test_the_phrase_engine_follows_the_equations(name, pairs):
    network = random_network(name)
    weights = equations.weights_of(network)
    expected = [equations.log_probability(weights, CONFIGS[name], *p) for p in pairs]
    for engine in (engine_for, StepEngine):
        scores = scores_of(network, pairs, engine)
        assert scores == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", ["cho-cpu", "rnnsearch-cpu"])
@given(PAIRS.map(sorted))
def test_an_engine_knows_tied_embeddings_and_layer_norm(name, pairs):
    network = random_network(name)
    expected = scores_of(network, pairs, StepEngine)
    assert not isinstance(engine_for(network), StepEngine)
    assert scores_of(network, pairs, engine_for) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("changes", [{}, {"jumps": True, "copying": True, "tied": True}])
@given(PAIRS)
@example([([*range(1, 7)] * 3, [3, 1, 2])])  # longer than the reach of a jump
def test_the_attention_engine_follows_the_equations(changes, pairs):
    config = replace(CONFIGS["rnnsearch-conditional"], **changes)
    network = with_random_weights(build_network(config, SOURCE_WORDS, SOURCE_WORDS))
    expected = [equations.log_probability(equations.weights_of(network), config, *p) for p in pairs]
    for engine in (engine_for, StepEngine):
        assert scores_of(network, pairs, engine) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("changes", [{}, {"jumps": True, "copying": True, "tied": True}])
@given(PAIRS)
def test_the_compiled_search_finds_what_the_network_does(changes, pairs):
    config = replace(CONFIGS["rnnsearch-conditional"], **changes)
    network = with_random_weights(build_network(config, SOURCE_WORDS, SOURCE_WORDS))
    sources, compiled = pad([source for source, _ in pairs], "cpu"), for_search(network)[0]
    assert compiled is not network
    beams = (chain(*search(each, sources, sources.lengths + 2, 3)) for each in (compiled, network))
    for ours, expected in zip(*beams, strict=True):
        assert ours.ids == expected.ids
        assert ours.log_prob == pytest.approx(expected.log_prob, abs=1e-4)
        np.testing.assert_allclose(ours.attention, expected.attention, atol=1e-4)


@pytest.mark.parametrize("changes", [{}, {"tied": True, "layer_norm": True}, {"class_size": 2}])
@pytest.mark.parametrize("frequent", [3, 99])
def test_the_shapes_that_are_known_without_torch_are_the_networks(changes, frequent):
    config = replace(CONFIGS["cho"], **changes, frequent_words=frequent)
    weights = build_network(config, 7, 10).named_parameters()
    assert config.shapes(7, 10) == {name: list(weight.shape) for name, weight in weights}


@pytest.mark.parametrize("name", ["cho", "rnnsearch-cpu"])
@given(PAIRS.map(sorted))
def test_int8_scores_are_close_and_independent_of_their_batch(name, pairs):
    network, int8 = random_network(name), partial(engine_for, fast=True)
    scores = scores_of(network, pairs, int8)
    assert scores == pytest.approx(scores_of(network, pairs, engine_for), abs=0.1)
    assert scores_of(network, pairs[-1:], int8) == pytest.approx(scores[-1:], abs=0.02)


WORDS = st.lists(st.sampled_from(["a", "bb", "abab", "bab", "c", "&apos;"]), max_size=4).map(tuple)
TEXT = [("a", "bb", "abab", "'")]
VOCABULARIES = [
    learn_vocabularies(TEXT, TEXT, VocabularyConfig(source_words=3, target_words=3, subwords=n))[0]
    for n in (0, 8)
]


@given(st.lists(WORDS, min_size=1, max_size=5), st.sampled_from(VOCABULARIES), st.booleans())
def test_encoding_many_phrases_equals_encoding_each(phrases, vocabulary, backwards):
    each = IdSequences.of(vocabulary.encode(words)[:: -1 if backwards else 1] for words in phrases)
    together = IdSequences.encoding(EncodedText.of(phrases), vocabulary, backwards)
    rows = np.arange(len(phrases))
    assert together.matrix(rows).tolist() == each.matrix(rows).tolist()


@given(st.lists(st.integers(1, 9), max_size=20), st.integers(0, 30))
def test_batches_are_the_longest_runs_that_fit(widths, area):
    expected = []
    for row in range(len(widths)):
        if expected and (len(expected[-1]) + 1) * max(widths[expected[-1][0] : row + 1]) <= area:
            expected[-1].append(row)
        else:
            expected.append([row])
    runs = split_by_area(np.arange(len(widths)), np.array(widths, int), area)
    assert [run.tolist() for run in runs] == expected


@pytest.mark.parametrize("room", [0, 40])
def test_batches_shrink_until_they_fit_in_memory(monkeypatch, room):
    generator = np.random.default_rng(0)
    sides = [
        IdSequences.of(generator.integers(1, 4, n) for n in generator.integers(6, size=90))
        for _ in "st"
    ]
    network, score, failures = random_network("rnnsearch"), Engine.score, []

    def totals(batcher):
        scored = [
            (r, s.sum())
            for rows, scores in batcher.score_all(*sides)
            for r, s in zip(rows, scores, strict=True)
        ]
        return [total for _, total in sorted(scored)]

    def score_in_little_room(engine, sources, targets):
        if targets.size > room:
            failures.append(targets.size)
            raise torch.OutOfMemoryError
        return score(engine, sources, targets)

    expected, batcher = totals(StepEngine(network)), StepEngine(network)
    monkeypatch.setattr(Engine, "score", score_in_little_room)
    if not room:
        with pytest.raises(RunError, match="a single line"):
            totals(batcher)
        return
    assert totals(batcher) == pytest.approx(expected, abs=1e-4)
    at_first = len(failures)
    totals(batcher)
    assert 0 < at_first == len(failures)


@pytest.mark.parametrize("name", ["phrase", "rnnsearch", "cslm"])
def test_no_pairs_get_no_scores(name):
    assert load_scorer(ROOT / "tests/frozen/models-1" / name).score([]).shape == (0, 1)
