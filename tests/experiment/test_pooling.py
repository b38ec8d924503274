from dataclasses import dataclass, field

import numpy as np

from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.nbest.nbest_totals import Totals
from moses_bridge.scoring.rerank import Reranker
from phrase_scorer.translators.candidate_source import CandidateSource, NbestList, SearchInput
from phrase_scorer.translators.finalists import Finalists
from phrase_scorer.translators.pooling import PhraseBasedPart, PoolSource

LAYOUT = FeatureLayout((("Decoder0", 1), ("Model0", 1)))


@dataclass
class Fixed(CandidateSource):
    scores: dict

    def candidates(self, sentences, size, seed):
        rows = self.scores.items()
        return [NbestList([Hypothesis(0, (word,), LAYOUT, row, row[0]) for word, row in rows])]


def column(pool, name):
    return {h.words[0]: h.dense[h.layout.columns[name].start] for h in pool}


def test_a_beams_translation_gets_its_standing_in_both_whole_lists_or_else_their_worst():
    decoded = {"a": (-1, -11), "b": (-2, -10), "c": (-4, -17), "d": (-5, -13), "x": (-101, -110)}
    by_model = Reranker.weighing(
        Totals(Weights({"Decoder0": [1]}), 0), [], Weights({"Model0": [1]})
    )
    beam = Fixed({"d": (0, 0), "new": (0, 0)})
    source = PoolSource(PhraseBasedPart(Fixed(decoded), by_model, 1), [beam], [], 2, [])
    pool = source.candidates([SearchInput(("s",))], 1, seed=1)[0].hypotheses
    assert [hypothesis.words for hypothesis in pool] == [("b",), ("a",), ("d",), ("new",)]
    assert column(pool, "SmtFound0") == {"b": 1, "a": 1, "d": 1, "new": 0}
    assert column(pool, "SmtScore0") == {"b": -1, "a": 0, "d": -4, "new": -4}
    assert column(pool, "Rescored0") == {"b": 0, "a": -1, "d": -3, "new": -7}
    assert column(pool, "NeuralConsensus0") == {"b": 0, "a": 0, "d": 2 / 3, "new": 1 / 3}


@dataclass
class Recording:
    names = ("Network0",)
    seen: list = field(default_factory=list)

    def score(self, pairs):
        self.seen += (target[0] for _, target in pairs)
        return np.array([[-ord(target[0][0])] for _, target in pairs], float)


def pooled(finalists):
    decoded = {word: (-rank, 0) for rank, word in enumerate("abcdefg")}
    weights = Weights({"Decoder0": [1], "Network0": [0.001]})
    reranker, network = Reranker.weighing(Totals(weights, 0), [], weights), Recording()
    part = PhraseBasedPart(Fixed(decoded), reranker, 2, None, [network], finalists)
    source = PoolSource(part, [Fixed({"e": (0, 0), "z": (0, 0)})], [], 2, [network])
    return source.candidates([SearchInput(("s",))], 1, seed=1)[0].hypotheses, network.seen


def test_a_network_of_both_steps_scores_each_translation_once():
    pool, seen = pooled(None)
    assert seen == list("abcdefgz")
    assert column(pool, "Network0") == {word: -ord(word) for word in "abez"}


def test_the_finalists_are_the_decoders_best_what_the_beam_likes_and_the_worst():
    (whole, _), (pool, seen) = pooled(None), pooled(Finalists(size=3, weight=10))
    assert seen == list("abegz")
    assert pool == whole
