"""Joining a user's own Moses system and models, with weights tuned on a development set."""

import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from moses_bridge.core.arguments import check_choice
from moses_bridge.core.errors import InputError, StrPath
from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.formats.weights_file import write_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines
from moses_bridge.tuning.development_set import read_development_set
from moses_bridge.tuning.pool import HypothesisPool
from moses_bridge.tuning.tune_lists import tune_lists
from phrase_scorer.pretrained.copies import styles_of, write_copy
from phrase_scorer.pretrained.naming import is_pretrained
from phrase_scorer.scorers.loader import ScorerRequest
from phrase_scorer.translators.components import NGRAMS, ComponentLoader
from phrase_scorer.translators.pool_tuning import tune_pool
from phrase_scorer.translators.pooling import POOL_FEATURES
from phrase_scorer.translators.system_spec import FeatureSpec, RerankingSpec, SystemSpec
from phrase_scorer.translators.translator import Translator

log = logging.getLogger(__name__)


class DevelopmentSet(NamedTuple):
    source: StrPath
    references: Sequence[StrPath]
    reading: ReadOptions


class OwnSystem:
    """Every model rescores the decoder's lists. Those that translate also add their beams."""

    def __init__(
        self,
        smt: SystemSpec,
        models: Sequence[ScorerRequest],
        dev: DevelopmentSet,
        loader: ComponentLoader,
        scratch: Path,
    ) -> None:
        self._smt, self._dev, self._loader, self._scratch = smt, dev, loader, scratch
        self._pipeline = loader.pipeline(smt)
        own = smt.decoder.read_ini().features if smt.decoder else ()
        taken = {*POOL_FEATURES, NGRAMS, *(each.name for each in own)}
        for request in models:
            if request.name in taken:
                cause = f"the system already has a feature named {request.name}"
                raise InputError(cause, request.path, cure="Give another, as in --model NAME=DIR.")
            taken.add(request.name)
        _, self._references = read_development_set(
            dev.source, dev.references, self._pipeline, dev.reading
        )
        paths = list(map(self._located, models))
        self._features = [
            FeatureSpec("model", m.name, p) for m, p in zip(models, paths, strict=True)
        ]
        self._beams = list(filter(self._translates, paths))

    def tuned(
        self, system: str | None, seed: int, threads: int | None
    ) -> tuple[SystemSpec, dict[str, str]]:
        """The blueprint of `system`, by default the best on dev, and the facts for its card."""
        known = ["smt", "rescored", *(["hybrid"] if self._beams else [])]
        check_choice("system", system or "smt", known)
        options, scratch = self._dev.reading, self._scratch
        nbest = scratch / "dev.nbest.gz"

        def write_lists(spec: SystemSpec) -> None:
            translator = Translator(spec, self._loader, options)
            translator.translate_file(
                self._dev.source, nbest, nbest=MOST_TRANSLATIONS, threads=threads
            )

        smt, rescoring = self._smt, RerankingSpec(features=self._features)
        write_lists(replace(smt, rescoring=rescoring))
        weights = scratch / "rescoring.weights"
        tuned = tune_lists(
            nbest,
            self._write_references(scratch),
            output=weights,
            seed=seed,
            options=options,
            allow_no_choice=True,
        )
        rescored = replace(smt, system="rescored", rescoring=replace(rescoring, weights=weights))
        results = [(tuned.before, smt), (tuned.after, rescored)]
        if self._beams and system in (None, "hybrid"):
            choosing = RerankingSpec(features=self._features, ngrams=True)
            hybrid = replace(
                rescored,
                system="hybrid",
                beams=[[path] for path in self._beams if not is_pretrained(path)],
                pretrained=list(filter(is_pretrained, self._beams)) or UNSET,
                pool=choosing,
                rescored_score=True,
            )
            write_lists(hybrid)
            pool = HypothesisPool(self._references)
            pool.add(nbest, None, options)
            pretrained = [each.name for each in self._features if is_pretrained(each.path or "")]
            found = tune_pool(pool, "mira", seed, pretrained)
            write_weights(weights := scratch / "pool.weights", found.weights)
            results.append(
                (found.quality, replace(hybrid, pool=replace(choosing, weights=weights)))
            )
        log.info("Dev BLEU: " + ", ".join(f"{each.system} {bleu:.2f}" for bleu, each in results))
        wanted = (result for result in results if system in (None, result[1].system))
        bleu, spec = max(wanted, key=lambda result: round(result[0], 6))
        sentences = len(self._references.sentences)
        return spec, {"Development set": f"{sentences:,} sentences, BLEU {bleu:.2f}"}

    def _write_references(self, scratch: Path) -> list[Path]:
        """The references as the system's tokens."""
        files = [scratch / f"reference{n}" for n in range(len(self._dev.references))]
        for file, text in zip(files, zip(*self._references.sentences, strict=True), strict=True):
            write_lines(file, map(" ".join, text), self._dev.reading.output_encoding)
        return files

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
