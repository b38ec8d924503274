"""Joining a user's own Moses system and models, with weights tuned on a development set."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.evaluation.objectives import FOR_BLEU
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.sharding.placement import Resources
from moses_bridge.tuning.development_set import read_development_set
from moses_bridge.tuning.optimiser import Optimiser
from phrase_scorer.pretrained.copies import styles_of, write_copy
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.scorers.loader import ScorerRequest
from phrase_scorer.shipping.trimming import DevelopmentText
from phrase_scorer.translators.components import NGRAMS, ComponentLoader
from phrase_scorer.translators.pooling import POOL_FEATURES
from phrase_scorer.translators.system_spec import FeatureSpec, RerankingSpec, SystemSpec
from phrase_scorer.translators.system_tuning import TunedReranking, tune_reranking
from phrase_scorer.translators.translator import Translator

log = logging.getLogger(__name__)


class OwnSystem:
    """Every model rescores the decoder's lists. Those that translate also add their beams."""

    def __init__(
        self,
        smt: SystemSpec,
        dev_texts: Sequence[StrPath],
        reading: ReadOptions,
        resources: Resources,
        seed: int,
        scratch: Path,
    ) -> None:
        """`dev_texts` are the source and its references."""
        self._smt, self._reading, self._seed, self._scratch = smt, reading, seed, scratch
        self._loader, self._threads = ComponentLoader(resources.device), resources.threads
        self._pipeline = self._loader.pipeline(smt)
        self._source, *references = dev_texts
        sentences, self._references = read_development_set(
            self._source, references, self._pipeline, reading
        )
        self.dev = DevelopmentText(sentences, self._references, FOR_BLEU)

    def joined(
        self, models: Sequence[ScorerRequest], system: str | None
    ) -> tuple[SystemSpec, dict[str, str]]:
        """The spec of `system`, by default the best on dev, and the facts for its card."""
        self._check_names(models)
        paths = list(map(self._located, models))
        features = [FeatureSpec("model", m.name, p) for m, p in zip(models, paths, strict=True)]
        beams = list(filter(self._translates, paths))
        check_choice("system", system or "smt", ["smt", "rescored", *(["hybrid"] if beams else [])])

        rescoring = RerankingSpec(features=features)
        rescored, tuned = self._tuned(replace(self._smt, system="rescored", rescoring=rescoring))
        results = [(self._smt, tuned.before), (rescored, tuned.after)]
        if beams and system in (None, "hybrid"):
            untuned = replace(
                rescored,
                system="hybrid",
                beams=[[path] for path in beams if not is_pretrained(path)],
                pretrained=list(filter(is_pretrained, beams)),
                pool=RerankingSpec(features=features, ngrams=True),
                word_translator=beams[:1],
            )
            hybrid, tuned = self._tuned(untuned)
            results.append((hybrid, tuned.after))
        log.info("Dev BLEU: " + ", ".join(f"{spec.system} {bleu:.2f}" for spec, bleu in results))
        wanted = [(spec, bleu) for spec, bleu in results if system in (None, spec.system)]
        spec, bleu = max(wanted, key=lambda result: round(result[1], 6))
        sentences = len(self._references.sentences)
        return spec, {"Development set": f"{sentences:,} sentences, BLEU {bleu:.2f}"}

    def _tuned(self, spec: SystemSpec) -> tuple[SystemSpec, TunedReranking]:
        nbest = self._scratch / "dev.nbest.gz"
        translator = Translator(spec, self._loader, self._reading)
        translator.translate_file(
            self._source, nbest, nbest=MOST_TRANSLATIONS, threads=self._threads
        )
        tuned = tune_reranking(
            spec,
            nbest,
            self._references,
            FOR_BLEU,
            Optimiser(),
            self._seed,
            self._reading.output_encoding,
        )
        weights = self._scratch / ("pool.weights" if spec.pool else "rescoring.weights")
        write_weights(weights, tuned.weights)
        return spec.with_weights(weights), tuned

    def _check_names(self, models: Sequence[ScorerRequest]) -> None:
        features = self._smt.decoder.read_ini().features if self._smt.decoder else ()
        taken = {*POOL_FEATURES, NGRAMS, *(feature.name for feature in features)}
        for model in models:
            if model.name in taken:
                cause = f"the system already has a feature named {model.name}"
                raise InputError(cause, model.path, cure="Give another, as in --model NAME=DIR.")
            taken.add(model.name)

    def _located(self, model: ScorerRequest) -> Path:
        """A pretrained model is copied, and learns the system's style from the references."""
        if not is_pretrained(model.path):
            return Path(model.path)
        styles = styles_of(self._pipeline, chain.from_iterable(self._references.sentences))
        return write_copy(model.path, self._scratch / f"model.{model.name}" / "model", styles)

    def _translates(self, folder: Path) -> bool:
        model = self._loader.model(folder)
        self._pipeline.check_model(model.system_pipeline, folder)
        return not (model.is_inverse or model.is_language_model)
