import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from moses_bridge.evaluation.consensus import expected_matches
from moses_bridge.evaluation.subsets import by_word_frequency

TEXTS = st.lists(st.sampled_from("abc"), max_size=7).map(tuple)


@given(st.dictionaries(TEXTS.filter(bool), st.floats(0.1, 5), min_size=1, max_size=4), TEXTS)
def test_consensus_is_the_weighted_mean_of_sacrebleus_matches(weights, words):
    metric = BLEU(tokenize="none")
    matches = [metric.corpus_score([" ".join(words)], [[" ".join(r)]]).counts for r in weights]
    expected = np.average(matches, axis=0, weights=list(weights.values()))
    assert expected_matches([words, words], weights) == pytest.approx(np.array([expected] * 2))


def test_sentences_are_grouped_by_their_rarest_word():
    counts = {"the": 5000, "cat": 10, "ate": 9}
    subsets = by_word_frequency([("the",), ("the", "cat"), ("cat", "ate"), ("the", "yak")], counts)
    found = {label: mask.nonzero()[0].tolist() for label, mask in subsets.items()}
    assert found == {"0": [3], "1-9": [2], "10-99": [1], "1,000-9,999": [0]}
