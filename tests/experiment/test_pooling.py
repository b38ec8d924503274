from moses_bridge.core.features import FeatureLayout
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from phrase_scorer.translators.pooling import Pooling


def listed(**totals):
    return [Hypothesis(0, (word,), FeatureLayout(), (), total) for word, total in totals.items()]


DECODED = listed(a=-1, b=-2, c=-4, d=-5, unknown=-101)
RESCORED = listed(b=-10, a=-11, d=-13, c=-17, unknown=-110)
BEAM = listed(d=0, new=0)


def column(pool, name):
    return {h.words[0]: h.dense[h.layout.columns[name].start] for h in pool}


def test_a_beams_translation_gets_its_standing_in_both_whole_lists_or_else_their_worst():
    pool = Pooling(1, rescored_score=True).pooled(DECODED, RESCORED, [BEAM])
    assert [each.words for each in pool] == [("b",), ("a",), ("d",), ("new",)]
    assert column(pool, "SmtFound0") == {"b": 1, "a": 1, "d": 1, "new": 0}
    assert column(pool, "SmtScore0") == {"b": -1, "a": 0, "d": -4, "new": -4}
    assert column(pool, "Rescored0") == {"b": 0, "a": -1, "d": -3, "new": -7}


def test_a_system_whose_weights_lack_the_rescored_score_keeps_its_features():
    (first, *_) = Pooling(1, rescored_score=False).pooled(DECODED, RESCORED, [BEAM])
    assert first.layout.names == (
        *("WordPenalty0", "SmtFound0", "SmtScore0", "SmtConsensus0", "NeuralConsensus0"),
    )
