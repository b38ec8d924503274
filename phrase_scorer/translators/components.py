"""Loading the components that a `SystemSpec` names, each once, and joining them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.features import FeatureLayout, Weights
from moses_bridge.core.scoring import Scorer
from moses_bridge.decoding.builtin.decoder import BuiltinDecoder
from moses_bridge.decoding.choice import DecoderChoice
from moses_bridge.decoding.flags import absorb_model_flags
from moses_bridge.formats.ini.ini_paths import first_language_model
from moses_bridge.formats.ini.ini_weights import list_weights
from moses_bridge.formats.nbest.nbest_totals import Totals
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.lm.ngram_scorer import LanguageModelScorer, SharedModelScorer
from moses_bridge.scoring.rerank import Reranker
from moses_bridge.sharding.placement import Resources
from moses_bridge.text.text_pipeline import TextPipeline
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.scorers.loader import SCORER_KINDS, ScorerOptions, ScorerRequest
from phrase_scorer.translators.candidate_source import CandidateSource
from phrase_scorer.translators.copied_words import WordTranslator
from phrase_scorer.translators.finalists import Finalists
from phrase_scorer.translators.learned_phrases import LearnedPhrases
from phrase_scorer.translators.pooling import PhraseBasedPart, PoolSource
from phrase_scorer.translators.reranking import RankedSource, ScoredSource
from phrase_scorer.translators.searches import BeamSource, DecoderSource, MosesSource
from phrase_scorer.translators.system_spec import (
    DecoderSpec,
    RerankingSpec,
    SystemSpec,
    stage_name,
)

if TYPE_CHECKING:
    from phrase_scorer.pretrained.natural_text import Style
    from phrase_scorer.scorers.any_model import Model

NGRAMS, UNKNOWN_COUNT = "Ngram0", "UnknownCount0"
_WORD_BEAM = 3


class ComponentLoader:
    """Imports torch only when it loads a network.

    `index` is the decoder's: by default it uses indexes but writes none. `styles` are for a
    pretrained model to imitate.
    """

    def __init__(
        self,
        device: str = "cpu",
        search: SearchOptions | None = None,
        index: str = "existing",
        styles: "tuple[Style, Style] | None" = None,
    ) -> None:
        if device != "cpu":
            from phrase_scorer.compute.devices import find_device

            find_device(device)
        self.device, self._index, self._styles = device, index, styles
        self.search = search or SearchOptions()
        self._models: dict[tuple[Path, ...], Model] = {}
        self._decoders: dict[str, BuiltinDecoder] = {}

    def source(self, spec: SystemSpec, inputs: Sequence[CandidateSource] = ()) -> CandidateSource:
        """The system's last step, over `inputs`, which stand for those of `spec.inputs()`."""
        inputs = inputs or [self.source(part) for part in spec.inputs()]
        if spec.reranking and spec.reranking.weights:
            return RankedSource(inputs[0], self._reranker(spec))
        if spec.pool:
            return self._pool_source(spec, inputs, self._scorers(spec.pool, spec))
        if spec.rescoring and spec.decoder:
            scorers = self._scorers(spec.rescoring, spec)
            return ScoredSource(inputs[0], spec.decoder.depth, scorers)
        if spec.decoder:
            return self._decoder(spec.decoder)
        return self._beam(spec.beams[0], spec.beam, bool(spec.fast))

    def pipeline(self, spec: SystemSpec) -> TextPipeline:
        if spec.pipeline or spec.decoder:
            return TextPipeline.read(spec.pipeline)
        return self.model(*spec.beams[0]).translating_pipeline

    def learned_phrases(self, spec: SystemSpec) -> LearnedPhrases | None:
        """None for a system without the built-in decoder, which alone can take them."""
        if not spec.decoder or spec.decoder.moses:
            return None
        decoder = DecoderSource(self._builtin(spec.decoder), self._decoder_weights(spec.decoder))
        return LearnedPhrases(self.pipeline(spec), decoder)

    def model(self, *members: Path) -> "Model":
        from phrase_scorer.scorers.any_model import open_models

        if members not in self._models:
            self._models[members] = open_models(members, self.device, self._styles)
        return self._models[members]

    def _pool_source(
        self, spec: SystemSpec, inputs: Sequence[CandidateSource], scorers: Sequence[Scorer]
    ) -> PoolSource:
        phrase_based, beams = None, inputs
        if spec.decoder:
            scored, *beams = inputs
            reranker = self._reranker(spec.without_pool())
            words = None
            if spec.word_translator:
                decoder = None if spec.decoder.moses else self._decoder(spec.decoder)
                network = self._beam(spec.word_translator, _WORD_BEAM, bool(spec.fast))
                words = WordTranslator(network, decoder)
            phrase_based = PhraseBasedPart(scored, reranker, spec.candidates, words)
            if isinstance(scored, ScoredSource):  # and not lists that were stored
                phrase_based = replace(
                    phrase_based,
                    decoder=scored.unscored(),
                    scorers=scored.scorers,
                    finalists=_finalists(spec, reranker),
                )
        count = len(beams) - len(spec.pretrained)
        return PoolSource(phrase_based, beams[:count], beams[count:], spec.beam, scorers)

    def _reranker(self, spec: SystemSpec) -> Reranker:
        assert spec.reranking and spec.reranking.weights
        weights = read_weights(spec.reranking.weights)
        if spec.reranking.averaged:
            weights = weights.updated({spec.reranking.averaged: [1]})
        # With the decoder's weights known, whatever else a total holds is the hidden term.
        earlier = self._decoder_weights(spec.decoder) if spec.decoder and not spec.pool else {}
        return Reranker.weighing(Totals(Weights(earlier), step=0.0), [], weights)

    def _decoder(self, spec: DecoderSpec) -> CandidateSource:
        weights = self._decoder_weights(spec)
        if not spec.moses:
            return DecoderSource(self._builtin(spec).load(), weights)
        ini, flags = absorb_model_flags(spec.read_ini(), spec.flags)
        return MosesSource(ini, weights, DecoderChoice(spec.moses, flags), spec.reading)

    def _decoder_weights(self, spec: DecoderSpec) -> Weights:
        """For the features that the decoder prints."""
        ini, _ = absorb_model_flags(spec.read_ini(), spec.flags)
        layout = FeatureLayout() if spec.moses else self._builtin(spec).layout
        return list_weights(ini, layout).updated(read_weights(spec.weights) if spec.weights else {})

    def _builtin(self, spec: DecoderSpec) -> BuiltinDecoder:
        """Its models are not yet loaded."""
        if (key := repr(spec)) not in self._decoders:
            ini, flags = absorb_model_flags(spec.read_ini(), spec.flags)
            reading = spec.reading
            self._decoders[key] = BuiltinDecoder(
                ini,
                flags=flags,
                encoding=reading.encoding,
                max_words=reading.max_words,
                index=self._index,
            )
        return self._decoders[key]

    def _beam(self, members: Sequence[Path], size: int, fast: bool) -> BeamSource:
        search = self.model(*members).search(replace(self.search, size=size), fast)
        name = " with ".join(stage_name(member).removeprefix("model.") for member in members)
        return BeamSource(search, name)

    def _scorers(self, spec: RerankingSpec, system: SystemSpec) -> list[Scorer]:
        """In the order of the lists on which the weights were tuned."""
        resources, decoder = Resources(device=self.device), system.decoder
        options = ScorerOptions(resources, fast=bool(system.fast), own_candidates=True)
        networks, others = [], []
        for feature in spec.features:
            check_choice("kind of feature", feature.kind, SCORER_KINDS)
            if feature.kind == "model" and feature.path:
                networks.append(self.model(feature.path).scorer(feature.name, options))
            else:
                request = ScorerRequest(feature.kind, feature.name, feature.path or "")
                others.append(request.load(options))
        ngrams = self._ngram_scorers(decoder) if decoder and spec.ngrams else []
        counters = [networks[0].unknown_counter(UNKNOWN_COUNT)] if spec.unknown_count else []
        return [*networks, *ngrams, *others, *counters]

    def _ngram_scorers(self, spec: DecoderSpec) -> list[Scorer]:
        """The decoder's first n-gram model, if it has one. A loaded decoder shares its copy."""
        if not (path := first_language_model(spec.read_ini())):
            return []
        if not spec.moses and self._builtin(spec).is_loaded:
            return [SharedModelScorer(self._builtin(spec).language_model(path), path, NGRAMS)]
        return [LanguageModelScorer(path, NGRAMS, encoding=spec.encoding)]


def _finalists(spec: SystemSpec, reranker: Reranker) -> Finalists | None:
    if not (spec.finalists and spec.rescoring and (weights := reranker.printed)):
        return None
    networks = (feature.name for feature in spec.rescoring.features if feature.kind == "model")
    return Finalists(spec.finalists, sum(weights[name][0] for name in networks if name in weights))
