"""A moses.ini's weights as n-best lists and tuners see them: without untuneable columns."""

import logging
import math
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import UNKNOWN_WORD_SCORE, FeatureLayout, Weights, is_sparse
from moses_bridge.formats.ini.ini_paths import ini_spelling, locate
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.formats.ini.old_ini import old_weights
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines

log = logging.getLogger(__name__)

_UNKNOWN_WORDS = "UnknownWordPenalty"
_FALSE = ("0", "false", "no", "n")


def ini_weights(ini: MosesIni, layout: FeatureLayout) -> Weights:
    """The ini's sparse weights, and its weights for those features of a list that it knows."""
    stated = dict(old_weights(ini)) if ini.is_old_format else _printed_weights(ini, layout)
    for name, size in layout.features:
        if name in stated and len(stated[name]) != size:
            setting = ini.weight_settings.get(name)
            cause = f"{name} has {len(stated[name])} weight(s), but {size} value(s) in the list"
            cure = "Give the ini that made the list."
            raise InputError(cause, ini.path, setting.line if setting else None, cure)
    known = {n: row for n, row in stated.items() if n in layout.columns or is_sparse(n, len(row))}
    if not all(math.isfinite(value) for row in known.values() for value in row):
        raise InputError("a weight is infinite", ini.path)
    return _weight_file(ini).updated(known)


def unknown_word_cost(ini: MosesIni) -> float:
    """What each unknown word adds to the total, without being printed."""
    names = [f.name for f in ini.features if f.kind == _UNKNOWN_WORDS] or [f"{_UNKNOWN_WORDS}0"]
    weights = old_weights(ini) if ini.is_old_format else ini.weights
    return UNKNOWN_WORD_SCORE * (weights.get(names[0]) or [1.0])[0]


def hides_features(ini: MosesIni) -> bool:
    """Whether totals hold more than the printed features and the unknown-word penalty."""
    return any(
        not is_tuneable(feature) or not all(_printed(feature, 1))
        for feature in ini.features
        if feature.kind != _UNKNOWN_WORDS
    )


def is_tuneable(feature: Feature) -> bool:
    default = "false" if feature.kind == _UNKNOWN_WORDS else "true"
    return feature.arguments.get("tuneable", default).lower() not in _FALSE


def with_list_weights(ini: MosesIni, weights: Weights, sparse_file: Path) -> MosesIni:
    """The ini under new weights. Sparse ones, if any, are written to `sparse_file`."""
    features = {feature.name: feature for feature in ini.features}
    stated = ini.weights
    dense: dict[str, Sequence[float]] = {}
    sparse = {}
    for name, values in weights.items():
        if name in features:
            new, printed = iter(values), _printed(features[name], len(values))
            old = stated.get(name, [1.0] * len(printed))
            dense[name] = [next(new) if p else o for p, o in zip(printed, old, strict=True)]
        elif name in stated:  # a line of [weight] overrules the weight file
            dense[name] = values
        else:
            sparse[name] = values
    ini = ini.with_weights(dense)
    if not sparse:
        return ini
    lines = (f"{name} {row[0]:.9g}" for name, row in _weight_file(ini).updated(sparse).items())
    write_lines(sparse_file, lines, ini.encoding)
    if settings := ini.settings("weight-file"):
        return ini.with_words(settings[0].line, [ini_spelling(sparse_file)])
    return ini.with_setting("weight-file", [ini_spelling(sparse_file)])


def _printed_weights(ini: MosesIni, layout: FeatureLayout) -> dict[str, tuple[float, ...]]:
    weights = {name: tuple(values) for name, values in ini.weights.items()}
    sizes = dict(layout.features)
    for feature in ini.features:
        if feature.name not in sizes:
            continue
        if feature.name not in weights and feature.kind != _UNKNOWN_WORDS:
            log.warning(f"{ini.path}: {feature.name} has no weights, so it gets 1, as in Moses.")
        printed = _printed(feature, len(weights.get(feature.name, range(sizes[feature.name]))))
        values = weights.get(feature.name, (1.0,) * len(printed))
        if len(values) != len(printed):
            cause = f"{len(printed)} tuneable-components, but {len(values)} weight(s)"
            raise InputError(cause, ini.path, feature.line)
        weights[feature.name] = tuple(compress(values, printed))
    return weights


def _printed(feature: Feature, size: int) -> list[bool]:
    """Which columns are printed. `size` is their number if the feature does not list them."""
    components = feature.arguments.get("tuneable-components")
    return [c.lower() not in _FALSE for c in components.split(",")] if components else [True] * size


def _weight_file(ini: MosesIni) -> Weights:
    if not ini.settings("weight-file"):
        return Weights()
    line, (path, *_) = ini.settings("weight-file")[0]
    file = locate(ini, path)
    if file is None:
        raise InputError(f"the weight file {path} was not found", ini.path, line)
    return read_weights(file, ReadOptions(ini.encoding), allow_empty=True)
