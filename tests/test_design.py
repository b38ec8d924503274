"""Rules of the code's design that a change could break unnoticed."""

import ast
import inspect
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module

import pytest

import phrase_scorer
from phrase_scorer.inference.search_options import SearchOptions
from phrase_scorer.models.architectures import ARCHITECTURES
from tests.support import ROOT

SOURCES = [
    file for root in ("moses_bridge", "phrase_scorer") for file in (ROOT / root).rglob("*.py")
]
CALLS = {
    "phrase_score": ["score_table"],
    "rescore_nbest": ["rescore_nbest"],
    "tune_weights": ["tune_lists", "tune_system"],
    "train": ["train"],
    "translate": ["translate", "load"],
    "export": ["export"],
    "score": ["score_text"],
    "build": ["build_system", "build_from_pairs"],
    "lm": ["build_language_model"],
    "tokenise": ["tokenise"],
    "evaluate": ["evaluate"],
    "check": ["check_file"],
    "experiment": ["run_experiment"],
    "inspect": ["inspect_model"],
}


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_classes_share_a_name():
    nodes = (node for file in SOURCES for node in ast.walk(ast.parse(file.read_bytes())))
    assert repeated(n.name.lstrip("_") for n in nodes if isinstance(n, ast.ClassDef)) == []


def test_only_a_command_and_its_job_share_a_module_name():
    names = (file.stem for file in SOURCES if file.parent.name != "cli")
    assert repeated(names) == ["__init__"]


def test_only_models_spell_out_an_architecture():
    quoted = re.compile("|".join(f'"{name}"' for name in ARCHITECTURES))
    outside = [file for file in SOURCES if file.parent.name != "models"]
    assert [file.name for file in outside if quoted.search(file.read_text())] == []


@pytest.mark.parametrize("command", CALLS)
def test_every_option_is_a_keyword_of_the_public_call(command):
    options = import_module(f"phrase_scorer.cli.{command}").main.params
    flags = {flag for option in options for flag in option.opts if flag.startswith("--")}
    calls = [getattr(phrase_scorer, name) for name in CALLS[command]]
    keywords = {name.rstrip("_") for call in calls for name in inspect.signature(call).parameters}
    for call in calls:
        if inspect.getfullargspec(call).varkw:  # its docstring names the further keywords
            keywords.update(re.findall(r"`(\w+)`", call.__doc__ or ""))
    if command == "translate":
        keywords |= inspect.signature(SearchOptions).parameters.keys()
    missing = {flag[2:].replace("-", "_") for flag in flags} - keywords
    assert missing <= {"quiet", "version", "json", "strict"}


def test_no_help_loads_a_heavy_library():
    program = "".join(f"import phrase_scorer.cli.{command}; " for command in CALLS)
    program += "import sys; print(sorted({'torch', 'numba', 'sacrebleu'} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", program], cwd=ROOT, text=True) == "[]\n"
