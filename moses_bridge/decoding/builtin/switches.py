"""The built-in decoder's settings, from Moses's options ("switches") and an ini's sections."""

import logging
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_type_hints

from moses_bridge.core.errors import USE_MOSES
from moses_bridge.core.words import NUMBER, split_words
from moses_bridge.formats.ini.ini_features import FALSE, TRUE
from moses_bridge.formats.ini.mapping import backoff_lengths, mapped_tables
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch
from moses_bridge.formats.ini.sections import FEATURE_SECTIONS, SHORT_FORMS, ignored_section
from moses_bridge.formats.markup import PASS_THROUGH, XML_MODES

log = logging.getLogger(__name__)

MOST_TRANSLATIONS, MOST_THREADS = 100_000, 4096
_LARGEST = 2**31 - 1
# The range of each whole number that is not from 0 to _LARGEST. Those that may be so large only
# cut short what the table or the sentence offers.
_RANGES = {
    "cube_pruning_pop_limit": (1, 1_000_000),
    "distortion_limit": (-_LARGEST, _LARGEST),
    "max_phrase_length": (1, _LARGEST),
    "n_best_factor": (0, 100_000),
    "stack": (0, 1_000_000),
    "start_translation_id": (0, 10**17),
}
_OFF_BY_DEFAULT = """
always-create-direct-transopt consensus-decoding cube-pruning-lazy-scoring disable-discarding
early-distortion-cost lminimum-bayes-risk minimum-bayes-risk n-best-trees
output-hypo-score phrase-drop-allowed print-id print-passthrough print-passthrough-in-n-best
report-all-factors report-all-factors-in-n-best report-segmentation-enriched
"""
# Switches that are accepted only with these values (in any case), which change nothing.
_NEUTRAL = {
    "cube-pruning-deterministic-search": ("", *TRUE, *FALSE),
    "cube-pruning-diversity": ("0",),
    "early-discarding-threshold": ("0",),
    "factor-delimiter": ("|",),
    "input-factors": ("0",),
    "inputtype": ("0",),
    "labeled-n-best-list": ("", *TRUE),
    "max-partial-trans-opt": ("10000",),
    "output-factors": ("0",),
    "segment-time-out": ("0",),
    "sort-word-alignment": ("0",),
    "stack-diversity": ("0",),
    "time-out": ("0",),
    "translation-option-threshold": ("0",),
    **dict.fromkeys(_OFF_BY_DEFAULT.split(), FALSE),
}
# Moses ignores these, or reads them only for models, input or modes that are refused here.
_WITHOUT_EFFECT = """
alternate-weight-setting clean-lm-cache default-non-term-for-empty-range-only description distortion
include-lhs-in-search-graph input-scores lattice-hypo-set link-param-count lmbr-map-weight lmbr-p
lmbr-pruning-factor lmbr-r lmbr-thetas lmodel-oov-feature max-chart-span mbr-scale mbr-size
minlexr-memory minphr-memory no-cache non-terminals recover-input-path references rule-limit
s2t-parsing-algorithm serial server-keepalive-maxconn server-keepalive-timeout server-log
server-maxconn server-maxconn-backlog server-port server-timeout session-cache-size session-timeout
source-label-overlap spe-aln spe-src spe-trg text-type unknown-lhs unpruned-search-graph weight-file
"""
SYSTEM_SWITCHES = (*FEATURE_SECTIONS, "weight", "weight-add")
"""These describe the system and not the search, so they are applied to the ini."""
_SKIPPED = {*_WITHOUT_EFFECT.split(), *SYSTEM_SWITCHES}
# mert-moses.pl writes its --decoder-flags into the ini as they were spelled, where Moses accepts
# short forms but never reads them. The two that cannot change a translation are read here.
_IGNORED_SECTIONS = SHORT_FORMS.keys() - {"v", "th"}
# Of any other section, Moses reads only the first line.
_SECTIONS_OF_LINES = (
    "mapping",
    "decoding-graph-backoff",
    "n-best-list",
    "input-factors",
    "output-factors",
)
_NO_SETTINGS = ("weight-overwrite", "show-weights", "config", "version")


class NbestRequest(NamedTuple):
    path: str
    size: int
    distinct: bool


@dataclass(frozen=True)
class DecoderSettings:
    """The supported switches, under their own names and with Moses's defaults."""

    search_algorithm: int = 0
    stack: int = 200
    beam_threshold: float = 1e-5
    cube_pruning_pop_limit: int = 1000
    distortion_limit: int = -1
    max_phrase_length: int = 20
    max_trans_opt_per_coverage: int = 5000
    monotone_at_punctuation: bool = False
    mapping: Switch | None = None
    decoding_graph_backoff: Switch | None = None
    xml_input: str = PASS_THROUGH
    xml_brackets: tuple[str, str] = ("<", ">")
    drop_unknown: bool = False
    weight_overwrite: Switch | None = None
    threads: int | None = None  # None for all cores, unlike Moses
    verbose: int = 1

    input_file: str = "-"
    n_best_list: NbestRequest | None = None
    n_best_factor: int = 20
    start_translation_id: int = 0
    mark_unknown: bool = False
    unknown_word_prefix: str = "UNK"
    unknown_word_suffix: str = ""
    report_segmentation: bool = False
    include_segmentation_in_n_best: bool = False
    print_alignment_info: bool = False
    print_alignment_info_in_n_best: bool = False
    alignment_output_file: str | None = None

    @property
    def heeds_walls(self) -> bool:
        """Without a distortion limit, Moses's cube pruning ignores walls and zones."""
        return self.search_algorithm == 0 or self.distortion_limit >= 0

    @classmethod
    def of(cls, ini: MosesIni, switches: Mapping[str, Switch]) -> Self:
        """The ini's settings, overridden by `switches`. What is not supported is refused."""
        fields: dict[str, Any] = {}
        for switch in ({s.name: s for s in section_switches(ini)} | dict(switches)).values():
            fields |= fields_for(switch)
        return cls(**fields)


def fields_for(switch: Switch) -> dict[str, Any]:
    """What a switch sets in `DecoderSettings`. If Moses would take it, a refusal says so."""
    if switch.name in _SKIPPED:
        return {}
    if switch.name not in _NEUTRAL:
        return {switch.name.replace("-", "_"): _value(switch)}
    if switch.name in _OFF_BY_DEFAULT.split():
        switch.boolean()
    if (text := " ".join(switch.values)).lower() not in _NEUTRAL[switch.name]:
        raise switch.error(f"{text} is not supported by the built-in decoder".lstrip(), USE_MOSES)
    return {}


def warn_of_ignored_sections(ini: MosesIni) -> None:
    for name, settings in ini.sections.items():
        if settings and name in _IGNORED_SECTIONS:
            log.warning(f"{ini.path}:{settings[0].line}: {ignored_section(name)}")


def section_switches(ini: MosesIni) -> Iterator[Switch]:
    """Each section, with as much of it as Moses reads."""
    for heading, settings in ini.sections.items():
        if not settings or heading in _NO_SETTINGS or heading in _IGNORED_SECTIONS:
            continue
        name, (line, words) = SHORT_FORMS.get(heading, heading), settings[0]
        if name in _SECTIONS_OF_LINES:
            words = ini.values(name)
        elif name == "report-segmentation":  # on, whatever its value
            words = ()
        elif len(settings) > 1 and (_kind(name) is bool or name in _OFF_BY_DEFAULT.split()):
            continue  # Moses then keeps the default
        elif NUMBER.fullmatch(words[0]) and _kind(name) in (int, float):
            words = words[:1]
        yield Switch(name, words, ini.path, line)


def _kind(name: str) -> Any:
    return None if "_" in name else get_type_hints(DecoderSettings).get(name.replace("-", "_"))


def _value(switch: Switch) -> Any:
    match switch.name:
        case "threads":
            return None if switch.text() == "all" else _integer(switch, 1, MOST_THREADS)
        case "search-algorithm":
            if switch.integer(0, 9) > 1:
                cause = f"{switch.text()} is neither stack search (0) nor cube pruning (1)"
                raise switch.error(cause, USE_MOSES)
            return switch.integer(0)
        case "beam-threshold":
            if not NUMBER.fullmatch(switch.text()) or not 0 <= float(switch.text()) <= 1:
                raise switch.error(f"takes a number from 0 to 1, not {switch.text()!r}")
            return float(switch.text())
        case "n-best-list":
            return _nbest_request(switch)
        case "mapping":
            mapped_tables(switch)
            return switch
        case "decoding-graph-backoff":
            backoff_lengths(switch)
            return switch
        case "xml-input":
            if switch.text().lower() not in XML_MODES:
                raise switch.error(f"takes one of {', '.join(XML_MODES)}, not {switch.text()!r}")
            return switch.text().lower()
        case "xml-brackets":
            if len(brackets := split_words(" ".join(switch.values))) != 2:
                raise switch.error("takes an opening and a closing bracket, such as '{{ }}'")
            return brackets
        case "weight-overwrite":
            return switch._replace(values=split_words(" ".join(switch.values)))
    if (kind := _kind(switch.name)) is None:
        raise switch.error("is not supported by the built-in decoder", USE_MOSES)
    if kind is int:
        return _integer(switch, *_RANGES.get(switch.name.replace("-", "_"), (0, _LARGEST)))
    return switch.boolean() if kind is bool else switch.text()


def _integer(switch: Switch, least: int, most: int) -> int:
    if re.fullmatch("[0-9]{1,18}", text := switch.text()) and int(text) > most:
        cause = f"takes a whole number from {least:,} to {most:,}, not {text!r}"
        raise switch.error(cause, USE_MOSES)
    return switch.integer(least, most)


def _nbest_request(switch: Switch) -> NbestRequest:
    if len(switch.values) < 2 or list(switch.values[2:]) not in ([], ["distinct"]):
        raise switch.error("takes a file, a size and perhaps the word 'distinct'")
    size = _integer(switch._replace(values=switch.values[1:2]), 1, MOST_TRANSLATIONS)
    return NbestRequest(switch.values[0], size, len(switch.values) == 3)
