"""What a translation system is made of, as plain data that can be stored."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType

from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.io.json_files import Config, paths_in
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import visible_files
from phrase_scorer.models.recipes import MAX_BEAM

ListSize = Annotated[int, Meta(ge=1, le=MOST_TRANSLATIONS)]


class DecoderSpec(Config, frozen=True, kw_only=True):
    ini: Path
    is_local: bool = True  # relative paths count from the ini's folder, not the working directory
    flags: list[str] = []
    weights: Path | None = None  # instead of the ini's
    depth: ListSize = 100  # of the lists that are rescored
    moses: Path | None = None
    encoding: str = "utf-8"  # of the ini and its models, whatever that of the text

    @property
    def reading(self) -> ReadOptions:
        """The limit on a sentence's words is not for phrases."""
        return ReadOptions(self.encoding, max_words=1_000_000, warn=False)

    def read_ini(self) -> MosesIni:
        ini = MosesIni.read(self.ini, self.reading)
        return replace(ini, folder=self.ini.absolute().parent) if self.is_local else ini


class FeatureSpec(Config, frozen=True):
    """A scorer of a kind in `SCORER_KINDS`."""

    kind: str
    name: str
    path: Path | None = None


class RerankingSpec(Config, frozen=True, kw_only=True):
    features: list[FeatureSpec]
    weights: Path | None = None  # None adds the features but keeps the order, for tuning
    averaged: str | None = None  # a feature to give the weight 1: Sutskever's even average
    unknown_count: bool = False  # also count the words that the first model does not know
    ngrams: bool = False  # also score with the decoder's first n-gram model


class SystemSpec(Config, frozen=True, kw_only=True):
    """A system has a decoder, whose lists may be rescored; one beam; pooled beams; or all parts."""

    system: str
    languages: list[str] = []  # the source's and the target's, if known
    decoder: DecoderSpec | None = None
    rescoring: RerankingSpec | None = None
    beams: list[list[Path]] = []  # each is a model, or the members of an ensemble
    pretrained: list[Path] | UnsetType = UNSET  # further beams of a hybrid
    beam: Annotated[int, Meta(ge=1, le=MAX_BEAM)] = 5
    pool: RerankingSpec | None = None
    candidates: ListSize = 10  # how many of the rescored list join the pool
    rescored_score: bool | UnsetType = UNSET  # that list's scores are a feature of the pool
    pipeline: Path | UnsetType = UNSET  # without one, a model's own, or else the text is tokens

    def __post_init__(self) -> None:
        beams = self.beams or self.pretrained
        is_hybrid = self.decoder and self.rescoring and beams and self.pool
        can_choose = self.beams and (self.pool or len(self.beams) == 1)
        is_neural = can_choose and not (self.decoder or self.rescoring)
        if not (is_hybrid or is_neural or (self.decoder and not (beams or self.pool))):
            raise ValueError("these parts do not make a system")


def stage_name(path: Path) -> str:
    """A file's name, but for a stage's `model` or `weights` that of the stage: `model.cho`."""
    stage = path.parent.name
    if path.name == "model" and stage.startswith("model."):
        return stage
    return f"{stage}.weights" if path.name == "weights" and stage else path.name


def spelled(spec: SystemSpec, spelling: Callable[[Path], str]) -> dict[str, Any]:
    """The blueprint as JSON values."""
    return msgspec.to_builtins(spec, enc_hook=spelling)


def files_of(spec: SystemSpec) -> list[Path]:
    """Every file that the system loads."""
    models = located_files(spec.decoder.read_ini()) if spec.decoder else []
    return [*models, *(file for path in paths_in(spec) for file in visible_files(path))]


def located(values: object, place: Callable[[str], Path]) -> SystemSpec:
    """The reverse of `spelled`."""
    return msgspec.convert(values, SystemSpec, dec_hook=lambda _, text: place(text))
