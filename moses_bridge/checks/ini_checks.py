"""Checking a moses.ini: its sections, features and weights."""

from collections import Counter
from difflib import get_close_matches

from moses_bridge.checks.findings import Findings
from moses_bridge.checks.sections import OLD_SECTIONS, SECTIONS
from moses_bridge.core.features import TUNEABLE_LABEL
from moses_bridge.formats.ini.ini_features import NGRAM_MODELS, TEXT_TABLE, UNKNOWN_PENALTY
from moses_bridge.formats.ini.ini_weights import stated_weights
from moses_bridge.formats.ini.moses_ini import MosesIni
from moses_bridge.formats.ini.old_ini import old_features, section_weights, weight_section


def check_settings(ini: MosesIni, findings: Findings) -> None:
    """Run the checks that do not need to open the ini's models."""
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
        line, name = feature.line, feature.name
        if first_lines.setdefault(name, line) != line:
            findings.error(line, f"line {first_lines[name]} already has a feature named {name}")
        with findings.catching():
            if feature.kind in (TEXT_TABLE, *NGRAM_MODELS):
                feature.required("path")
            if any(feature.tuneable_columns) and not TUNEABLE_LABEL.fullmatch(name):
                rule = "a name must be a letter, then letters or digits"
                findings.warning(line, f"Moses cannot tune {name}: {rule}")


def _weights(ini: MosesIni, findings: Findings) -> None:
    stated, names = stated_weights(ini), {feature.name for feature in ini.features}
    for feature in ini.features:
        with findings.catching():
            size, own = feature.size, stated.get(feature.name)
            if own is None and size and feature.kind != UNKNOWN_PENALTY:
                message = f"{feature.name} has no weights, so Moses silently uses 1"
                findings.error(feature.line, message)
            elif own and size not in (None, len(own.values)):
                message = f"{len(own.values)} weight(s), but {feature.name} has {size} column(s)"
                findings.error(own.origin.line, message)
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
    for feature in old_features(ini):
        needed[weight_section(feature)] += feature.count("num-features", 1)
    for section, size in needed.items():
        if (stated := len(section_weights(ini, section))) != size:
            line = next((setting.line for setting in ini.settings(section)), None)
            findings.error(line, f"[{section}] has {stated} weight(s) for {size} column(s)")
