"""The hybrid's pool: the translations of the decoder and of the networks, with common features."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

from moses_bridge.core.features import FeatureLayout
from moses_bridge.core.scoring import Scorer
from moses_bridge.core.words import Words
from moses_bridge.evaluation.consensus import ORDER
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.scoring.rerank import Reranker
from moses_bridge.text.glossary import holds_terms
from phrase_scorer.translators.candidate_source import (
    CandidateSource,
    NbestList,
    Proposal,
    SearchInput,
    consensus,
)
from phrase_scorer.translators.copied_words import Variant, WordTranslator, copied_words, variants
from phrase_scorer.translators.finalists import Finalists
from phrase_scorer.translators.reranking import ScoreMemory, reranked, with_features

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
_Lists = Sequence[NbestList]


@dataclass(frozen=True)
class PhraseBasedPart:
    """The decoder's lists, how they are rescored, and how many of the best are pooled."""

    decoder: CandidateSource
    reranker: Reranker
    candidates: int
    word_translator: WordTranslator | None = None
    scorers: Sequence[Scorer] = ()
    """Those of the rescoring, unless the lists have their features already."""
    finalists: Finalists | None = None

    def rescored(
        self, sentences: Sequence[SearchInput], lists: Sequence[_Lists], memory: ScoreMemory
    ) -> list[NbestList]:
        """Each sentence's `lists` are the decoder's, and then the beams."""
        chosen = [
            self.finalists.of(decoded, beams, self.reranker) if self.finalists else decoded
            for decoded, *beams in lists
        ]
        rows = zip(sentences, lists, strict=True)
        of_beams = [
            (sentence.words, text) for sentence, found in rows for text in _texts(found[1:])
        ]
        scored = with_features(memory.around(self.scorers, of_beams), sentences, chosen)
        return [reranked(self.reranker, nbest) for nbest in scored]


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
        decoder = [self.phrase_based.decoder] if self.phrase_based else []
        return [*decoder, *self.beams, *self.pretrained]

    def candidates(self, sentences: Sequence[SearchInput], size: int, seed: int) -> list[NbestList]:
        found = (source.candidates(sentences, self.beam_size, seed) for source in self.inputs)
        lists, part, memory = list(zip(*found, strict=True)), self.phrase_based, ScoreMemory()
        rescored = part.rescored(sentences, lists, memory) if part else [NbestList(())] * len(lists)
        rows, dictionary = list(zip(sentences, lists, rescored, strict=True)), None
        if part and part.word_translator:
            copied = (copied_words(sentence.words, decoded) for sentence, (decoded, *_), _ in rows)
            dictionary = part.word_translator.dictionary(chain(*copied))
        pools = [self._pool(*row, dictionary) for row in rows]
        return with_features(memory.around(self.scorers), sentences, pools)

    def _pool(
        self,
        sentence: SearchInput,
        lists: _Lists,
        rescored: NbestList,
        dictionary: Mapping[str, Words] | None,
    ) -> NbestList:
        first_beam = 1 if self.phrase_based else 0
        first_pretrained = first_beam + len(self.beams)
        beams, pretrained = lists[first_beam:first_pretrained], lists[first_pretrained:]
        decoded, proposed = lists[0], _texts(beams)
        copied = copied_words(sentence.words, decoded).intersection(dictionary or ())
        varied: dict[Words, Variant] = {}
        if self.phrase_based:
            best = _texts([rescored])[: self.phrase_based.candidates]
            for text in best[:_VARIED]:
                varied |= {v.words: v for v in variants(text, copied, dictionary or {})}
            proposed = [*best, *_texts([decoded])[:1], *varied, *proposed]
        distinct = dict.fromkeys([*proposed, *_texts(pretrained)])
        terms = sentence.all_terms()
        texts = [words for words in distinct if holds_terms(words, terms)]

        columns: dict[str, _Column] = {
            WORD_PENALTY: [[-len(words)] for words in texts],
            NEURAL_CONSENSUS: consensus(texts, beams).tolist(),
        }
        if self.phrase_based:
            originals = [varied[words].original if words in varied else words for words in texts]
            columns[SMT_FOUND], columns[SMT_SCORE] = _standings(originals, decoded)
            columns[SMT_CONSENSUS] = consensus(originals, [decoded]).tolist()
            _, columns[RESCORED] = _standings(originals, rescored)
        if dictionary is not None:
            columns[COPIED] = [[len(copied.intersection(words))] for words in texts]
        if pretrained:
            columns[OWN_FOUND] = [[float(words in proposed)] for words in texts]
            columns[PRETRAINED_CONSENSUS] = consensus(texts, pretrained).tolist()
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
