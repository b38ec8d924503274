"""Checking a moses.ini: its sections, features and weights."""

from collections import Counter
from difflib import get_close_matches

from moses_bridge.checks.findings import Findings
from moses_bridge.checks.sections import OLD_SECTIONS, SECTIONS
from moses_bridge.core.features import TUNEABLE_LABEL
from moses_bridge.formats.ini.ini_weights import is_tuneable
from moses_bridge.formats.ini.moses_ini import Feature, MosesIni
from moses_bridge.formats.ini.old_ini import old_models, section_weights

_ONE_COLUMN = ("Distortion", "PhrasePenalty", "UnknownWordPenalty", "WordPenalty")
_LANGUAGE_MODELS = ("KENLM", "IRSTLM", "SRILM")
_NEED_A_PATH = (*_LANGUAGE_MODELS, "PhraseDictionaryMemory", "LexicalReordering")
_ORIENTATIONS = {"msd": 3, "mslr": 4, "monotonicity": 2, "leftright": 2}


def check_settings(ini: MosesIni, findings: Findings) -> None:
    """All that can be found without opening the ini's models."""
    checks = (_old_weights,) if ini.is_old_format else (_features, _weights, _mapping)
    for check in (_sections, *checks):
        with findings.catching():
            check(ini, findings)


def _sections(ini: MosesIni, findings: Findings) -> None:
    for name, settings in ini.sections.items():
        if not settings or name in SECTIONS or (name in OLD_SECTIONS and ini.is_old_format):
            continue
        line = max(n for n in range(1, settings[0].line) if f"[{name}]" in ini.lines[n - 1])
        if name in OLD_SECTIONS:
            findings.error(line, f"[{name}] is of the old format, and cannot go with [feature]")
        else:
            guess = "".join(f". Is it [{s}]?" for s in get_close_matches(name, SECTIONS, 1))
            findings.error(line, f"Moses knows no section [{name}]{guess}")
    is_chart = any(s.words[0] not in ("0", "1") for s in ini.settings("search-algorithm"))
    if not (is_chart or ini.settings("distortion-limit") or ini.settings("dl")):
        findings.warning(None, "there is no [distortion-limit], so reordering is unlimited")


def _features(ini: MosesIni, findings: Findings) -> None:
    first_lines: dict[str, int] = {}
    for feature in ini.features:
        line, name, arguments = feature.line, feature.name, feature.arguments
        if first_lines.setdefault(name, line) != line:
            findings.error(line, f"line {first_lines[name]} already has a feature named {name}")
        if is_tuneable(feature) and _size(ini, feature) and not TUNEABLE_LABEL.fullmatch(name):
            message = f"Moses cannot tune {name}: a name must be a letter, then letters or digits"
            findings.warning(line, message)
        if feature.kind in _NEED_A_PATH and not arguments.get("path"):
            findings.error(line, f"{name} has no path=")
        if feature.kind == "PhraseDictionaryMemory" and "num-features" not in arguments:
            findings.error(line, f"{name} has no num-features=")
        if feature.kind == "LexicalReordering":
            _reordering_type(ini, feature, findings)


def _reordering_type(ini: MosesIni, feature: Feature, findings: Findings) -> None:
    parts = feature.arguments.get("type", "").split("-")
    orientations = next((_ORIENTATIONS[part] for part in parts if part in _ORIENTATIONS), None)
    if orientations is None:
        findings.error(feature.line, f"type= names none of {', '.join(_ORIENTATIONS)}")
        return
    needed = (1 if "collapseff" in parts else orientations) * (2 if "bidirectional" in parts else 1)
    if _size(ini, feature) not in (None, needed):
        findings.error(feature.line, f"type={'-'.join(parts)} needs num-features={needed}")


def _weights(ini: MosesIni, findings: Findings) -> None:
    weights, names = ini.weights, {feature.name for feature in ini.features}
    for feature in ini.features:
        size, stated = _size(ini, feature), weights.get(feature.name)
        if stated is None and size and feature.kind != "UnknownWordPenalty":
            findings.error(feature.line, f"{feature.name} has no weights, so Moses silently uses 1")
        elif stated is not None and size is not None and len(stated) != size:
            message = f"{len(stated)} weight(s), but {feature.name} has {size} column(s)"
            findings.error(ini.weight_settings[feature.name].line, message)
    for line, (label, *values) in ini.settings("weight"):
        name = label[:-1]
        if (last := ini.weight_settings[name].line) != line:
            findings.warning(line, f"line {last} silently overrules these weights of {name}")
        elif name not in names and name.partition("_")[0] not in names:
            guess = "".join(f". Is it {other}?" for other in get_close_matches(name, names, 1))
            findings.error(line, f"there is no feature named {name}{guess}")
        elif name not in names and len(values) != 1:
            findings.error(line, f"the sparse feature {name} takes one weight, not {len(values)}")


def _mapping(ini: MosesIni, findings: Findings) -> None:
    tables = [feature for feature in ini.features if feature.is_phrase_table]
    used = set()
    for line, words in ini.settings("mapping"):
        if words[-2:-1] == ("T",):
            used.add(number := ini.integer(words[-1], line))
            if not 0 <= number < len(tables):
                findings.error(line, f"there is no table {number}: the ini has {len(tables)}")
    for number, table in enumerate(tables):
        if ini.settings("mapping") and number not in used:
            findings.warning(table.line, f"[mapping] never uses {table.name}")
    if not tables:
        findings.error(None, "the ini has no phrase table")


def _old_weights(ini: MosesIni, findings: Findings) -> None:
    needed: Counter[str] = Counter()
    for model in old_models(ini):
        needed[model.section] += model.size
    for section, size in needed.items():
        if (stated := len(section_weights(ini, section))) != size:
            line = next((setting.line for setting in ini.settings(section)), None)
            findings.error(line, f"[{section}] has {stated} weight(s) for {size} column(s)")


def _size(ini: MosesIni, feature: Feature) -> int | None:
    """The number of dense columns, where the ini or the feature's type tells."""
    if "num-features" in feature.arguments:
        return ini.integer(feature.arguments["num-features"], feature.line)
    if feature.kind in _LANGUAGE_MODELS:
        return 2 if feature.arguments.get("oov-feature") in ("1", "true") else 1
    return 1 if feature.kind in _ONE_COLUMN else None
