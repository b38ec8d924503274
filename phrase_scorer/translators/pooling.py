"""The hybrid's pool: the translations of the decoder and of the networks, with common features."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.scoring import Scorer
from moses_bridge.core.words import Words
from moses_bridge.evaluation.consensus import ORDER, Consensus
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.scoring.rerank import Reranker
from moses_bridge.text.glossary import holds_terms
from phrase_scorer.translators.candidate_source import (
    CandidateSource,
    NbestList,
    Proposal,
    SearchInput,
)
from phrase_scorer.translators.copied_words import Variant, WordTranslator, copied_words, variants
from phrase_scorer.translators.reranking import reranked, with_features

WORD_PENALTY, SMT_FOUND, SMT_SCORE = "WordPenalty0", "SmtFound0", "SmtScore0"
SMT_CONSENSUS, NEURAL_CONSENSUS = "SmtConsensus0", "NeuralConsensus0"
RESCORED, OWN_FOUND, PRETRAINED_CONSENSUS = "Rescored0", "OwnFound0", "PretrainedConsensus0"
COPIED = "Copied0"
POOL_FEATURES = {
    WORD_PENALTY: 1,
    SMT_FOUND: 1,
    SMT_SCORE: 1,
    SMT_CONSENSUS: ORDER,
    NEURAL_CONSENSUS: ORDER,
    RESCORED: 1,
    OWN_FOUND: 1,
    PRETRAINED_CONSENSUS: ORDER,
    COPIED: 1,
}
"""The number of columns of each feature, in the order of a list's lines."""

# A greater gap means one more unknown word, whose penalty would swamp all other differences.
_GREATEST_GAP = 50
_VARIED = 3  # how many of the best rescored translations get their copied words translated

_Column = list[Sequence[float]]


@dataclass(frozen=True)
class PhraseBasedPart:
    """The decoder's lists with the features for rescoring, and how many of the best are pooled."""

    scored: CandidateSource
    reranker: Reranker
    candidates: int
    word_translator: WordTranslator | None = None


@dataclass(frozen=True)
class PoolSource(CandidateSource):
    """The best of the rescored list, the decoder's own choice and every beam, in that order.

    Before the beams come variants of the best translations, whose copied words a network has
    translated. A variant has the decoder's features of its original. Pretrained models' beams have
    features of their own, so that tuning can leave them out.
    """

    phrase_based: PhraseBasedPart | None
    beams: Sequence[CandidateSource]
    pretrained: Sequence[CandidateSource]
    beam_size: int
    scorers: Sequence[Scorer]

    @property
    def inputs(self) -> Sequence[CandidateSource]:  # type: ignore[override]
        decoder = [self.phrase_based.scored] if self.phrase_based else []
        return [*decoder, *self.beams, *self.pretrained]

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        lists = (source.candidates(sentences, self.beam_size, seed) for source in self.inputs)
        rows, dictionary = list(zip(sentences, zip(*lists, strict=True), strict=True)), None
        if self.phrase_based and self.phrase_based.word_translator:
            copied = (copied_words(sentence.words, found[0]) for sentence, found in rows)
            dictionary = self.phrase_based.word_translator.dictionary(chain(*copied))
        pools = [self._pool(sentence, found, dictionary) for sentence, found in rows]
        return with_features(self.scorers, sentences, pools)

    def _pool(
        self,
        sentence: SearchInput,
        lists: Sequence[NbestList],
        dictionary: Mapping[str, Words] | None,
    ) -> NbestList:
        first_beam = 1 if self.phrase_based else 0
        first_pretrained = first_beam + len(self.beams)
        beams, pretrained = lists[first_beam:first_pretrained], lists[first_pretrained:]
        decoded, proposed = lists[0], _texts(beams)
        copied = copied_words(sentence.words, decoded).intersection(dictionary or ())
        varied: dict[Words, Variant] = {}
        if self.phrase_based:
            rescored = reranked(self.phrase_based.reranker, decoded)
            best = _texts([rescored])[: self.phrase_based.candidates]
            for text in best[:_VARIED]:
                varied |= {v.words: v for v in variants(text, copied, dictionary or {})}
            proposed = [*best, *_texts([decoded])[:1], *varied, *proposed]
        distinct = dict.fromkeys([*proposed, *_texts(pretrained)])
        terms = sentence.all_terms()
        texts = [words for words in distinct if holds_terms(words, terms)]

        columns: dict[str, _Column] = {
            WORD_PENALTY: [[-len(words)] for words in texts],
            NEURAL_CONSENSUS: _consensus(texts, beams),
        }
        if self.phrase_based:
            originals = [varied[words].original if words in varied else words for words in texts]
            columns[SMT_FOUND], columns[SMT_SCORE] = _standings(originals, decoded)
            columns[SMT_CONSENSUS] = _consensus(originals, [decoded])
            _, columns[RESCORED] = _standings(originals, rescored)
        if dictionary is not None:
            columns[COPIED] = [[len(copied.intersection(words))] for words in texts]
        if pretrained:
            columns[OWN_FOUND] = [[float(words in proposed)] for words in texts]
            columns[PRETRAINED_CONSENSUS] = _consensus(texts, pretrained)
        layout = FeatureLayout(tuple(item for item in POOL_FEATURES.items() if item[0] in columns))
        rows = zip(*(columns[name] for name in layout.names), strict=True)
        hypotheses = [
            Hypothesis(0, words, layout, tuple(chain(*row)), 0.0)
            for words, row in zip(texts, rows, strict=True)
        ]
        proposals = {words: _proposals(words, lists) for words in texts}
        for rank, words in enumerate(filter(proposals.__contains__, varied), 1):
            proposals[words].append(varied[words].proposal(decoded, rank))
        warnings = tuple(warning for nbest in lists for warning in nbest.warnings)
        return NbestList(hypotheses, None, proposals, lists[0].unknown, warnings)


def _texts(lists: Iterable[NbestList]) -> list[Words]:
    return [hypothesis.words for nbest in lists for hypothesis in nbest.hypotheses]


def _proposals(words: Words, lists: Sequence[NbestList]) -> list[Proposal]:
    return [proposal for nbest in lists for proposal in nbest.proposals.get(words, ())]


def _standings(texts: Sequence[Words], nbest: NbestList) -> tuple[_Column, _Column]:
    """Whether the list has each text; and its score less the best, or else the list's worst."""
    best = nbest.hypotheses[0].total if nbest.hypotheses else 0.0
    gaps = {
        hypothesis.words: hypothesis.total - best
        for hypothesis in reversed(nbest.hypotheses)
        if hypothesis.total - best > -_GREATEST_GAP
    }
    worst = min(gaps.values(), default=0.0)
    return [[float(text in gaps)] for text in texts], [[gaps.get(text, worst)] for text in texts]


def _consensus(texts: Sequence[Words], lists: Sequence[NbestList]) -> _Column:
    """Rank r counts 1/r, which unlike a posterior needs no common scale for systems' scores."""
    shares: defaultdict[Words, float] = defaultdict(float)
    for nbest in lists:
        for rank, hypothesis in enumerate(nbest.hypotheses, 1):
            shares[hypothesis.words] += 1 / rank
    return list(map(Consensus(shares).matches, texts))
