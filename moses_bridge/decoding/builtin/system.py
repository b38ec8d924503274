"""The features that an ini declares, and their weights. Nothing here opens a model."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import FeatureLayout, Vector, Weights
from moses_bridge.decoding.builtin.switches import USE_MOSES, Switch
from moses_bridge.formats.ini.ini_paths import locate
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.formats.table.phrase_table import NUMBER

log = logging.getLogger(__name__)

TABLE, REORDERING, LM = "PhraseDictionaryMemory", "LexicalReordering", "KENLM"
_STATEFUL = (REORDERING, "Distortion", LM)
_COMMON_KEYS = ("name", "num-features", "tuneable", "tuneable-components")
_FACTOR_KEYS = ("input-factor", "output-factor", "factor")
_KEYS = {
    TABLE: ("path", "table-limit", "input-factor", "output-factor"),
    REORDERING: ("path", "type", "default-scores", "input-factor", "output-factor"),
    LM: ("path", "factor", "order", "lazyken", "load", "oov-feature"),
    "Distortion": (),
    "WordPenalty": (),
    "PhrasePenalty": (),
    "UnknownWordPenalty": (),
}
# For each set of orientations, the column of: monotone, swap, discontinuous left and right.
_ORIENTATIONS = {
    "msd": (0, 1, 2, 2),
    "mslr": (0, 1, 2, 3),
    "monotonicity": (0, 1, 1, 1),
    "leftright": (0, 1, 1, 0),
}
_TYPE_PARTS = {"wbe", "phrase", "f", "fe", "allff", *_ORIENTATIONS}
_DIRECTIONS = {
    "backward": ("backward",),
    "unidirectional": ("backward",),
    "forward": ("forward",),
    "bidirectional": ("backward", "forward"),
}
_LARGEST_WEIGHT = 3.4e38  # Moses computes in float32


class ReorderingType(NamedTuple):
    """The meaning of a `type=` such as `wbe-msd-bidirectional-fe-allff`."""

    orientations: tuple[int, ...]
    directions: tuple[str, ...]
    has_targets: bool

    @property
    def columns(self) -> int:
        return len(self.directions) * len(set(self.orientations))


class System:
    """A system that the built-in decoder can run; any other is refused by name.

    `layout` and `weights` cover every column, in Moses's order. `printed` marks the tuneable ones,
    which make up `printed_layout`.
    """

    def __init__(self, ini: MosesIni, overwrite: Switch | None = None) -> None:
        self.ini = ini
        self._check_features()
        self.features = sorted(ini.features, key=lambda feature: feature.kind not in _STATEFUL)
        self.layout = FeatureLayout(tuple((f.name, self._size(f)) for f in self.features))
        self.printed = np.array([flag for f in self.features for flag in self._tuneable(f)])
        self.weights = self._ini_weights()
        if overwrite:
            self._overwrite(overwrite)

    def of_kind(self, kind: str) -> list[Feature]:
        return [feature for feature in self.features if feature.kind == kind]

    def columns(self, kind: str) -> slice:
        """Where the one feature of a kind lies in a vector: nowhere, if the ini lacks it."""
        features = self.of_kind(kind)
        return self.layout.columns[features[0].name] if features else slice(0, 0)

    @cached_property
    def printed_layout(self) -> FeatureLayout:
        sizes = ((name, int(self.printed[at].sum())) for name, at in self.layout.columns.items())
        return FeatureLayout(tuple((name, size) for name, size in sizes if size))

    def weights_with(self, printed: Weights) -> Vector:
        """The weights of all columns, those that `printed` names being replaced."""
        for name in printed.keys() - self.printed_layout.columns.keys():
            if name not in self.layout.columns:
                raise InputError(
                    f"there is a weight for {name}, but no such feature", self.ini.path
                )
        current = Weights.from_vector(self.printed_layout, self.weights[self.printed])
        weights = self.weights.copy()
        weights[self.printed] = current.updated(printed).vector(self.printed_layout)
        if not (abs(weights) <= _LARGEST_WEIGHT).all():
            raise InputError("the weights must be finite")
        return weights

    def shown_weights(self) -> Iterator[str]:
        """The lines that `-show-weights` prints."""
        for name, columns in self.layout.columns.items():
            pairs = zip(self.weights[columns], self.printed[columns], strict=True)
            values = (
                f"{weight:.6f}" if shown else "UNTUNEABLECOMPONENT" for weight, shown in pairs
            )
            tuneable = self.printed[columns].any()
            yield f"{name}= {' '.join(values)}" if tuneable else f"{name} UNTUNEABLE"

    def path(self, feature: Feature) -> Path:
        """The text file of a feature's model."""
        path = self._required(feature, "path")
        file = locate(self.ini, path)
        if file is None:
            raise self.error(feature, f"{path} does not exist")
        for candidate in (file, Path(f"{file}.gz")):
            if candidate.exists():
                return candidate
        raise self.error(feature, f"{path} is binarised", f"Give the text file. {USE_MOSES}")

    def model_files(self) -> list[Path]:
        return [self.path(feature) for feature in self.features if "path" in _KEYS[feature.kind]]

    def count(self, feature: Feature, key: str, default: int | None = None) -> int:
        """The value of a `key=` that is a whole number from 0."""
        if key not in feature.arguments and default is not None:
            return default
        value = self.ini.integer(self._required(feature, key), feature.line)
        if value < 0:
            raise self.error(feature, f"{key}= cannot be negative")
        return value

    def reordering_type(self, feature: Feature) -> ReorderingType:
        parts = self._required(feature, "type").split("-")
        for part in parts:
            if part not in _TYPE_PARTS and part not in _DIRECTIONS:
                raise self._unsupported(feature, f"the reordering type {part!r}")
        orientations = [_ORIENTATIONS[part] for part in parts if part in _ORIENTATIONS]
        if not orientations:
            raise self.error(feature, f"type= names none of {', '.join(_ORIENTATIONS)}")
        directions = [_DIRECTIONS[part] for part in ("backward", *parts) if part in _DIRECTIONS]
        return ReorderingType(orientations[-1], directions[-1], "f" not in parts)

    def error(self, feature: Feature, cause: str, cure: str = "") -> InputError:
        return InputError(f"{feature.name}: {cause}", self.ini.path, feature.line, cure)

    def _unsupported(self, feature: Feature, what: str) -> InputError:
        return self.error(feature, f"the built-in decoder does not support {what}", USE_MOSES)

    def _required(self, feature: Feature, key: str) -> str:
        if not feature.arguments.get(key):
            raise self.error(feature, f"{key}= is missing")
        return feature.arguments[key]

    def _check_features(self) -> None:
        if self.ini.is_old_format:
            cure = f"Convert it with Moses's convert-moses-ini-to-v2.perl. {USE_MOSES}"
            cause = "the built-in decoder does not support the old format, with [ttable-file]"
            raise InputError(cause, self.ini.path, cure=cure)
        for position, feature in enumerate(self.ini.features):
            earlier = self.ini.features[:position]
            if feature.kind not in _KEYS:
                raise self._unsupported(feature, f"the feature {feature.kind}")
            if feature.kind != REORDERING and any(f.kind == feature.kind for f in earlier):
                raise self._unsupported(feature, f"a second {feature.kind}")
            if any(f.name == feature.name for f in earlier):
                raise self.error(feature, "an earlier feature has this name")
            for key, value in feature.arguments.items():
                known = key in _COMMON_KEYS or key in _KEYS[feature.kind]
                if not known or (key in _FACTOR_KEYS and value != "0"):
                    raise self._unsupported(feature, f"{key}={value}")
        if not any(feature.kind == TABLE for feature in self.ini.features):
            raise InputError(f"there is no phrase table ({TABLE})", self.ini.path)

    def _size(self, feature: Feature) -> int:
        size = 1
        if feature.kind == TABLE:
            size = min(max(self.count(feature, "num-features"), 1), 100_000)
        elif feature.kind == LM:
            size += self._is_true(feature, feature.arguments.get("oov-feature", "0"))
        elif feature.kind == REORDERING:
            size = self.reordering_type(feature).columns
        if self.count(feature, "num-features", size) != size:
            raise self.error(feature, f"num-features= should be {size}")
        return size

    def _is_true(self, feature: Feature, text: str) -> bool:
        return Switch("feature", [text], self.ini.path, feature.line).boolean()

    def _tuneable(self, feature: Feature) -> list[bool]:
        size = dict(self.layout.features)[feature.name]
        default = str(feature.kind != "UnknownWordPenalty")
        whole = self._is_true(feature, feature.arguments.get("tuneable", default))
        parts = feature.arguments.get("tuneable-components", ",".join("1" * size)).split(",")
        if len(parts) != size:
            raise self.error(feature, f"tuneable-components= needs {size} value(s)")
        return [whole and self._is_true(feature, part) for part in parts]

    def _ini_weights(self) -> Vector:
        weights = np.ones(self.layout.width)
        for name, (line, words) in self.ini.weight_settings.items():
            self._assign(weights, name, words[1:], Switch("weight", words, self.ini.path, line))
        for feature in self.features:
            if (
                feature.name not in self.ini.weight_settings
                and feature.kind != "UnknownWordPenalty"
            ):
                log.warning(f"{self.ini.path}: {feature.name} has no weights, so they are 1.")
        return weights

    def _overwrite(self, switch: Switch) -> None:
        groups: list[tuple[str, list[str]]] = []
        for word in switch.values:
            if word.endswith("="):
                groups.append((word[:-1], []))
            elif groups:
                groups[-1][1].append(word)
            else:
                raise switch.error(f"takes names and values as in 'LM0= 0.5', not {word!r}")
        for name, values in groups:
            self._assign(self.weights, name, values, switch)

    def _assign(self, weights: Vector, name: str, values: Sequence[str], origin: Switch) -> None:
        """Set a feature's weights; `x` leaves one as it is."""
        if name not in self.layout.columns:
            if name.partition("_")[0] in self.layout.columns:
                cause = f"names {name}, but the built-in decoder does not support sparse features"
                raise origin.error(cause, USE_MOSES)
            raise origin.error(f"names {name}, but there is no such feature")
        columns = weights[self.layout.columns[name]]
        if len(values) != len(columns):
            raise origin.error(f"gives {name} {len(values)} weight(s), but it has {len(columns)}")
        for position, value in enumerate(values):
            if NUMBER.fullmatch(value) and abs(float(value)) <= _LARGEST_WEIGHT:
                columns[position] = float(value)
            elif value != "x":
                raise origin.error(f"gives {name} the weight {value!r}, which is no finite number")
