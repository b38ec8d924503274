"""A program written against a release keeps working.

interface-1.json lists what release 0.1.0 (a580bf5) offered. It was read from that release with
the functions of interface.py, but for the decoder's switches, which come from its parser's tables
and its help. Anything may be added to the interface; nothing in the file may go or change.
"""

import builtins
import collections.abc
import json
import math
import re
from contextlib import chdir

import pytest

import phrase_scorer
from tests.promises import interface
from tests.promises.support import FROZEN, unpack
from tests.support import run

RELEASED = json.loads((FROZEN / "interface-1.json").read_text())

# The changes that CHANGELOG.md announces
_EVALUATE = RELEASED["calls"]["evaluate"]["keyword"]
_EVALUATE[_EVALUATE.index("tokenize='none'")] = "tokenize='auto'"
RELEASED["commands"]["hybrid-mt evaluate"]["--tokenize"]["default"] = "auto"


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("objects")):
        return interface.objects()


def assert_accepts(function, released):
    def allowed(parameter):  # a required one may have gained a default
        return {parameter, parameter.partition("=")[0]}

    today = interface.parameters(function)
    positional, keyword = released.get("positional", []), released.get("keyword", [])
    assert len(today["positional"]) >= len(positional)
    for old, new in zip(positional, today["positional"], strict=False):
        assert old in allowed(new)
    every = today["positional"] + today["keyword"]
    assert not set(keyword).difference(*map(allowed, every)), "gone, or with another default"
    assert not {new for new in every if "=" not in new} - {*positional, *keyword}, "newly required"


def test_every_name_is_still_public():
    for name in RELEASED["names"]:
        assert name in phrase_scorer.__all__
        assert getattr(phrase_scorer, name)


@pytest.mark.parametrize("name", RELEASED["calls"])
def test_a_call_takes_what_it_took(name):
    assert_accepts(getattr(phrase_scorer, name), RELEASED["calls"][name])


@pytest.mark.parametrize(("name", "base"), RELEASED["bases"].items())
def test_a_class_is_what_it_was(name, base):
    assert issubclass(getattr(phrase_scorer, name), (vars(builtins) | vars(collections.abc))[base])


@pytest.mark.parametrize("name", RELEASED["objects"])
def test_an_object_has_what_it_had(name, objects):
    released = RELEASED["objects"][name]
    assert [each for each in released["attributes"] if not hasattr(objects[name], each)] == []
    for method, parameters in released.get("methods", {}).items():
        assert_accepts(getattr(objects[name], method), parameters)


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_command_takes_what_it_took(name):
    released, today = RELEASED["commands"][name], interface.options(name)
    by_spelling = {spelling: key for key in today for spelling in key.split()}
    kept = set()
    for spellings, old in released.items():
        keys = {by_spelling.get(spelling) for spelling in spellings.split()}
        assert len(keys) == 1 and None not in keys, f"{spellings} is gone"
        kept |= keys
        new = today[keys.pop()]
        for trait in ("takes", "negates"):
            assert new.get(trait) == old.get(trait), spellings
        if not old.get("required"):
            assert not new.get("required"), spellings
            assert new.get("default") == old.get("default"), spellings
        for trait in ("repeatable", "several_in_a_row"):
            assert new.get(trait) or not old.get(trait), spellings
        if "choices" in new:
            assert "choices" in old and set(old["choices"]) <= set(new["choices"]), spellings
        assert new.get("min", -math.inf) <= old.get("min", -math.inf), spellings
        assert new.get("max", math.inf) >= old.get("max", math.inf), spellings
    assert [key for key in today.keys() - kept if today[key].get("required")] == []


@pytest.mark.parametrize("spellings", RELEASED["hybrid-decoder"])
def test_the_decoder_takes_a_switch_that_it_took(spellings):
    """With -show-weights, all switches are checked and nothing is translated."""

    def decoder(*switch, status=0):
        return run("hybrid-decoder", *switch, "-f", "moses.ini", "-show-weights", status=status)

    unpack("tuning-work-2")
    released = RELEASED["hybrid-decoder"][spellings]
    name, *short_forms = spellings.split()
    for spelling in (name, *short_forms):
        for values in released["accepts"]:
            decoder(spelling, *values.split())
            decoder(f"-{spelling}", *values.split())
        # The refusal shows what a short form stands for. As in Moses, -f overrides -config.
        if name not in ("-help", "-version", "-config"):
            assert name in decoder(spelling, "no", "such", "value", status=2).stderr
    if "default" in released:
        shown = re.search(rf"{name} .*?\[default: (.*?)\]", decoder("-help").stdout, re.DOTALL)
        assert shown[1] == released["default"]
