from fractions import Fraction
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.tuning.candidates import Candidates, SparseValues
from moses_bridge.tuning.mert import Direction, line_search
from moses_bridge.tuning.mira import mira
from moses_bridge.tuning.pro import fit_ranking


def make_candidates(random, sizes, matrix, sparse_width=0):
    """Random translations with the features `matrix`, whose last columns are stored as sparse."""
    reference = tuple("abcdefgh")
    texts = [
        tuple(word if random.random() < 0.8 else "x" for word in reference[: random.integers(5, 9)])
        for _ in matrix
    ]
    dense, rest = np.hsplit(matrix.astype(float), [matrix.shape[1] - sparse_width])
    rows, columns = map(np.ascontiguousarray, np.nonzero(rest))
    sparse = SparseValues(rows, columns, rest[rows, columns], sparse_width)
    statistics = bleu_statistics(texts, [reference])
    return Candidates(np.cumsum([0, *sizes]), np.ascontiguousarray(dense), sparse, statistics)


@settings(max_examples=200)
@given(st.lists(st.integers(1, 7), min_size=1, max_size=4), st.integers(1, 9), st.integers(0, 999))
def test_line_search_equals_brute_force(sizes, spread, seed):
    """Small whole numbers make many lines parallel, equal or concurrent."""
    random = np.random.default_rng(seed)
    matrix = random.integers(-spread, spread + 1, (sum(sizes), 2))
    candidates = make_candidates(random, sizes, matrix)
    scores, slopes = matrix.T.tolist()

    def bleu_at(step):
        groups = (range(*ends) for ends in pairwise(candidates.starts))
        rows = [max(group, key=lambda row: scores[row] + step * slopes[row]) for group in groups]
        return bleu(candidates.statistics[rows].sum(axis=0))

    crossings = {
        Fraction(scores[a] - scores[b], slopes[b] - slopes[a])
        for a, b in combinations(range(len(scores)), 2)
        if slopes[a] != slopes[b]
    }
    best = max(bleu_at((a + b) / 2) for a, b in pairwise(sorted({-99, 99, *crossings})))
    direction = Direction.along(candidates, np.array([0.0, 1.0]))
    step, found = line_search(candidates, np.array(scores, dtype=float), direction)
    assert found == pytest.approx(best)
    assert bleu_at(step) == pytest.approx(best)


@pytest.mark.parametrize("largest_step", [0.01, 10.0])
def test_mira_equals_the_papers_algorithm_written_plainly(largest_step):
    random = np.random.default_rng(2)
    matrix = random.normal(size=(60, 5)) * (random.random((60, 5)) < 0.7)
    candidates = make_candidates(random, [6] * 10, matrix, sparse_width=3)
    weights, background, history = np.ones(5), np.ones(9), []
    for sentence in np.random.default_rng(3).permutation(10):
        features = matrix[6 * sentence : 6 * sentence + 6]
        statistics = candidates.statistics[6 * sentence : 6 * sentence + 6]
        gains = bleu(background + statistics) / 100 * (background + statistics)[:, -1]
        hope, fear = (np.argmax(features @ weights + sign * gains) for sign in (1, -1))
        difference = features[hope] - features[fear]
        if (loss := gains[hope] - gains[fear] - difference @ weights) > 0:
            weights = weights + min(largest_step, loss / (difference @ difference)) * difference
        background = 0.999 * background + statistics[hope]
        history.append(weights)
    found = mira(candidates, np.ones(5), np.random.default_rng(3), 1, largest_step)
    assert found == pytest.approx(np.mean(history, axis=0))
    assert not np.allclose(found, 1)


def test_pros_classifier_finds_the_minimum_that_gradient_descent_does():
    random = np.random.default_rng(4)
    matrix = random.normal(size=(40, 4)) * (random.random((40, 4)) < 0.7)
    better, worse = random.integers(0, 40, (2, 100))
    differences, weights = matrix[better] - matrix[worse], np.zeros(4)
    for _ in range(2000):
        weights += 0.01 * (differences.T @ (1 / (1 + np.exp(differences @ weights))) - weights)
    candidates = make_candidates(random, [40], matrix, sparse_width=2)
    assert fit_ranking(candidates, better, worse) == pytest.approx(weights, abs=1e-3)
