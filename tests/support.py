"""Running the commands from tests."""

import sys
from importlib import import_module
from pathlib import Path

from click.testing import CliRunner

from moses_bridge.formats.ini.ini_weights import stated_weights

ROOT = Path(__file__).resolve().parent.parent
SAMPLE = ROOT / "phrase_scorer" / "experiment" / "sample"
SAMPLE_MODELS = [SAMPLE / name for name in ("phrase-table.gz", "reordering-table.gz", "lm.arpa.gz")]


def run(command, *arguments, stdin=None, status=0):
    """Run a command in this process. A traceback, or an unexpected status, fails the test."""
    main = import_module(f"phrase_scorer.cli.{command.replace('-', '_')}").main
    result = CliRunner().invoke(main, list(map(str, arguments)), stdin, catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def executable(command):
    """The installed program, for tests that need a process of its own."""
    return str(Path(sys.executable).with_name(command))


def weights_in(ini):
    return {name: list(stated.values) for name, stated in stated_weights(ini).items()}
