"""The `SystemSpec` of each of an experiment's systems, in terms of what its stages have made."""

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from moses_bridge.building.system_writer import extra_model_name
from phrase_scorer.experiment.model_roles import RESCORED_BEAMS, ModelRoles
from phrase_scorer.experiment.settings import Experiment, label_of
from phrase_scorer.experiment.steps.stage_files import INI, MODEL, PAIRS, WEIGHTS
from phrase_scorer.translators.system_spec import (
    DecoderSpec,
    FeatureSpec,
    RerankingSpec,
    SystemSpec,
)

CORPUS, SYSTEM, MEMORY = "corpus", "system", "memory"
TEACHING, DISTILLING = "teach", "distill"
IN_CONTEXT, DISTILLED = "smt+context", "smt+distilled"
_COLUMN_LIST_SIZE = 100


def has_column(system: str) -> bool:
    """The experiment scores only the part of such a system's table that its own texts use."""
    return system.startswith("smt+") and system != DISTILLED


class SystemSpecs:
    """The systems translate tokens. `output` gives the path of a stage's file."""

    def __init__(
        self, settings: Experiment, output: Callable[[str, str], Path], moses: Path | None = None
    ) -> None:
        self._settings, self._output, self._moses = settings, output, moses

    @cached_property
    def roles(self) -> ModelRoles:
        """Finding them imports torch, which `smt` does without."""
        return ModelRoles(self._settings)

    def of(self, system: str) -> SystemSpec:
        """For a system with a column, the ini still lacks it."""
        if system in ("smt", DISTILLED, "rescored", "rescored-average") or has_column(system):
            return self._phrase_based(system)
        settings, roles = self._settings, self.roles
        if system in roles.neural_systems:
            return SystemSpec(
                system=system, beams=[self._members(system)], beam=settings.hybrid.beam
            )
        if system == RESCORED_BEAMS:
            return SystemSpec(
                system=system,
                beams=list(map(self._members, roles.rescored_beams)),
                beam=settings.hybrid.beam,
                pool=RerankingSpec(
                    features=self._features(settings.models), weights=self.weights(system)
                ),
            )
        features = [*self._features(settings.networks), *self._further_features()]
        by_word = settings.hybrid.translate_copied and settings.units == "words"
        return replace(
            self._phrase_based("rescored"),
            system=system,
            beams=list(map(self._members, roles.proposers)),
            pretrained=list(map(self.model, roles.pretrained)),
            beam=settings.hybrid.beam,
            pool=RerankingSpec(features=features, weights=self.weights(system), ngrams=True),
            candidates=settings.hybrid.candidates,
            word_translator=self._members(roles.rescored_beams[0]) if by_word else [],
        )

    def model(self, name: str) -> Path:
        return self._output(f"model.{name}", MODEL)

    def weights(self, system: str) -> Path:
        return self._output(f"tune.{system}", WEIGHTS)

    def _phrase_based(self, system: str) -> SystemSpec:
        given = self._settings.phrase_based
        tuned = "smt+rnn" if has_column(system) else DISTILLED if system == DISTILLED else "smt"
        decoder = DecoderSpec(
            ini=self._output(DISTILLING if system == DISTILLED else SYSTEM, INI),
            flags=given.decoder_flags,
            weights=self.weights(tuned),
            depth=min(given.nbest, _COLUMN_LIST_SIZE) if has_column(system) else given.nbest,
            moses=self._moses,
        )
        languages, rescoring = self._settings.languages, self._rescoring(system)
        return SystemSpec(system=system, languages=languages, decoder=decoder, rescoring=rescoring)

    def _rescoring(self, system: str) -> RerankingSpec | None:
        if system == "rescored":
            features = self._features([self.roles.lead])
            return RerankingSpec(features=features, weights=self.weights(system))
        if system == "rescored-average":
            [lead] = self._features([self.roles.lead])
            return RerankingSpec(features=[lead], weights=self.weights("smt"), averaged=lead.name)
        if system.startswith("smt+rnn+cslm") and self.roles.language_model:
            features = self._features([self.roles.language_model])
            return RerankingSpec(
                features=features, weights=self.weights(system), unknown_count=True
            )
        return None

    def _members(self, system: str) -> list[Path]:
        return list(map(self.model, self.roles.neural_systems[system]))

    def _features(self, models: Iterable[str]) -> list[FeatureSpec]:
        return [FeatureSpec("model", label_of(name), self.model(name)) for name in models]

    def _further_features(self) -> list[FeatureSpec]:
        """The hybrid's features besides its networks and the first language model."""
        features = [
            FeatureSpec(kind, name, Path(path) if path else None)
            for kind, name, path in self._settings.further_features()
        ]
        for number, label in enumerate(self._settings.extra_labels, 1):
            features.append(
                FeatureSpec("lm", label, self._output(SYSTEM, extra_model_name(number)))
            )
        if self._settings.hybrid.memory:
            features.append(FeatureSpec("memory", "Memory0", self._output(MEMORY, PAIRS)))
        return features
