import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from moses_bridge.evaluation.bleu_stats import bleu, bleu_statistics
from moses_bridge.evaluation.objectives import oracle

sentences = st.lists(st.sampled_from("abc"), max_size=9).map(tuple)
several = st.lists(sentences, min_size=1, max_size=3)


@given(several, st.lists(sentences.filter(bool), min_size=1, max_size=3))
def test_statistics_and_score_equal_sacrebleu(hypotheses, references):
    metric = BLEU(tokenize="none", smooth_method="none")
    for words, row in zip(hypotheses, bleu_statistics(hypotheses, references), strict=True):
        theirs = metric.corpus_score([" ".join(words)], [[" ".join(r)] for r in references])
        assert row.tolist() == [*theirs.counts, *theirs.totals, theirs.ref_len]
        assert bleu(row) == pytest.approx(theirs.score)


def test_escaping_and_composition_do_not_matter():
    assert bleu_statistics([("l&apos;", "e\u0301te\u0301")], [("l'", "été")])[0, 1] == 1


@given(st.lists(st.tuples(several, several), min_size=1, max_size=3))
def test_no_single_change_improves_the_oracle(corpus):
    lists, references = zip(*corpus, strict=True)

    def score(choice):
        rows = [bleu_statistics([w], r)[0] for w, r in zip(choice, references, strict=True)]
        return bleu(np.sum(rows, axis=0))

    best = oracle(lists, references)
    for other in product(*lists):
        if sum(a != b for a, b in zip(best, other, strict=True)) == 1:
            assert score(other) <= score(best) + 1e-6


def test_blank_references_and_long_lists_change_no_row():
    hypotheses, reference = [("a",), ("a", "b", "c")], ("a", "b", "c", "d")
    expected = [[1, 0, 0, 0, 1, 0, 0, 0, 4], [3, 2, 1, 0, 3, 2, 1, 0, 4]]
    assert bleu_statistics(hypotheses * 600, [(), reference]).tolist() == expected * 600


def test_memory_is_linear_in_the_references():
    references = [tuple(f"{number}-{word}" for word in range(1000)) for number in range(4)]
    tracemalloc.start()
    rows = bleu_statistics(references[:1], references)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert rows[0, :4].tolist() == [1000, 999, 998, 997]
    assert peak < 20e6  # a table of every n-gram by every word would take 500 MB
