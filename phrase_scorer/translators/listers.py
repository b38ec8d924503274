"""The loaded parts of a system. Each makes a ranked list of translations for every sentence."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from moses_bridge.core.features import Weights
from moses_bridge.core.scoring import Scorer, Seen, feature_names
from moses_bridge.core.words import Words
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.builtin.derivations import Derivation
from moses_bridge.decoding.builtin.source_text import TableTally
from moses_bridge.decoding.choice import DecoderChoice, open_decoder
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.markup import GivenTranslation
from moses_bridge.formats.nbest.nbest_lines import Hypothesis
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import WorkFolder
from moses_bridge.scoring.rerank import Reranker, score_translations
from moses_bridge.text.glossary import holds_terms
from moses_bridge.text.text_pipeline import SourceSentence
from phrase_scorer.inference.neural_search import SentenceSearch
from phrase_scorer.translators.pooling import Pooling, pooled_beams

Lists = list[list[Hypothesis]]


class Request(NamedTuple):
    """A sentence, and the glossary's translations for parts of it."""

    sentence: SourceSentence
    terms: Sequence[GivenTranslation] = ()

    @property
    def words(self) -> Words:
        return self.sentence.words


class Lister(Protocol):
    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        """Each sentence's translations, best first. Only the first `size` are wanted."""


@dataclass(frozen=True)
class BuiltinLister:
    decoder: BuiltinDecoder
    weights: Weights
    tally: TableTally = field(default_factory=TableTally)

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        return [self.decoder.hypotheses(self.derive(request, size)) for request in requests]

    def derive(self, request: Request, size: int) -> list[Derivation]:
        found = self.decoder.derive(request.words, self.weights, size, request.terms)
        unknown = found[0].unknown_words if found else []
        self.tally.add(Seen(len(request.words), len(unknown), Counter(unknown)))
        return found


@dataclass(frozen=True)
class MosesLister:
    """Starts Moses for every call, so it suits only whole files."""

    ini: MosesIni
    weights: Weights
    choice: DecoderChoice
    options: ReadOptions

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        sentences = [request.words for request in requests]
        with tempfile.TemporaryDirectory() as folder:
            work = WorkFolder(Path(folder), None)
            decoder = open_decoder(self.ini, sentences, work, self.choice, self.options)
            return list(map(list, decoder.decode(sentences, self.weights, size)))


@dataclass(frozen=True)
class BeamLister:
    search: SentenceSearch
    name: str

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        beams = self.search.translate([request.words for request in requests])
        return [[translation.as_hypothesis(0) for translation in beam] for beam in beams]


@dataclass(frozen=True)
class MergedBeamsLister:
    beams: Sequence[BeamLister]

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        searched = zip(*(beam.lists(requests, size) for beam in self.beams), strict=True)
        return list(map(pooled_beams, searched))


@dataclass(frozen=True)
class Rescorer:
    """Adds features to lists and, with a `reranker`, sorts them again."""

    scorers: Sequence[Scorer]
    reranker: Reranker | None

    def rescored(self, requests: Sequence[Request], lists: Lists) -> Lists:
        texts = [[hypothesis.words for hypothesis in group] for group in lists]
        scores = score_translations(self.scorers, [request.words for request in requests], texts)
        results: Lists = [[] for _ in lists]
        for result, group, added in zip(results, lists, scores, strict=True):
            if not group:
                continue
            layout = group[0].layout.extended(feature_names(self.scorers))
            totals = [hypothesis.total for hypothesis in group]
            if self.reranker:
                totals = self.reranker.new_totals(group, added).tolist()
            for hypothesis, row, total in zip(group, added.tolist(), totals, strict=True):
                dense = (*hypothesis.dense, *row)
                result.append(hypothesis._replace(layout=layout, dense=dense, total=total))
            result.sort(key=lambda hypothesis: -hypothesis.total)
        return results


@dataclass(frozen=True)
class RescoredLister:
    decoder: Lister  # or the merged beams of a pure neural system
    depth: int
    rescorer: Rescorer

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        return self.rescorer.rescored(requests, self.decoder.lists(requests, self.depth))


@dataclass(frozen=True)
class HybridLister:
    """Chooses among the best of the rescored list and the beams' translations."""

    rescoring: RescoredLister
    pooling: Pooling
    beams: Sequence[BeamLister]
    chooser: Rescorer
    pretrained: Sequence[BeamLister] = ()

    def lists(self, requests: Sequence[Request], size: int) -> Lists:
        decoded = self.rescoring.decoder.lists(requests, self.rescoring.depth)
        rescored = self.rescoring.rescorer.rescored(requests, decoded)
        searched = zip(*(beam.lists(requests, size) for beam in beams_of(self)), strict=True)
        pools, ours = [], len(self.beams)
        for request, own, best, beams in zip(requests, decoded, rescored, searched, strict=True):
            pool = self.pooling.pooled(own, best, beams[:ours], beams[ours:])
            pools.append([each for each in pool if holds_terms(each.words, request.terms)])
        return self.chooser.rescored(requests, pools)


def beams_of(lister: Lister) -> Sequence[BeamLister]:
    if isinstance(lister, HybridLister):
        return [*lister.beams, *lister.pretrained]
    if isinstance(first := first_pass(lister), MergedBeamsLister):
        return first.beams
    return [lister] if isinstance(lister, BeamLister) else []


def first_pass(lister: Lister) -> Lister:
    """The system's decoder or, if it has none, its beam or beams."""
    lister = lister.rescoring if isinstance(lister, HybridLister) else lister
    return lister.decoder if isinstance(lister, RescoredLister) else lister


def deciding(lister: Lister) -> Lister:
    """The least part of a system that has the same winners.

    Where tuning left all of the pool's weights at 0, the rescored list's order stands.
    """
    if isinstance(lister, HybridLister) and (reranker := lister.chooser.reranker):
        has_weights = any(map(any, (reranker.printed or {}).values()))
        return lister if has_weights else lister.rescoring
    return lister
