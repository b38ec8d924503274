"""`hybrid-mt experiment`: train, tune and compare every kind of system on one corpus."""

import logging
import tomllib
from pathlib import Path
from shlex import quote
from typing import Any

import click

from phrase_scorer.cli import running, shared
from phrase_scorer.experiment.settings import EXPERIMENT_PRESETS, Tree, merged
from phrase_scorer.models.architectures import ARCHITECTURES

log = logging.getLogger(__name__)


def _parse_settings(context: click.Context, option: click.Parameter, given: tuple[str]) -> Tree:
    tree: Tree = {}
    for setting in given:
        name, equals, text = setting.partition("=")
        if not equals:
            raise click.BadParameter(f"{setting!r} is not NAME=VALUE")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except (ValueError, RecursionError):
            value = text
        for key in reversed(name.split(".")):
            value = {key: value}
        tree = merged(tree, value)
    return tree


@click.command("experiment", cls=running.Command, many=["--test"])
@click.option("--train", metavar="PREFIX", help="Tokenised training text, in PREFIX.CODE files.")
@click.option("--dev", metavar="PREFIX", help="Development text, for tuning and model selection.")
@click.option("--test", multiple=True, metavar="PREFIX...", help="Test sets for the final scores.")
@click.option("--source-lang", metavar="CODE", help="The suffix of the source files, such as en.")
@click.option("--target-lang", metavar="CODE", help="The suffix of the target files, such as fr.")
@click.option("-o", "--output", required=True, metavar="DIR", help="The experiment's folder.")
@click.option(
    "--preset", type=click.Choice(EXPERIMENT_PRESETS), default="standard", help="Size of the run."
)
@click.option(
    "--arch",
    "architectures",
    multiple=True,
    type=click.Choice(ARCHITECTURES),
    help="Compare these architectures instead of the preset's; repeatable.",
)
@click.option("--ini", metavar="INI", help="Start from this system instead of building one.")
@click.option("--moses", metavar="BIN", help="The Moses binary.  [default: the built-in decoder]")
@click.option("--alignment", metavar="F", help="Training word alignment.  [default: computed]")
@click.option("--config", metavar="TOML", help="A file of settings. Options override it.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_parse_settings,
    metavar="NAME=VALUE",
    help="Change one setting, such as tuning.runs=1; repeatable.",
)
@shared.seed_option
@shared.threads_option
@shared.device_option
@shared.reading_options
def main(output: str, **options: Any) -> None:
    """Compare phrase-based, hybrid and pure neural systems on your data.

    The same command resumes after an interruption. After a change of data or settings, it redoes
    only what depends on them.
    """
    from phrase_scorer.experiment.run_experiment import run_experiment

    given = {name: value for name, value in options.items() if name in running.stated_options()}
    summarise(run_experiment(output, **given), output)


def summarise(results: Tree, output: str) -> None:
    """Print a table of BLEU scores, and log where the report is and how to use the hybrid."""
    columns = [("dev", results["dev"]), *results["tests"].items()]
    rows = [["BLEU", *(name for name, _ in columns)]] + [
        [system, *(f"{scores['systems'][system]['bleu']['score']:.2f}" for _, scores in columns)]
        for system in results["dev"]["systems"]
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        click.echo("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    log.info(
        f"\nThe report is {Path(output, 'report.html')}. To translate with the hybrid:\n"
        f"  hybrid-mt translate --model {quote(output)} < INPUT > OUTPUT"
    )
