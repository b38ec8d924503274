"""Moses's command line: splitting it into switches, and applying them to an ini."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from moses_bridge.core.errors import InputError
from moses_bridge.formats.ini.moses_ini import MosesIni, Switch
from moses_bridge.formats.ini.sections import (
    FEATURE_SECTIONS,
    SECTIONS,
    SHORT_FORMS,
    WEIGHT_SECTIONS,
)

log = logging.getLogger(__name__)

_SWITCH = re.compile(r"--?([^-0-9.].*)")
_LONG_NAMES = SHORT_FORMS | {"h": "help", "ini": "config"}
_MODEL_SWITCHES = (*FEATURE_SECTIONS, *WEIGHT_SECTIONS, "alternate-weight-setting")
# These belong to one run of the decoder, and change no translation.
_RUN_SWITCHES = ("config", "input-file", "n-best-list", "show-weights", "threads", "verbose")


def parse_switches(arguments: Sequence[str]) -> dict[str, Switch]:
    """Switches by their long names.

    As in Moses, the first of two with one spelling counts, and a short form overrides a long one.
    """
    spelled: dict[str, Switch] = {}
    for spelling, values, _ in _groups(arguments):
        if not spelling:
            raise InputError(f"{values[0]!r} follows no switch", cure="Give the ini as -f FILE.")
        spelled.setdefault(spelling, Switch(_LONG_NAMES.get(spelling, spelling), values))
    in_order = sorted(spelled, key=lambda spelling: spelling in _LONG_NAMES)
    return {spelled[spelling].name: spelled[spelling] for spelling in in_order}


def with_switches(ini: MosesIni, flags: Sequence[str], names: Collection[str]) -> MosesIni:
    """The ini as Moses sees it under those of the `flags` that have one of the long `names`."""
    for switch in parse_switches(divide_flags(flags, names)[0]).values():
        ini = ini.with_switch(switch)
    return ini


def absorb_model_flags(ini: MosesIni, flags: Sequence[str]) -> tuple[MosesIni, Sequence[str]]:
    """Move the flags that change features or weights into the ini. Returns it and the other flags.

    Left on the command line, they would overrule every weight and path that tuning writes.
    """
    absorbed, others = divide_flags(flags, _MODEL_SWITCHES)
    return (with_switches(ini, absorbed, _MODEL_SWITCHES), others) if absorbed else (ini, flags)


def with_flags(ini: MosesIni, flags: Sequence[str]) -> MosesIni:
    """An ini that translates, with no flags, as `ini` does under `flags`."""
    for name, switch in parse_switches(flags).items():
        if name not in SECTIONS:
            log.warning(f"An ini cannot hold -{name}, so give it again when you translate.")
        elif name == "xml-brackets":
            ini = ini.with_switch(switch._replace(values=[" ".join(switch.values)]))
        elif name not in _RUN_SWITCHES:
            ini = ini.with_switch(switch._replace(values=switch.values or ["true"]))
    return ini


def divide_flags(flags: Sequence[str], names: Collection[str]) -> tuple[list[str], list[str]]:
    """The arguments that belong to the switches with these long names, and the others."""
    named: list[str] = []
    others: list[str] = []
    for spelling, _, arguments in _groups(flags):
        (named if _LONG_NAMES.get(spelling, spelling) in names else others).extend(arguments)
    return named, others


def _groups(arguments: Sequence[str]) -> Iterator[tuple[str, list[str], Sequence[str]]]:
    """Each switch's name as spelled, its values, and the arguments that gave both.

    Arguments before the first switch have the empty name.
    """
    starts = [at for at, argument in enumerate(arguments) if not at or _SWITCH.fullmatch(argument)]
    for start, stop in pairwise([*starts, len(arguments)]):
        first, *values = group = arguments[start:stop]
        match = _SWITCH.fullmatch(first)
        name, equals, value = match[1].partition("=") if match else ("", "=", first)
        yield name, [value, *values] if equals else values, group
