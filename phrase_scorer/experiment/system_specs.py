"""The blueprints of an experiment's systems, in terms of what its stages have made."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from moses_bridge.building.build_system import extra_model_name
from moses_bridge.text.text_pipeline import PIPELINE
from phrase_scorer.experiment.model_roles import RESCORED_BEAMS, ModelRoles
from phrase_scorer.experiment.settings import Experiment, label_of
from phrase_scorer.experiment.steps.stage_files import INI, MODEL, PAIRS, WEIGHTS
from phrase_scorer.scorers.loader import ScorerRequest
from phrase_scorer.translators.system_spec import (
    DecoderSpec,
    FeatureSpec,
    RerankingSpec,
    SystemSpec,
)

CORPUS, SYSTEM, MEMORY = "corpus", "system", "memory"
COLUMN_LIST_SIZE = 100


def has_column(system: str) -> bool:
    """The experiment scores only the part of such a system's table that its own texts use."""
    return system.startswith("smt+")


class SystemSpecs:
    """`output` gives the path of a stage's file."""

    def __init__(self, settings: Experiment, output: Callable[[str, str], Path]) -> None:
        self._settings, self._output, self._roles = settings, output, ModelRoles(settings)

    def of(self, system: str, moses: Path | None = None) -> SystemSpec:
        """For `smt+rnn` and the systems built on it, the ini still lacks the column."""
        settings, roles = self._settings, self._roles
        pipeline = UNSET if settings.kind == "tokens" else self._output(CORPUS, PIPELINE)
        if system in roles.neural_systems:
            beams, beam = [self._members(system)], settings.hybrid.beam
            return SystemSpec(system=system, beams=beams, beam=beam, pipeline=pipeline)
        if system == RESCORED_BEAMS:
            beams, beam = list(map(self._members, roles.rescored_beams)), settings.hybrid.beam
            pool = RerankingSpec(
                features=self._features(settings.models), weights=self._weights(system)
            )
            return SystemSpec(system=system, beams=beams, beam=beam, pool=pool, pipeline=pipeline)
        given = settings.phrase_based
        decoder = DecoderSpec(
            ini=self._output(SYSTEM, INI),
            flags=given.decoder_flags,
            weights=self._weights("smt+rnn" if has_column(system) else "smt"),
            depth=min(given.nbest, COLUMN_LIST_SIZE) if has_column(system) else given.nbest,
            moses=moses,
        )
        spec = SystemSpec(
            system=system,
            languages=settings.languages,
            decoder=decoder,
            rescoring=self._rescoring(system),
            pipeline=pipeline,
        )
        if system != "hybrid":
            return spec
        further = (FeatureSpec(k, n, Path(p) if p else None) for k, n, p in self.further_features())
        features = [*self._features(settings.networks), *further]
        return replace(
            spec,
            beams=list(map(self._members, roles.proposers)),
            pretrained=list(map(self.model, roles.pretrained)) or UNSET,
            beam=settings.hybrid.beam,
            pool=RerankingSpec(features=features, weights=self._weights(system), ngrams=True),
            candidates=settings.hybrid.candidates,
            rescored_score=settings.hybrid.rescored_score,
        )

    def further_features(self) -> list[ScorerRequest]:
        """The hybrid's features besides its networks and the first language model."""
        extra = (
            ScorerRequest("lm", label, self._output(SYSTEM, extra_model_name(number)))
            for number, label in enumerate(self._settings.extra_labels, 1)
        )
        requests = [*self._settings.further_features(), *extra]
        if self._settings.hybrid.memory:
            requests.append(ScorerRequest("memory", "Memory0", self._output(MEMORY, PAIRS)))
        return requests

    def model(self, name: str) -> Path:
        return self._output(f"model.{name}", MODEL)

    def _rescoring(self, system: str) -> RerankingSpec | None:
        lead, language_model = self._roles.lead, self._roles.language_model
        if system in ("rescored", "hybrid"):
            return RerankingSpec(features=self._features([lead]), weights=self._weights("rescored"))
        if system == "rescored-average":
            features, weights = self._features([lead]), self._weights("smt")
            return RerankingSpec(features=features, weights=weights, averaged=label_of(lead))
        if language_model and system.startswith("smt+rnn+cslm"):
            features, weights = self._features([language_model]), self._weights(system)
            return RerankingSpec(features=features, weights=weights, unknown_count=True)
        return None

    def _members(self, system: str) -> list[Path]:
        return list(map(self.model, self._roles.neural_systems[system]))

    def _features(self, models: Iterable[str]) -> list[FeatureSpec]:
        return [FeatureSpec("model", label_of(name), self.model(name)) for name in models]

    def _weights(self, system: str) -> Path:
        return self._output(f"tune.{system}", WEIGHTS)
