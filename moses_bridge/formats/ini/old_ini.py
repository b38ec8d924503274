"""The models and weights of a moses.ini in the format from before 2013, which has no [feature]."""

from collections.abc import Iterator, Sequence
from itertools import islice

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Weights
from moses_bridge.formats.ini.ini_features import DISTORTION, REORDERING, WORD_PENALTY, Feature
from moses_bridge.formats.ini.moses_ini import MosesIni

# For each section of weights, the label under which lists of that time print its features.
_OLD_LABELS = {
    "weight-d": "d",
    "weight-l": "lm",
    "weight-t": "tm",
    "weight-w": "w",
    "weight-generation": "g",
}
_SECTIONS = {
    WORD_PENALTY: "weight-w",
    DISTORTION: "weight-d",
    REORDERING: "weight-d",
    "Generation": "weight-generation",
}
_TABLE_KINDS = {"0": "Memory", "1": "Binary", "2": "OnDisk", "6": "Memory", "12": "Compact"}
_MODEL_KINDS = {"0": "SRILM", "1": "IRSTLM", "8": "KENLM", "9": "KENLM"}


def old_features(ini: MosesIni) -> list[Feature]:
    """The models as today's Moses converts them, in the order in which they take their weights."""
    models = [(1, WORD_PENALTY, {}), (1, DISTORTION, dict[str, str]())]
    for line, fields in _described(ini, "distortion-file", "factors type num-features path"):
        models.append((line, REORDERING, fields))
    for line, fields in _described(ini, "lmodel-file", "type factor order path"):
        size = "2" if ini.settings("lmodel-oov-feature") else "1"
        fields |= {"num-features": size, "oov-feature": str(size == "2")}
        models.append((line, _MODEL_KINDS.get(fields["type"], "LM"), fields))
    for line, fields in _described(ini, "ttable-file", "type input output num-features path"):
        models.append((line, "PhraseDictionary" + _TABLE_KINDS.get(fields["type"], ""), fields))
    for line, fields in _described(ini, "generation-file", "input output num-features path"):
        models.append((line, "Generation", fields))
    kinds = [kind for _, kind, _ in models]
    return [
        Feature(ini.path, line, kind, f"{kind}{kinds[:position].count(kind)}", fields)
        for position, (line, kind, fields) in enumerate(models)
    ]


def all_features(ini: MosesIni) -> Sequence[Feature]:
    return old_features(ini) if ini.is_old_format else ini.features


def weight_section(feature: Feature) -> str:
    return "weight-t" if feature.is_phrase_table else _SECTIONS.get(feature.kind, "weight-l")


def section_weights(ini: MosesIni, section: str) -> list[float]:
    return [ini.number(word, line) for line, words in ini.settings(section) for word in words]


def old_weights(ini: MosesIni) -> Weights:
    """Each weight under two names: its old label, and the name that today's Moses makes up."""
    weights = {label: section_weights(ini, section) for section, label in _OLD_LABELS.items()}
    unused = {section: iter(weights[label]) for section, label in _OLD_LABELS.items()}
    for feature in old_features(ini):
        size = feature.count("num-features", 1)
        weights[feature.name] = list(islice(unused[weight_section(feature)], size))
    weights["UnknownWordPenalty0"] = section_weights(ini, "weight-u")
    return Weights({name: values for name, values in weights.items() if values})


def _described(ini: MosesIni, section: str, form: str) -> Iterator[tuple[int, dict[str, str]]]:
    for line, words in ini.settings(section):
        if len(words) < len(form.split()):
            raise InputError(f"a line of [{section}] must read '{form}'", ini.path, line)
        yield line, dict(zip(form.split(), words, strict=False))
