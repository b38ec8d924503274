"""A word that the table lacks is offered to the hybrid in a network's translation."""

from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.core.scoring import Seen
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.formats.nbest.nbest_totals import Totals
from moses_bridge.scoring.rerank import Reranker
from phrase_scorer.translators.candidate_source import (
    CandidateSource,
    NbestList,
    Proposal,
    SearchInput,
)
from phrase_scorer.translators.copied_words import WordTranslator
from phrase_scorer.translators.pooling import PhraseBasedPart, PoolSource

LAYOUT = FeatureLayout((("F0", 1),))


class Listed(CandidateSource):
    """Its translations follow the source word by word."""

    def __init__(self, lists):
        self.lists = lists

    def candidates(self, sentences, size, seed):
        return [self._list(self.lists[" ".join(sentence.words)]) for sentence in sentences]

    def _list(self, texts):
        rows = [tuple(text.split()) for text in texts]
        hypotheses = [Hypothesis(0, words, LAYOUT, (-n,), -n) for n, words in enumerate(rows)]
        proposals = {
            words: [Proposal("listed", 1, lambda words=words: [(n, n) for n in range(len(words))])]
            for words in rows
        }
        return NbestList(hypotheses, None, proposals)


class Table(CandidateSource):
    """It has one entry: `version` stays as it is."""

    def candidates(self, sentences, size, seed):
        return [NbestList([], unknown=Seen(1, s.words != ("version",))) for s in sentences]


def pool_of(source, decoded, words):
    weights = Weights({"F0": [1.0]})
    reranker = Reranker.weighing(Totals(weights, step=0.0), [], weights)
    translator = WordTranslator(Listed(words), Table())
    part = PhraseBasedPart(Listed({source: decoded}), reranker, 10, translator)
    [pool] = PoolSource(part, [], [], 5, []).candidates([SearchInput(tuple(source.split()))], 9, 0)
    return pool


def feature(pool, name):
    return {" ".join(h.words): h.dense[h.layout.columns[name]][0] for h in pool.hypotheses}


def test_copied_words_are_translated_together_and_alone_and_keep_their_links():
    words = {"spellcheck": ["Rechtschreibprüfung"], "undocked": ["nicht angedockt"]}
    pool = pool_of("undocked spellcheck .", ["undocked spellcheck ."], words)
    assert feature(pool, "Copied0") == {
        "undocked spellcheck .": 2,
        "nicht angedockt Rechtschreibprüfung .": 0,
        "undocked Rechtschreibprüfung .": 1,
        "nicht angedockt spellcheck .": 1,
    }
    assert set(feature(pool, "SmtFound0").values()) == {1}
    assert pool.links(pool.hypotheses[1].words) == [(0, 0), (0, 1), (1, 2), (2, 3)]


def test_names_numbers_inventions_and_words_that_the_table_knows_are_left_alone():
    words = {"Wagtail": ["Wagtail"], "gizmo": ["ein Gerät und ein Gerät"]}
    decoded = ["Wagtail gizmo version 2000 text", "Wagtail gizmo version 2000 Text"]
    pool = pool_of("Wagtail gizmo version 2000 text", decoded, words)
    assert feature(pool, "SmtScore0") == dict(zip(decoded, (0, -1), strict=True))
