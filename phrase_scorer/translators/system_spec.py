"""What a translation system is made of, as plain data that can be stored."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, Meta, UnsetType
from msgspec.structs import replace

from moses_bridge.decoding.builtin.switches import MOST_TRANSLATIONS
from moses_bridge.formats.ini.ini_paths import located_files
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.json_files import Config, paths_in
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.work_folder import visible_files
from phrase_scorer.models.recipes import MAX_BEAM

ListSize = Annotated[int, Meta(ge=1, le=MOST_TRANSLATIONS)]
BeamSize = Annotated[int, Meta(ge=1, le=MAX_BEAM)]


class DecoderSpec(Config, frozen=True, kw_only=True):
    ini: Path
    is_local: bool = True  # relative paths count from the ini's folder, not the working directory
    flags: list[str] = []
    weights: Path | None = None  # instead of the ini's
    depth: ListSize = 100  # of the lists that are rescored
    moses: Path | None = None  # the program, instead of the built-in decoder
    encoding: str = "utf-8"  # of the ini and its models, whatever that of the text

    @property
    def reading(self) -> ReadOptions:
        """The limit on a sentence's words is not for phrases."""
        return ReadOptions(self.encoding, max_words=1_000_000, warn=False)

    def read_ini(self) -> MosesIni:
        ini = MosesIni.read(self.ini, self.reading)
        return dataclasses.replace(ini, folder=self.ini.absolute().parent) if self.is_local else ini


class FeatureSpec(Config, frozen=True):
    """A scorer of a kind in `SCORER_KINDS`."""

    kind: str
    name: str
    path: Path | None = None


class RerankingSpec(Config, frozen=True, kw_only=True):
    """The features that are added to a list, and the weights by which it is then sorted."""

    features: list[FeatureSpec]
    weights: Path | None = None  # None until they are tuned: the list then keeps its order
    averaged: str | None = None  # a feature to give the weight 1: Sutskever's even average
    unknown_count: bool = False  # also count the words that the first model does not know
    ngrams: bool = False  # also score with the decoder's first n-gram model

    def without_unweighted(self) -> "RerankingSpec":
        if not self.weights or self.averaged or self.unknown_count:
            return self
        weighted = _weighted(self.weights)
        kept = [f for f in self.features if f.kind != "model" or f.name in weighted]
        return replace(self, features=kept)


def _weighted(weights: Path) -> set[str]:
    return {name for name, values in read_weights(weights).items() if any(values)}


class SystemSpec(Config, frozen=True, kw_only=True):
    """A system has a decoder, whose lists may be rescored; one beam; pooled beams; or all parts."""

    system: str
    languages: list[str] = []  # the source's and the target's, if known
    decoder: DecoderSpec | None = None
    rescoring: RerankingSpec | None = None
    beams: list[list[Path]] = []  # each is a model, or the members of an ensemble
    pretrained: list[Path] = []  # further beams, which tuning may leave out of the pool
    beam: BeamSize = 5
    pool: RerankingSpec | None = None
    candidates: ListSize = 10  # how many of the rescored list join the pool
    word_translator: list[Path] = []  # the model or ensemble for what the decoder copies
    pipeline: Path | None = None  # without one, a model's own, or else the text is tokens
    training_pairs: Path | UnsetType = UNSET  # for exact matches, in the format of corrections
    fast: bool | UnsetType = UNSET  # whether networks multiply small integers, where they can
    finalists: ListSize | UnsetType = UNSET  # how many of the decoder's list a hybrid rescores

    def __post_init__(self) -> None:
        if self.decoder and self.pool:
            is_complete = bool(self.rescoring and (self.beams or self.pretrained))
        elif self.decoder:
            is_complete = not (self.beams or self.pretrained)
        else:
            can_choose = self.pool or len(self.beams) == 1
            is_complete = bool(self.beams and can_choose and not self.rescoring)
        if not is_complete:
            raise ValueError("these parts do not make a system")

    @property
    def reranking(self) -> RerankingSpec | None:
        """The step that makes the final order, unless the decoder or the beam does."""
        return self.pool or self.rescoring

    @property
    def is_one_beam(self) -> bool:
        return not (self.decoder or self.pool)

    def with_weights(self, weights: Path | None) -> "SystemSpec":
        """The system with other weights for its `reranking`. Those for None are tuned on."""
        if self.pool:
            return replace(self, pool=replace(self.pool, weights=weights))
        assert self.rescoring
        return replace(self, rescoring=replace(self.rescoring, weights=weights))

    def without_pool(self) -> "SystemSpec":
        """The rescored phrase-based system within a hybrid."""
        return replace(self, pool=None, beams=[], pretrained=[], word_translator=[])

    def without_training_pairs(self) -> "SystemSpec":
        return replace(self, training_pairs=UNSET)

    def without_unweighted(self) -> "SystemSpec":
        """The system without what has no weight, which gives the same best translations.

        If that is all of the pool's features, the rescored list decides.
        """
        pool, rescoring = self.pool, self.rescoring and self.rescoring.without_unweighted()
        if self.decoder and pool and pool.weights and not _weighted(pool.weights):
            return replace(self.without_pool(), rescoring=rescoring)
        return replace(self, pool=pool and pool.without_unweighted(), rescoring=rescoring)

    def inputs(self) -> list["SystemSpec"]:
        """The simpler systems whose lists this one's last step works on."""
        if self.reranking and self.reranking.weights:
            return [self.with_weights(None)]
        if self.pool:
            ensembles = [*self.beams, *([model] for model in self.pretrained)]
            beams = [
                SystemSpec(system="neural", beams=[members], beam=self.beam, fast=self.fast)
                for members in ensembles
            ]
            return [self.without_pool().with_weights(None), *beams] if self.decoder else beams
        return [replace(self, rescoring=None)] if self.rescoring else []

    def files(self) -> list[Path]:
        """Every file that the system loads."""
        models = located_files(self.decoder.read_ini()) if self.decoder else []
        return [*models, *(file for path in paths_in(self) for file in visible_files(path))]

    def to_json(self, spell: Callable[[Path], str]) -> dict[str, Any]:
        return msgspec.to_builtins(self, enc_hook=spell)

    @staticmethod
    def from_json(values: object, locate: Callable[[str], Path]) -> "SystemSpec":
        return msgspec.convert(values, SystemSpec, dec_hook=lambda _, text: locate(text))


def stage_name(path: Path) -> str:
    """A file's name, but for a stage's `model` or `weights` that of the stage: `model.cho`."""
    stage = path.parent.name
    if path.name == "model" and stage.startswith("model."):
        return stage
    return f"{stage}.weights" if path.name == "weights" and stage else path.name
