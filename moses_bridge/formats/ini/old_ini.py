"""The models and weights of a moses.ini in the format from before 2013, which has no [feature]."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from moses_bridge.core.errors import InputError
from moses_bridge.core.features import Weights
from moses_bridge.formats.ini.moses_ini import MosesIni

# For each section of weights, the label under which lists of that time print its features.
_OLD_LABELS = {
    "weight-d": "d",
    "weight-l": "lm",
    "weight-t": "tm",
    "weight-w": "w",
    "weight-generation": "g",
}
_TABLE_KINDS = {"0": "Memory", "1": "Binary", "2": "OnDisk", "6": "Memory", "12": "Compact"}
_MODEL_KINDS = {"0": "SRILM", "1": "IRSTLM", "8": "KENLM", "9": "KENLM"}


class OldModel(NamedTuple):
    """A model under the type that today's Moses gives it, with the section of its weights."""

    line: int
    kind: str
    size: int
    section: str
    path: str = ""


def old_models(ini: MosesIni) -> Iterator[OldModel]:
    """The ini's models, in the order in which they take their section's weights."""
    yield OldModel(1, "WordPenalty", 1, "weight-w")
    yield OldModel(1, "Distortion", 1, "weight-d")
    for line, words in _described(ini, "distortion-file", "factors type count path"):
        yield OldModel(line, "LexicalReordering", ini.integer(words[2], line), "weight-d", words[3])
    for line, words in _described(ini, "lmodel-file", "type factor order path"):
        size = 2 if ini.settings("lmodel-oov-feature") else 1
        yield OldModel(line, _MODEL_KINDS.get(words[0], "LM"), size, "weight-l", words[3])
    for line, words in _described(ini, "ttable-file", "type input output count path"):
        kind = "PhraseDictionary" + _TABLE_KINDS.get(words[0], "")
        yield OldModel(line, kind, ini.integer(words[3], line), "weight-t", words[4])
    for line, words in _described(ini, "generation-file", "input output count path"):
        size = ini.integer(words[2], line)
        yield OldModel(line, "Generation", size, "weight-generation", words[3])


def section_weights(ini: MosesIni, section: str) -> list[float]:
    return [ini.number(word, line) for line, words in ini.settings(section) for word in words]


def old_weights(ini: MosesIni) -> Weights:
    """Each weight under two names: its old label, and the name that today's Moses makes up."""
    weights = {label: section_weights(ini, section) for section, label in _OLD_LABELS.items()}
    taken: Counter[str] = Counter()
    kinds: Counter[str] = Counter()
    for model in old_models(ini):
        remaining = weights[_OLD_LABELS[model.section]][taken[model.section] :]
        weights[f"{model.kind}{kinds[model.kind]}"] = remaining[: model.size]
        taken[model.section] += model.size
        kinds[model.kind] += 1
    weights["UnknownWordPenalty0"] = section_weights(ini, "weight-u")
    return Weights({name: values for name, values in weights.items() if values})


def _described(ini: MosesIni, section: str, form: str) -> Iterator[tuple[int, tuple[str, ...]]]:
    for line, words in ini.settings(section):
        if len(words) < len(form.split()):
            raise InputError(f"a line of [{section}] must read '{form}'", ini.path, line)
        yield line, words
