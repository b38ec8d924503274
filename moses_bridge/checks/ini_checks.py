"""Checking a moses.ini: its sections, features and weights."""

from collections import Counter
from difflib import get_close_matches
from pathlib import Path

from moses_bridge.checks.findings import Findings
from moses_bridge.core.errors import USE_MOSES, InputError
from moses_bridge.core.features import TUNEABLE_LABEL
from moses_bridge.decoding.builtin.switches import fields_for, section_switches
from moses_bridge.decoding.builtin.system import System
from moses_bridge.formats.ini.ini_features import (
    COMMON_KEYS,
    KENLM,
    NGRAM_MODELS,
    OWN_KEYS,
    REORDERING,
    TEXT_TABLE,
    UNKNOWN_PENALTY,
    Feature,
)
from moses_bridge.formats.ini.ini_weights import stated_weights
from moses_bridge.formats.ini.mapping import used_tables
from moses_bridge.formats.ini.moses_ini import ONE_LINE_SECTIONS, MosesIni
from moses_bridge.formats.ini.old_ini import old_features, section_weights, weight_section
from moses_bridge.formats.ini.sections import OLD_SECTIONS, SECTIONS, SHORT_FORMS, ignored_section

_LIMITS = ("distortion-limit", "stack", "beam-threshold", "cube-pruning-pop-limit")


def check_settings(ini: MosesIni, findings: Findings) -> None:
    """Run the checks that do not need to open the ini's models."""
    new_checks = [_sections, _features, _weights, _alternate_weights, _mapping]
    for check in [_sections, _old_weights] if ini.is_old_format else new_checks:
        with findings.catching():
            check(ini, findings)
    if all(finding.severity != "error" for finding in findings):
        _values(ini, findings)


def is_syntax_system(ini: MosesIni) -> bool:
    return ini.values("search-algorithm")[:1] not in ((), ("0",), ("1",))


def _values(ini: MosesIni, findings: Findings) -> None:
    """Ask the built-in decoder. What it refuses without naming Moses, Moses refuses or misreads."""
    needs_moses = []
    try:
        System(ini).model_paths()
    except InputError as error:  # the checks of the files report those that are missing
        if USE_MOSES in error.cure:
            needs_moses.append(error)
    for switch in section_switches(ini):
        try:
            fields_for(switch)
        except InputError as error:
            if USE_MOSES in error.cure:
                needs_moses.append(error)
            else:
                findings.refusal(error)
    if needs_moses:
        reason = needs_moses[0]
        findings.note(reason.line, f"{reason.cause}. {reason.cure}")


def _sections(ini: MosesIni, findings: Findings) -> None:
    for name, settings in ini.sections.items():
        if not settings or (name in OLD_SECTIONS and ini.is_old_format):
            continue
        line = max(n for n in range(1, settings[0].line) if f"[{name}]" in ini.lines[n - 1])
        if name in SHORT_FORMS:
            findings.warning(line, ignored_section(name))
        elif name in ONE_LINE_SECTIONS and len(settings) > 1:
            findings.error(settings[1].line, f"Moses allows only one line in [{name}]")
        elif name == "show-weights":
            findings.warning(
                line, "with [show-weights], Moses prints weights and translates nothing"
            )
        elif name == "input-file" and not Path(path := " ".join(settings[0].words)).exists():
            findings.error(settings[0].line, f"the input file {path} was not found")
        elif name == "n-best-list" and len(settings) == 1:
            findings.error(line, "[n-best-list] needs the file and the size on lines of their own")
        elif name in _LIMITS and len(settings) > 1:
            findings.warning(settings[1].line, f"Moses reads only the first line of [{name}]")
        elif name in OLD_SECTIONS:
            findings.error(line, f"[{name}] is of the old format, and cannot go with [feature]")
        elif name not in SECTIONS:
            guess = "".join(f". Is it [{s}]?" for s in get_close_matches(name, SECTIONS, 1))
            findings.error(line, f"Moses knows no section [{name}]{guess}")
    if not (is_syntax_system(ini) or ini.settings("distortion-limit")):
        findings.warning(None, "there is no [distortion-limit], so reordering is unlimited")


def _features(ini: MosesIni, findings: Findings) -> None:
    first_lines: dict[str, int] = {}
    for feature in ini.features:
        line, name = feature.line, feature.name
        if first_lines.setdefault(name, line) != line:
            findings.error(line, f"line {first_lines[name]} already has a feature named {name}")
        if feature.kind in OWN_KEYS:
            _keys(ini, feature, findings)
        with findings.catching():
            if feature.kind in (TEXT_TABLE, *NGRAM_MODELS):
                feature.required("path")
            if any(feature.tuneable_columns) and not TUNEABLE_LABEL.fullmatch(name):
                rule = "a name must be a letter, then letters or digits"
                findings.warning(line, f"Moses cannot tune {name}: {rule}")


def _keys(ini: MosesIni, feature: Feature, findings: Findings) -> None:
    """KENLM and LexicalReordering read their own keys only from their own lines."""
    accepted = {"name", "num-features", *OWN_KEYS[feature.kind]}
    first, later = accepted | set(COMMON_KEYS), accepted | set(COMMON_KEYS)
    if feature.kind == REORDERING:
        first = accepted | {key for key in feature.arguments if key.startswith("sparse-")}
        later = set(COMMON_KEYS)
    elif feature.kind == KENLM:
        later = {"oov-feature", *COMMON_KEYS}
    for line in (feature.line, *ini.overwriting_lines(feature)):
        for key in ini.keys(line):
            if key not in (first if line == feature.line else later):
                findings.error(line, f"Moses accepts no {key}= for {feature.kind} here")


def _alternate_weights(ini: MosesIni, findings: Findings) -> None:
    settings = ini.settings("alternate-weight-setting")
    if settings and ini.values("threads") not in ((), ("1",)):
        findings.error(settings[0].line, "Moses allows [alternate-weight-setting] only one thread")
    if settings and not settings[0].words[0].startswith("id="):
        findings.error(settings[0].line, "[alternate-weight-setting] must begin with id=NAME")
    sizes = {f"{feature.name}=": feature.size for feature in ini.features}
    for line, (label, *words) in settings:
        if label.startswith("id="):
            continue
        values = [ini.number(word, line) for word in words]
        if label not in sizes:
            findings.error(line, f"there is no feature named {label.removesuffix('=')}")
        elif sizes[label] not in (None, len(values)):
            message = f"{len(values)} weight(s), but {label[:-1]} has {sizes[label]} column(s)"
            findings.error(line, message)


def _weights(ini: MosesIni, findings: Findings) -> None:
    stated, names = stated_weights(ini), {feature.name for feature in ini.features}
    for feature in ini.features:
        with findings.catching():
            size, weights = feature.size, stated.get(feature.name)
            if weights is None and size and feature.kind != UNKNOWN_PENALTY:
                message = f"{feature.name} has no weights, so Moses silently uses 1"
                findings.error(feature.line, message)
            elif weights and size not in (None, len(weights.values)):
                message = (
                    f"{len(weights.values)} weight(s), but {feature.name} has {size} column(s)"
                )
                findings.error(weights.origin.line, message)
    for line, words in (*ini.settings("weight-add"), *ini.settings("weight")):
        name = words[0][:-1]
        if (last := stated[name].origin).line != line and last.name != "weight-overwrite":
            findings.warning(line, f"line {last.line} silently overrules the weights of {name}")
    for name, (values, origin) in stated.items():
        if name not in names and name.partition("_")[0] not in names:
            guess = "".join(f". Is it {other}?" for other in get_close_matches(name, names, 1))
            findings.error(origin.line, f"there is no feature named {name}{guess}")
        elif name not in names and len(values) != 1:
            message = f"the sparse feature {name} takes one weight, not {len(values)}"
            findings.error(origin.line, message)


def _mapping(ini: MosesIni, findings: Findings) -> None:
    tables = [feature for feature in ini.features if feature.is_phrase_table]
    for line, words in ini.settings("mapping"):
        if words[-2:-1] == ("T",):
            number = ini.integer(words[-1], line)
            if not 0 <= number < len(tables):
                findings.error(line, f"there is no table {number}: the ini has {len(tables)}")
    for number, table in enumerate(tables):
        if number not in used_tables(ini) and not ini.users(table):
            findings.warning(table.line, f"[mapping] never uses {table.name}")
    if not tables:
        findings.error(None, "the ini has no phrase table")


def _old_weights(ini: MosesIni, findings: Findings) -> None:
    needed: Counter[str] = Counter()
    for feature in old_features(ini):
        needed[weight_section(feature)] += feature.count("num-features", 1)
    for section, size in needed.items():
        if section in ("weight-d", "weight-w") and size == 1 and not ini.settings(section):
            continue  # Moses then has no such penalty
        if (stated := len(section_weights(ini, section))) != size:
            line = next((setting.line for setting in ini.settings(section)), None)
            findings.error(line, f"[{section}] has {stated} weight(s) for {size} column(s)")
