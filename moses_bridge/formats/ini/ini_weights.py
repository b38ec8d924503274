"""The weights that Moses uses for an ini, and writing new ones into it.

`[weight-overwrite]` overrules `[weight]`, which overrules `[weight-add]` and the sparse weights of
`[weight-file]`. A feature that none of them names has the weight 1 in every column. N-best lists
and tuners see only the tuneable columns; the functions with `list` in their name are for those.
"""

import logging
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import (
    UNKNOWN_WORD_SCORE,
    FeatureLayout,
    Weights,
    is_finite_number,
    is_sparse,
)
from moses_bridge.formats.ini.ini_features import UNKNOWN_PENALTY, Feature
from moses_bridge.formats.ini.ini_paths import find_file, ini_spelling
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch
from moses_bridge.formats.ini.old_ini import old_weights
from moses_bridge.formats.weights_file import read_weights
from moses_bridge.io.reading import ReadOptions
from moses_bridge.io.writing import write_lines

log = logging.getLogger(__name__)

_OVERWRITE = "weight-overwrite"


class StatedWeights(NamedTuple):
    values: tuple[float, ...]
    origin: Switch


def stated_weights(ini: MosesIni, overwrite: Switch | None = None) -> dict[str, StatedWeights]:
    """The weights that the ini's own sections state for each name, and where.

    Defaults and `[weight-file]` are not included. `overwrite` replaces `[weight-overwrite]`.
    """
    stated: dict[str, StatedWeights] = {}
    for section in ("weight-add", "weight", _OVERWRITE):
        origins = [Switch(section, words, ini.path, line) for line, words in ini.settings(section)]
        for origin in [overwrite] if overwrite and section == _OVERWRITE else origins:
            for name, words in _assignments(origin):
                earlier = stated[name].values if name in stated and section == _OVERWRITE else ()
                values = (
                    earlier[column]
                    if word == "x" and column < len(earlier)
                    else _weight(name, word, origin)
                    for column, word in enumerate(words)
                )
                stated[name] = StatedWeights(tuple(values), origin)
    return stated


def _assignments(origin: Switch) -> list[tuple[str, list[str]]]:
    groups: list[tuple[str, list[str]]] = []
    for word in origin.values:
        if word.endswith("=") and (origin.name == _OVERWRITE or not groups):
            groups.append((word[:-1], []))
        elif groups:
            groups[-1][1].append(word)
        elif origin.path:
            cause = f"{word!r} is not a name, '=' and a space, as in 'LM0= 0.5'"
            raise InputError(cause, origin.path, origin.line)
        else:
            raise origin.error(f"takes names and values as in 'LM0= 0.5', not {word!r}")
    return groups


def _weight(name: str, word: str, origin: Switch) -> float:
    if not is_finite_number(word):
        raise origin.error(f"gives {name} the weight {word!r}, which is no finite number")
    return float(word)


def feature_weights(
    feature: Feature, size: int, stated: Mapping[str, StatedWeights]
) -> tuple[float, ...]:
    """The feature's `size` weights. As in Moses, they are 1 if the ini states none."""
    if (name := feature.name) not in stated:
        if feature.kind != UNKNOWN_PENALTY:
            log.warning(f"{feature.ini_path}: {name} has no weights, so it gets 1, as in Moses.")
        return (1.0,) * size
    values, origin = stated[name]
    if len(values) != size:
        raise origin.error(f"gives {name} {len(values)} weight(s), but it has {size}")
    return values


def with_weights(ini: MosesIni, weights: Mapping[str, Sequence[float]]) -> MosesIni:
    """Set weights in `[weight]`, first folding in `[weight-overwrite]`, which would win."""
    stated = stated_weights(ini).items()
    overwritten = {name: values for name, (values, origin) in stated if origin.name == _OVERWRITE}
    for line, _ in ini.settings(_OVERWRITE):
        ini = ini.with_words(line, [])
    for name, values in {**overwritten, **weights}.items():
        words = [f"{name}=", *(f"{value:.9g}" for value in values)]
        settings = (*ini.settings("weight-add"), *ini.settings("weight"))
        lines = [line for line, old in settings if old[0] == words[0]]
        ini = ini.with_words(lines[-1], words) if lines else ini.with_setting("weight", words)
    return ini


def list_weights(ini: MosesIni, layout: FeatureLayout) -> Weights:
    """The ini's sparse weights, and its weights for those features of a list that it knows."""
    stated, sizes = stated_weights(ini), dict(layout.features)
    weights = dict(old_weights(ini)) if ini.is_old_format else {}
    weights |= {name: values for name, (values, _) in stated.items()}
    for feature in ini.features:
        if feature.name in sizes:
            printed = feature.components(len(weights.get(feature.name, range(sizes[feature.name]))))
            values = feature_weights(feature, len(printed), stated)
            weights[feature.name] = tuple(compress(values, printed))
    for name, size in layout.features:
        if name in weights and len(weights[name]) != size:
            line = stated[name].origin.line if name in stated else None
            cause = f"{name} has {len(weights[name])} weight(s), but {size} value(s) in the list"
            raise InputError(cause, ini.path, line, "Give the ini that made the list.")
    known = {n: row for n, row in weights.items() if n in sizes or is_sparse(n, len(row))}
    return _weight_file(ini).updated(known)


def with_list_weights(ini: MosesIni, weights: Weights, sparse_file: Path) -> MosesIni:
    """The ini with new weights for its tuneable columns. Sparse ones go to `sparse_file`."""
    features, stated = {feature.name: feature for feature in ini.features}, stated_weights(ini)
    dense: dict[str, Sequence[float]] = {}
    sparse = {}
    for name, values in weights.items():
        if name in features:
            new, printed = iter(values), features[name].components(len(values))
            old = feature_weights(features[name], len(printed), stated)
            dense[name] = [next(new) if p else o for p, o in zip(printed, old, strict=True)]
        elif name in stated:  # a line of [weight] overrules the weight file
            dense[name] = values
        else:
            sparse[name] = values
    ini = with_weights(ini, dense)
    if not sparse:
        return ini
    lines = (f"{name} {row[0]:.9g}" for name, row in _weight_file(ini).updated(sparse).items())
    write_lines(sparse_file, lines, ini.encoding)
    if settings := ini.settings("weight-file"):
        return ini.with_words(settings[0].line, [ini_spelling(sparse_file)])
    return ini.with_setting("weight-file", [ini_spelling(sparse_file)])


def unknown_word_cost(ini: MosesIni) -> float:
    """What each unknown word adds to a list's totals, without being printed."""
    name = next((f.name for f in ini.features if f.kind == UNKNOWN_PENALTY), f"{UNKNOWN_PENALTY}0")
    if ini.is_old_format:
        return UNKNOWN_WORD_SCORE * old_weights(ini).get(name, [1.0])[0]
    stated = stated_weights(ini).get(name)
    return UNKNOWN_WORD_SCORE * (stated.values[0] if stated and stated.values else 1.0)


def hides_features(ini: MosesIni) -> bool:
    """Whether totals hold more than the printed features and the unknown-word penalty."""
    others = (feature for feature in ini.features if feature.kind != UNKNOWN_PENALTY)
    return not all(feature.is_tuneable and all(feature.components(1)) for feature in others)


def _weight_file(ini: MosesIni) -> Weights:
    if not ini.settings("weight-file"):
        return Weights()
    line, (path, *_) = ini.settings("weight-file")[0]
    return read_weights(find_file(ini, path, line), ReadOptions(ini.encoding), allow_empty=True)
