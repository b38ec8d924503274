"""Nothing else runs the scripts, so a renamed module or class would break them unnoticed."""

import runpy

import pytest

from tests.support import ROOT

SCRIPTS = ROOT / "scripts"
OPTIONAL_LIBRARIES = {"kenlm", "transformers"}


@pytest.mark.parametrize("script", sorted(SCRIPTS.glob("*.py")), ids=lambda script: script.stem)
def test_a_script_can_be_imported(script, monkeypatch):
    monkeypatch.syspath_prepend(SCRIPTS)
    try:
        runpy.run_path(str(script))
    except ModuleNotFoundError as error:
        if error.name not in OPTIONAL_LIBRARIES:
            raise
        pytest.skip(f"{error.name} is not installed")
