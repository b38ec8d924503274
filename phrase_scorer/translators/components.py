"""Loading the parts that a blueprint names, each once, and joining them."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.core.scoring import Scorer, feature_names
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.choice import DecoderChoice
from moses_bridge.decoding.flags import absorb_model_flags
from moses_bridge.formats.ini.ini_paths import first_language_model
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.nbest.nbest_totals import Totals
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.lm.ngram_scorer import LanguageModelScorer, SharedModelScorer
from moses_bridge.scoring.rerank import Reranker
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.compute.devices import find_device
from phrase_scorer.inference.neural_search import SearchOptions
from phrase_scorer.scorers.any_model import AnyModel, open_models, scorer_for, search_for
from phrase_scorer.scorers.loader import SCORER_KINDS, ScorerOptions, ScorerRequest
from phrase_scorer.scorers.model_scorer import ModelScorer
from phrase_scorer.translators.listers import (
    BeamLister,
    BuiltinLister,
    HybridLister,
    Lister,
    MergedBeamsLister,
    MosesLister,
    RescoredLister,
    Rescorer,
)
from phrase_scorer.translators.pooling import Pooling
from phrase_scorer.translators.system_spec import (
    DecoderSpec,
    FeatureSpec,
    RerankingSpec,
    SystemSpec,
    stage_name,
)

NGRAMS, UNKNOWN_COUNT = "Ngram0", "UnknownCount0"
_POOL_TOTALS = Totals(Weights(), math.inf)


class ComponentLoader:
    """Makes listers. `index` is the decoder's: by default it uses indexes but writes none."""

    def __init__(self, device: str, index: str = "existing") -> None:
        find_device(device)
        self._device, self._index = device, index
        self._ensemble = cache(self._load_ensemble)
        self._builtin = cache(self._load_decoder)

    def model(self, *members: Path) -> AnyModel:
        return self._ensemble(members)

    def pipeline(self, spec: SystemSpec) -> TextPipeline:
        if spec.pipeline or spec.decoder:
            return TextPipeline.read(spec.pipeline or None)
        return self.model(*spec.beams[0]).pipeline

    def lister(self, spec: SystemSpec) -> Lister:
        beams = [self._beam(members, spec.beam) for members in spec.beams]
        if not (part := spec.decoder):
            if not spec.pool:
                return beams[0]
            chooser = self._rescorer(spec.pool, _POOL_TOTALS)
            return RescoredLister(MergedBeamsLister(beams), spec.beam, chooser)
        decoder, weights = self._decoder(part)
        if not spec.rescoring:
            return decoder
        ngrams = partial(self._ngram_scorers, decoder, part)
        # With the decoder's weights known, whatever else a total holds is the hidden term.
        rescorer = self._rescorer(spec.rescoring, Totals(weights, step=0.0), ngrams)
        rescoring = RescoredLister(decoder, part.depth, rescorer)
        if not spec.pool:
            return rescoring
        chooser = self._rescorer(spec.pool, _POOL_TOTALS, ngrams)
        pretrained = [self._beam([path], spec.beam) for path in spec.pretrained or ()]
        pooling = Pooling(spec.candidates, spec.rescored_score is True)
        return HybridLister(rescoring, pooling, beams, chooser, pretrained)

    def _decoder(self, part: DecoderSpec) -> tuple[Lister, Weights]:
        """The decoder, and its weights for the features that it prints."""
        tuned = read_weights(part.weights) if part.weights else Weights()
        ini, flags = absorb_model_flags(part.read_ini(), part.flags)
        if part.moses:
            choice = DecoderChoice(part.moses, flags)
            stated = list_weights(ini, FeatureLayout())
            lister = MosesLister(ini, tuned, choice, part.reading)
            return lister, stated.updated(tuned)
        decoder = self._builtin(ini, tuple(flags), part.reading)
        weights = list_weights(ini, decoder.layout).updated(tuned)
        return BuiltinLister(decoder, weights), weights

    def _beam(self, members: Sequence[Path], size: int) -> BeamLister:
        search = search_for(self.model(*members), members[0], SearchOptions(size))
        name = " with ".join(stage_name(member).removeprefix("model.") for member in members)
        return BeamLister(search, name)

    def _rescorer(
        self, part: RerankingSpec, totals: Totals, ngrams: Callable[[], list[Scorer]] = list
    ) -> Rescorer:
        # The order is that of the lists on which the weights were tuned.
        scorers = [self._scorer(each) for each in part.features if each.kind == "model"]
        scorers += ngrams() if part.ngrams else []
        scorers += [self._scorer(each) for each in part.features if each.kind != "model"]
        if part.unknown_count and isinstance(scorers[0], ModelScorer):
            scorers.append(scorers[0].unknown_counter(UNKNOWN_COUNT))
        if not part.weights:
            return Rescorer(scorers, None)
        weights = read_weights(part.weights)
        weights = weights.updated({part.averaged: [1]} if part.averaged else {})
        return Rescorer(scorers, Reranker.weighing(totals, feature_names(scorers), weights))

    def _scorer(self, part: FeatureSpec) -> Scorer:
        check_choice("kind of feature", part.kind, SCORER_KINDS)
        options = ScorerOptions(Resources(device=self._device), own_candidates=True)
        if part.kind == "model" and part.path:
            return scorer_for(self.model(part.path), part.name, part.path, options)
        return ScorerRequest(part.kind, part.name, part.path or "").load(options)

    def _ngram_scorers(self, decoder: Lister, system: DecoderSpec) -> list[Scorer]:
        """The decoder's first n-gram model, if it has one."""
        if not (path := first_language_model(system.read_ini())):
            return []
        if isinstance(decoder, BuiltinLister):
            return [SharedModelScorer(decoder.decoder.language_model(path), path, NGRAMS)]
        return [LanguageModelScorer(path, NGRAMS, system.reading)]

    def _load_ensemble(self, members: tuple[Path, ...]) -> AnyModel:
        return open_models(members, self._device)

    def _load_decoder(
        self, ini: MosesIni, flags: tuple[str, ...], options: ReadOptions
    ) -> BuiltinDecoder:
        return BuiltinDecoder(ini, flags=flags, options=options, index=self._index).load()
