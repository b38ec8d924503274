"""Checking that the built-in decoder supports an ini, and ordering its features as Moses does.

Nothing here opens a model.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from moses_bridge.core.errors import USE_MOSES, InputError
from moses_bridge.core.features import LARGEST_NUMBER, FeatureLayout, Vector, Weights, is_sparse
from moses_bridge.formats.ini.ini_features import (
    COMMON_KEYS,
    DIRECTIONS,
    DISTORTION,
    KENLM,
    NGRAM_MODELS,
    ORIENTATION_SETS,
    OWN_KEYS,
    PENALTIES,
    REORDERING,
    TEXT_TABLE,
    Feature,
)
from moses_bridge.formats.ini.ini_paths import find_file, with_implied_gz
from moses_bridge.formats.ini.ini_weights import feature_weights, stated_weights
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch

_STATEFUL = (REORDERING, DISTORTION, KENLM)
_COMMON_KEYS = ("name", "num-features", *COMMON_KEYS)
_FACTOR_KEYS = ("input-factor", "output-factor", "factor")
_KEYS = OWN_KEYS | dict.fromkeys(PENALTIES, ())
_TYPE_PARTS = {"wbe", "phrase", "f", "fe", "allff", *ORIENTATION_SETS, *DIRECTIONS}


class System:
    """The features and weights of an ini. An unsupported ini raises `InputError`.

    `layout` and `weights` cover every column. `printed` marks the tuneable ones, which make up
    `printed_layout`.
    """

    def __init__(self, ini: MosesIni, overwrite: Switch | None = None) -> None:
        _check_supported(ini)
        self.ini = ini
        self.features = sorted(ini.features, key=lambda feature: _role(feature) not in _STATEFUL)
        sizes = [(feature, feature.size or 0) for feature in self.features]
        self.layout = FeatureLayout(tuple((feature.name, size) for feature, size in sizes))
        stated = stated_weights(ini, overwrite)
        for name in stated.keys() - self.layout.columns.keys():
            if name.partition("_")[0] in self.layout.columns:
                cause = f"names {name}, but the built-in decoder does not support sparse features"
                raise stated[name].origin.error(cause, USE_MOSES)
            raise stated[name].origin.error(f"names {name}, but there is no such feature")
        self.weights = np.array([w for f, size in sizes for w in feature_weights(f, size, stated)])
        self.printed = np.array([flag for f in self.features for flag in f.tuneable_columns])

    def of_kind(self, kind: str) -> list[Feature]:
        """The features of a kind. `KENLM` stands for any n-gram model."""
        return [feature for feature in self.features if _role(feature) == kind]

    def columns(self, kind: str) -> slice:
        """The columns of the first feature of this kind, or an empty slice if the ini has none."""
        features = self.of_kind(kind)
        return self.layout.columns[features[0].name] if features else slice(0, 0)

    @cached_property
    def printed_layout(self) -> FeatureLayout:
        sizes = ((name, int(self.printed[at].sum())) for name, at in self.layout.columns.items())
        return FeatureLayout(tuple((name, size) for name, size in sizes if size))

    def weights_with(self, printed: Weights) -> Vector:
        """The weights of all columns, after replacing those that `printed` names."""
        for name in printed.keys() - self.layout.columns.keys():
            if is_sparse(name) and self.ini.settings("weight-file"):
                continue  # no sparse feature has a value here, so that file changes nothing
            raise InputError(f"there is a weight for {name}, but no such feature", self.ini.path)
        current = Weights.from_vector(self.printed_layout, self.weights[self.printed])
        weights = self.weights.copy()
        weights[self.printed] = current.updated(printed).vector(self.printed_layout)
        if not (abs(weights) <= LARGEST_NUMBER).all():
            raise InputError("the weights must be finite")
        return weights

    def shown_weights(self) -> Iterator[str]:
        """The lines that `-show-weights` prints."""
        for name, columns in self.layout.columns.items():
            pairs = zip(self.weights[columns], self.printed[columns], strict=True)
            values = (f"{value:.6f}" if shown else "UNTUNEABLECOMPONENT" for value, shown in pairs)
            tuneable = self.printed[columns].any()
            yield f"{name}= {' '.join(values)}" if tuneable else f"{name} UNTUNEABLE"

    def path(self, feature: Feature) -> Path:
        """The text file of a feature's model."""
        file = find_file(self.ini, path := feature.required("path"), feature.line)
        if (file := with_implied_gz(file)).exists():
            return file
        raise feature.error(f"{path} is binarised", f"Give the text file. {USE_MOSES}")

    def model_paths(self) -> list[Path]:
        return [self.path(feature) for feature in self.features if has_model(feature)]


def has_model(feature: Feature) -> bool:
    """A reordering feature needs no table: every pair then has the default scores."""
    if feature.kind == REORDERING:
        return "path" in feature.arguments
    return feature.kind not in PENALTIES


def _role(feature: Feature) -> str:
    return KENLM if feature.kind in NGRAM_MODELS else feature.kind


def _check_supported(ini: MosesIni) -> None:
    if ini.is_old_format:
        cure = f"Convert it with Moses's convert-moses-ini-to-v2.perl. {USE_MOSES}"
        cause = "the built-in decoder does not support the old format, with [ttable-file]"
        raise InputError(cause, ini.path, cure=cure)
    for position, feature in enumerate(ini.features):
        for what in _unsupported(feature, ini.features[:position]):
            raise feature.error(f"the built-in decoder does not support {what}", USE_MOSES)
        if any(other.name == feature.name for other in ini.features[:position]):
            raise feature.error("an earlier feature has this name")
    if not any(feature.kind == TEXT_TABLE for feature in ini.features):
        raise InputError(f"there is no phrase table ({TEXT_TABLE})", ini.path)


def _unsupported(feature: Feature, earlier: Sequence[Feature]) -> Iterator[str]:
    if feature.kind not in _KEYS:
        yield f"the feature {feature.kind}"
    if feature.kind == REORDERING:
        parts = feature.required("type").split("-")
        yield from (f"the reordering type {part!r}" for part in parts if part not in _TYPE_PARTS)
    elif feature.kind in PENALTIES and any(other.kind == feature.kind for other in earlier):
        yield f"a second {feature.kind}"
    for key, value in feature.arguments.items():
        is_known = key in _COMMON_KEYS or key in _KEYS.get(feature.kind, ())
        if not is_known or (key in _FACTOR_KEYS and value != "0"):
            yield f"{key}={value}"
