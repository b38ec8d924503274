"""Parsing Moses's decoder options ("switches") from a command line and an ini's sections."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self, get_type_hints

from moses_bridge.core.errors import InputError
from moses_bridge.core.words import NUMBER, split_words
from moses_bridge.formats.ini.ini_features import FALSE, TRUE
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch

log = logging.getLogger(__name__)

USE_MOSES = "Use real Moses for this system: tune-weights takes its path as --moses."

_SWITCH = re.compile(r"--?([^-0-9.].*)")
_SHORT_FORMS = {
    "b": "beam-threshold",
    "cbd": "cube-pruning-diversity",
    "cbds": "cube-pruning-deterministic-search",
    "cbp": "cube-pruning-pop-limit",
    "dl": "distortion-limit",
    "du": "drop-unknown",
    "f": "config",
    "h": "help",
    "i": "input-file",
    "ini": "config",
    "mu": "mark-unknown",
    "s": "stack",
    "sd": "stack-diversity",
    "t": "report-segmentation",
    "th": "threads",
    "v": "verbose",
    "xi": "xml-input",
}
_LARGEST = 2**31 - 1
# The range of each whole number that is not from 0 to _LARGEST.
_RANGES = {
    "cube_pruning_pop_limit": (1, _LARGEST),
    "distortion_limit": (-_LARGEST, _LARGEST),
    "max_phrase_length": (1, _LARGEST),
    "start_translation_id": (0, 10**17),
}
# Switches that are accepted only with these values, which do not affect the translation.
_NEUTRAL = {
    "cube-pruning-deterministic-search": ("", *TRUE, *FALSE),
    "cube-pruning-diversity": ("0",),
    "input-factors": ("0",),
    "inputtype": ("0",),
    "labeled-n-best-list": ("", *TRUE),
    "mapping": ("0 T 0", "T 0"),
    "output-factors": ("0",),
    "stack-diversity": ("0",),
    "xml-input": ("pass-through",),
}
_OTHER_SECTIONS = ("feature", "weight", "weight-add", "weight-overwrite", "description")
# mert-moses.pl writes its --decoder-flags into the ini as they were spelled, where Moses accepts
# short forms but never reads them. The two that cannot change a translation are read here.
_IGNORED_SECTIONS = _SHORT_FORMS.keys() - {"v", "th"}


def parse_switches(arguments: Sequence[str]) -> dict[str, Switch]:
    """Switches by their long names. As in Moses, the first of two with one name counts."""
    switches: dict[str, Switch] = {}
    values: list[str] | None = None
    for argument in arguments:
        if match := _SWITCH.fullmatch(argument):
            name, equals, value = match[1].partition("=")
            name, values = _SHORT_FORMS.get(name, name), [value] if equals else []
            switches.setdefault(name, Switch(name, values))
        elif values is None:
            raise InputError(f"{argument!r} follows no switch", cure="Give the ini as -f FILE.")
        else:
            values.append(argument)
    return switches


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

    @classmethod
    def of(cls, ini: MosesIni, switches: Mapping[str, Switch]) -> Self:
        """The ini's settings, overridden by `switches`. What is not supported is refused."""
        fields = {}
        for name, switch in ({s.name: s for s in _sections(ini)} | dict(switches)).items():
            if name not in _NEUTRAL:
                fields[name.replace("-", "_")] = _value(switch)
            elif (text := " ".join(switch.values)) not in _NEUTRAL[name]:
                raise switch.error(f"{text} is not supported by the built-in decoder", USE_MOSES)
        return cls(**fields)


def warn_of_ignored_sections(ini: MosesIni) -> None:
    for name, settings in ini.sections.items():
        if settings and name in _IGNORED_SECTIONS:
            log.warning(
                f"{ini.path}:{settings[0].line}: [{name}] is ignored, as it is by Moses. "
                f"Write [{_SHORT_FORMS[name]}]."
            )


def _sections(ini: MosesIni) -> Iterator[Switch]:
    for name, settings in ini.sections.items():
        if settings and name not in _OTHER_SECTIONS and name not in _IGNORED_SECTIONS:
            values = [word for setting in settings for word in setting.words]
            yield Switch(_SHORT_FORMS.get(name, name), values, ini.path, settings[0].line)


def _value(switch: Switch) -> Any:
    match switch.name:
        case "threads":
            return None if switch.text() == "all" else switch.integer(1, 4096)
        case "search-algorithm":
            if switch.integer(0) > 1:
                cause = f"{switch.text()} is neither stack search (0) nor cube pruning (1)"
                raise switch.error(cause, USE_MOSES)
            return switch.integer(0)
        case "beam-threshold":
            if not NUMBER.fullmatch(switch.text()) or not 0 <= float(switch.text()) <= 1:
                raise switch.error(f"takes a number from 0 to 1, not {switch.text()!r}")
            return float(switch.text())
        case "n-best-list":
            return _nbest_request(switch)
        case "weight-overwrite":
            return switch._replace(values=split_words(" ".join(switch.values)))
    name = switch.name.replace("-", "_")
    kind = None if "_" in switch.name else get_type_hints(DecoderSettings).get(name)
    if kind is None:
        raise switch.error("is not supported by the built-in decoder", USE_MOSES)
    if kind is int:
        return switch.integer(*_RANGES.get(name, (0, _LARGEST)))
    return switch.boolean() if kind is bool else switch.text()


def _nbest_request(switch: Switch) -> NbestRequest:
    if len(switch.values) < 2 or list(switch.values[2:]) not in ([], ["distinct"]):
        raise switch.error("takes a file, a size and perhaps the word 'distinct'")
    size = switch._replace(values=switch.values[1:2]).integer(1)
    return NbestRequest(switch.values[0], size, len(switch.values) == 3)
